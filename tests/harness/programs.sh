# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# For suites that run programs made with tests/programs/cases.h.

# protect NAME...: a value for PROTECT.
protect() { printf "\"%s\" " "${@/#/$PROGRAMS/}"; }

# run PROGRAM CASE [ARGUMENT...]: in the guest. The program checks that it is
# sensitive. The limit keeps one hung case from taking the rest with it.
run() { timeout -s KILL "${CASE_LIMIT:-300}" "/protected/$1" "${@:2}"; }

# check_each PROGRAM [LABEL]: in the guest, checks every case that it lists.
check_each() {
	local name behaviour list
	if ! list=$(run "$1") || [ -z "$list" ]; then
		echo "not ok - $1 lists its cases"
		return
	fi
	while read -r name behaviour; do
		check "${2:+$2: }$behaviour" run "$1" "$name"
	done <<<"$list"
}

# disk NAME SIZE: QEMU's options for a new, empty disk.
disk() {
	truncate -s "$2" "$WORK/$1.disk"
	echo "-drive 'if=none,id=$1,format=raw,cache=unsafe,file=$WORK/$1.disk'" \
		"-device virtio-blk-pci,drive=$1,disable-legacy=on,iommu_platform=on"
}

# node NUMBER SIZE: QEMU's options for a NUMA node, with the core of that number.
node() { echo "-object memory-backend-ram,id=node$1,size=$2 -numa node,memdev=node$1,cpus=$1"; }

# swap_to PATH: in the guest, makes it the only swap.
swap_to() {
	[ -z "${SWAP:-}" ] || swapoff "$SWAP" || return
	export SWAP=$1
	mkswap "$SWAP" >/dev/null && swapon "$SWAP"
}

# swap_to_zram SIZE
swap_to_zram() { echo "$1" >/sys/block/zram0/disksize && swap_to /dev/zram0; }

holds_nothing() {
	local name
	# The swap cache may keep a frame that no process maps.
	[ -z "${SWAP:-}" ] || { swapoff "$SWAP" && swapon "$SWAP"; } || return
	# So may the image cache.
	echo 3 >/proc/sys/vm/drop_caches
	for name in processes threads clear_frames evicted_nodes; do
		expect_equal "$name $(counter "$name")" "$name 0" || return
	done
}

check_nothing_is_left() {
	check_guarded "no process, thread, clear frame or ledger node is left" eventually holds_nothing
}
