# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Private shared memory behaves as Linux's shared memory does, but root cannot reach it.
. "$TOP/tests/harness/programs.sh"

shares() {
	swap_to_zram 32M || return
	check_each objects
	check_guarded "root neither reads nor changes it through /proc" run objects hidden
	check "control: it does both to an ordinary process" run objects-plain exposed
	check_guarded "a name is its instance's, is made once, and ends when released" run objects names
	check_guarded "an object outlives its maker, and keeps none of that one's Guardian memory" run objects orphans
	check_guarded "mapping, forking and removing 64 GiB take few steps" run objects vast
	check_nothing_is_left
}

needs test-programs
mkdir -p "$WORK/files/protected"
cp "$PROGRAMS/objects" "$WORK/files/protected/objects-plain"
boot shares MEM=256 SMP=2 FILES="$WORK/files" PROTECT="$(protect objects)" QEMU_ARGS="$(node 0 128M) $(node 1 128M)"
