# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Sensitive processes give back all that they took, however they end.

# Free pages, with those on the per-core lists, which MemFree leaves out.
free_pages() {
	echo 3 >/proc/sys/vm/drop_caches
	echo 1 >/proc/sys/vm/stat_refresh
	awk '$1 == "count:" { sum += $2 } $1 == "pages" && $2 == "free" { sum += $3 } END { print sum }' /proc/zoneinfo
}

exits() { holder exit >/dev/null; }

crashes() { expect_status 139 holder crash >/dev/null 2>&1; }

is_killed() {
	local word
	holder hold >ready &
	read -r word _ <ready
	expect_equal "$word" ready
	kill -KILL $!
	expect_status 137 wait $! 2>/dev/null
}

# The kill lands anywhere: before the exec, in the Guardian's set-up, or after.
is_killed_early() {
	local spin
	holder hold >/dev/null &
	for ((spin = RANDOM % 1500; spin > 0; spin--)); do :; done
	kill -KILL $!
	expect_status 137 wait $! 2>/dev/null
}

repeat() {
	local i
	for ((i = 0; i < $1; i++)); do "$2"; done
}

# The image cache outlives its processes.
uncached_frames() { echo $(($(counter clear_frames) - $(counter image_pages))); }

nothing_is_held() {
	if guarded; then
		expect_equal "$(counter processes) $(counter threads)" "0 0" || return
		(($(uncached_frames) <= clear_frames)) || fail "clear frames leaked" || return
		(($(counter guardian_bytes) <= guardian_bytes)) || fail "Guardian memory leaked" || return
		# This shell's own tables come and go.
		(($(counter tables) <= tables + 16)) || fail "tables leaked" || return
	fi
	local lost=$((free - $(free_pages)))
	((lost < allowance)) || fail "Linux has $lost fewer free pages" || return
	! guarded || expect_equal "$(counter image_pages)" 0
}

# leaves_nothing COUNT ENDING
leaves_nothing() {
	# Linux's own caches wander by a few hundred pages.
	local free allowance=500 clear_frames guardian_bytes tables starts
	repeat 10 "$2"
	free=$(free_pages)
	if guarded; then
		# Dropping the caches has the image unloaded, so load it again.
		sleep 1
		exits
		clear_frames=$(uncached_frames) guardian_bytes=$(counter guardian_bytes)
		tables=$(counter tables) starts=$(counter starts)
	fi
	repeat "$1" "$2"
	! guarded || [ "$2" = is_killed_early ] || expect_equal $(($(counter starts) - starts)) "$1"
	eventually nothing_is_held
}

# Linux passes many= and few=, which it does not know, to the guest's environment.
# shellcheck disable=SC2154
endings() {
	mkfifo ready
	check "$many starts and exits leak nothing" leaves_nothing "$many" exits
	check "$few kills leak nothing" leaves_nothing "$few" is_killed
	check "$few kills during start-up leak nothing" leaves_nothing "$few" is_killed_early
	check "$few crashes leak nothing" leaves_nothing "$few" crashes
}

needs test-programs
# The Guardian's counts are exact. It takes the long run to show that Linux loses a page a start.
counts='many=200 few=30'
! long "1,000 starts" || counts='many=1000 few=100'
boot endings PROTECT="$PROGRAMS/holder" KERNEL_ARGS="$counts"
