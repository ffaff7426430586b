# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The file DISK: an ext4 file system that outlasts the guest, which mounts it at /mnt/disk.

# A new one is sparse, and takes only the room that the guest uses.
readonly NEW_DISK_SIZE=16G

# Whether its superblock has ext4's magic number.
is_disk() { [[ -f $DISK && $(od -An -j1080 -N2 -tx1 -- "$DISK" 2>/dev/null) == " 53 ef" ]]; }

check_disk() {
	if [ -e "$DISK" ]; then
		is_disk || die "DISK: '$DISK' is not an ext4 image; name a new file, and it will be made"
		[ -w "$DISK" ] || die "DISK: '$DISK' is read-only"
	else
		[[ $DISK != */ && -d $(dirname -- "$DISK") ]] || is_unbuilt "$DISK" || die "DISK: '$DISK' is in no folder"
	fi
}

# It gets its name only once it is whole.
make_disk() {
	local new status=0
	new=$(mktemp -- "$DISK.XXXXXX") || die "DISK: cannot make '$DISK'"
	mke2fs -q -t ext4 -m 0 -E lazy_journal_init "$new" "$NEW_DISK_SIZE" >/dev/null && mv -n -- "$new" "$DISK" || status=$?
	rm -f -- "$new"
	[ "$status" = 0 ] || die "DISK: cannot make '$DISK'"
}

# Holds the disk until this script exits.
attach_lasting_disk() {
	local held
	DISK=$(realpath -- "$DISK")
	[ -e "$DISK" ] || make_disk
	exec {held}<"$DISK"
	flock -n "$held" || die "DISK: another guest is using '$DISK'; wait for it to end"
	flag lasting
	qemu+=(-drive "if=none,id=lasting,format=raw,file=${DISK//,/,,}"
		-device "virtio-blk-pci,drive=lasting,serial=lasting,$VIRTIO")
}
