# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The rest of Linux meets a sensitive process: ptrace, core dumps, perf, the OOM
# killer, O_DIRECT and devices. On the control, each case that looks for a
# secret must find it.
. "$TOP/tests/harness/programs.sh"

facilities() {
	mke2fs /dev/vda >/dev/null && mkdir /mnt/disk && mount -t ext4 /dev/vda /mnt/disk || return
	ip link set eth0 up && ip link set eth1 up || return
	check_each observer
	check_each facilities
	check_nothing_is_left
}

control() { check_each observer control; }

# The two devices share a hub that leads nowhere else.
network() {
	echo "-netdev hubport,id=net$1,hubid=0" \
		"-device virtio-net-pci,netdev=net$1,romfile=,disable-legacy=on,iommu_platform=on"
}

needs test-programs
# The observer lies beside the protected programs, but is not adapted.
install -D "$PROGRAMS/observer" "$WORK/files/protected/observer"
mkdir "$WORK/share"
common=(MEM=128 TIMEOUT=600 FILES="$WORK/files" PROTECT="$(protect facilities)" ADAPT_FLAGS='--pass-env A')
boot facilities "${common[@]}" SHARE="$WORK/share" \
	QEMU_ARGS="$(disk files 16M) $(disk spare 4M) $(network 0) $(network 1)"
! guarded || boot control "${common[@]}" GUARDIAN=0
