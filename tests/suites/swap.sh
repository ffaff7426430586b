# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Swap to a partition, a file and zram, of which only ciphertext leaves RAM.
. "$TOP/tests/harness/programs.sh"

# /dev/vda1 is for swap, and /dev/vda2 for a file system.
partition() {
	printf '%s\n' n p 1 '' +32M n p 2 '' '' w | fdisk /dev/vda >/dev/null 2>&1
	eventually test -b /dev/vda2
}

# With blocks as large as pages, each swap slot lies at its own offset in the file.
swap_to_file() {
	mke2fs -b 4096 /dev/vda2 >/dev/null && mkdir /mnt/disk && mount /dev/vda2 /mnt/disk &&
		dd if=/dev/zero of=/mnt/disk/swap bs=1M count=24 2>/dev/null && swap_to /mnt/disk/swap
}

swaps() {
	partition && swap_to /dev/vda1 || return
	check_each swapping partition
	check "code, data, zeros and a file's private copy come back" run swapping other_pages
	check "system calls, futexes and signals use swapped pages" run swapping in_calls
	check "swapped pages are moved, protected and discarded" run swapping reshape
	check "a huge page is swapped, and joined again" run swapping huge_page
	check "mlock and mlockall bring pages back, and keep them" run swapping locked
	check_guarded "ledger nodes are evicted, free Guardian memory, and come back" run swapping ledger
	swap_to_file || return
	check_each swapping file
	swap_to_zram 32M || return
	check_each swapping zram
	check_nothing_is_left
}

twice_ram() { CASE_LIMIT=900 run swapping twice_ram 128; }

overflows() {
	swap_to /dev/vda || return
	if guarded; then
		check "twice as much data as RAM keeps its checksum, and its secret is not on the disk" twice_ram
		check_nothing_is_left
	else
		check "control: with twice as much data as RAM, the secret is on the disk" twice_ram
	fi
}

control() {
	swap_to /dev/vda || return
	check "control: equal pages are equal on the disk" run swapping fresh_ciphertext
}

needs test-programs
small=(MEM=128 TIMEOUT=1200 PROTECT="$(protect swapping)" ADAPT_FLAGS='--pass-env SWAP')
boot swaps "${small[@]}" QEMU_ARGS="$(disk partitioned 64M)"
boot control "${small[@]}" SMP=1 QEMU_ARGS="$(disk equal 32M)" GUARDIAN=0
if long "swapping twice as much data as RAM"; then
	# One core, since QEMU is slow to flush another's TLB.
	boot overflows "${small[@]}" SMP=1 QEMU_ARGS="$(disk subject 320M)"
	! guarded || boot overflows "${small[@]}" SMP=1 QEMU_ARGS="$(disk control 320M)" GUARDIAN=0
fi
rm "$WORK"/*.disk
