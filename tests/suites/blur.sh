# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# --blur and --max-interrupt-rate against the profiler, each with the same program adapted without
# the option as its control. It leaves its traces and pictures in build/blur. With BLUR=N, it makes
# those for that window, and does not judge them.
. "$TOP/tests/harness/programs.sh"

# trace NAME PROGRAM ARGUMENT...
trace() {
	"/protected/$2" faults "${@:3}" >"/mnt/share/$1.facts"
	cat /proc/profiler >"/mnt/share/$1.trace"
}

is_stepped_to_the_end() {
	expect_equal "$(/protected/modexp-plain steps 1 500 | tail -n 1)" "$(/protected/modexp-plain none 1 500 | tail -n 1)"
	expect_equal "$(cat /proc/profiler)" "i $(printf %x 2000)"
}

# At 300 a second, a burst is 30.
stepping_stops_it() {
	expect_status 137 /protected/modexp-limited steps 1 500
	expect_match "$(dmesg)" 'modexp-limited.* stopped: it was interrupted more often than it allows'
	(($(sed 's/i /0x/' /proc/profiler) <= 35)) || fail "it took $(cat /proc/profiler) steps, in hexadecimal"
}

ticks() { awk '$NF == "arch_timer" { print $2 }' /proc/interrupts; }

ticks_do_not_stop_it() {
	local before
	before=$(ticks)
	/protected/modexp-limited none 1 6000
	(($(ticks) - before > 35)) || fail "it took no more ticks than a burst allows"
}

watched() {
	local kind
	insmod /profiler.ko || return
	for kind in plain blurred; do
		check "modexp is traced, $kind" trace "key-$kind" "modexp-$kind" 1 1
		check "modexp is traced with another key, $kind" trace "other-key-$kind" "modexp-$kind" 2 1
		check "libjpeg is traced, $kind" trace "picture-$kind" "picture-$kind"
	done
	check "the kernel cannot single-step a program with --max-interrupt-rate" stepping_stops_it
	check "control: without the option it can" is_stepped_to_the_end
	check "the timer's ticks do not stop that program" ticks_do_not_stop_it
}

# pins_give PROGRAM STATUSES: for closing, downgrading and unlinking, as it runs and then as it waits.
pins_give() {
	expect_status 137 run "$1" spin
	expect_equal "$(cut -c 3- /proc/profiler | xargs)" "$2"
}

truncation_stops_it() {
	run pinned-plain truncate_in_child
	expect_status 137 run pinned-blurred truncate_in_child
	expect_match "$(dmesg -c)" 'pinned-blurred.* stopped: a page that it must keep open has gone'
}

# crowd PROGRAM CONDITION: on how many calls had to be made again.
crowd() {
	local refusals before retries
	refusals=$(counter refusals) before=$(counter retries)
	run "$1" crowd
	retries=$(($(counter retries) - before))
	expect_equal "$(counter refusals)" "$refusals"
	(($2)) || fail "there were $retries retries"
}

is_swapped() {
	local seals
	seals=$(counter seals)
	run pinned-blurred swap
	(($(counter seals) > seals + 512)) || fail "too few pages were sealed"
}

half_done_change_holds() {
	run pinned-plain half_protect
	run pinned-blurred half_protect
}

on_two_cores() {
	insmod /profiler.ko && swap_to_zram 32M || return
	check "a second core must interrupt a thread to close, downgrade or unlink its page" \
		pins_give pinned-blurred '7 7 7 0 0 0'
	check "control: without --blur it need not" pins_give pinned-plain '0 0 0 0 0 0'
	check "Linux interrupts a thread to age, evict, protect or fork its page" crowd pinned-blurred 'retries > 0'
	check "control: without --blur it does not" crowd pinned-plain 'retries == 0'
	check "a failed mprotect neither hangs nor stops a blurred program" half_done_change_holds
	check "a blurred program is swapped, and keeps its data" is_swapped
	check "a blurred program can truncate a file that it has mapped" run pinned-blurred truncate
	check "it is stopped if another process does" truncation_stops_it
	check_each threads "threads, blurred"
	check_each signals "signals, blurred"
	check_nothing_is_left
}

# adapt PROGRAM NAME [OPTION...]
adapt() { "$TOP/scripts/adapt" --quiet "$1" -o "$files/protected/$2" --sysroot "$BUILD/guest/jpeg" "${@:3}" >/dev/null; }

analyse() { "$TOP/tests/blur/report.py" "$out/$1" >"$out/$1.figures"; }

figure() { awk -v title="$2" '$1 == title { print $2 }' "$out/$1.figures"; }

# holds NAME CONDITION: an arithmetic condition on the figures of a trace.
holds() {
	local title value
	while read -r title value; do local "$title=$value"; done <"$out/$1.figures"
	(($2)) || fail "not $2, with: $(xargs <"$out/$1.figures")"
}

if ! guarded; then
	echo "skipped - blurring needs the Guardian"
	exit 0
fi
parts=$BUILD/tests/blur files=$WORK/files out=$BUILD/blur window=${BLUR:-32}
needs system-blindfold blur-parts test-programs
rm -rf "$out"
mkdir -p "$files/protected" "$out"
cp "$("$TOP/scripts/linux-dir")/tests/profiler/profiler.ko" "$files"
for program in modexp picture pinned; do
	adapt "$parts/$program" "$program-plain" --env JSIMD_FORCENONE=1
	adapt "$parts/$program" "$program-blurred" --env JSIMD_FORCENONE=1 --blur "$window"
done
adapt "$parts/modexp" modexp-limited --max-interrupt-rate 300
adapt "$PROGRAMS/threads" threads --blur "$window"
adapt "$PROGRAMS/signals" signals --blur "$window"

boot watched SMP=1 MEM=512 TIMEOUT=600 FILES="$files" SHARE="$out" QEMU_ARGS='-icount shift=0,sleep=off'
for name in {key,picture}-{plain,blurred}; do
	check "the trace $name becomes a VCD file and a picture" analyse "$name"
done
# What follows holds for the usual window.
[ -z "${BLUR:-}" ] || exit 0
check "control: without --blur the kernel recovers every bit of the key" holds key-plain 'bits_right == bits'
check "with --blur its guess is at chance" holds key-blurred 'bits_right > bits * 42 / 100 && bits_right < bits * 58 / 100'
check "control: without --blur two keys leave different traces" refute cmp -s "$out"/{,other-}key-plain.trace
check "with --blur they leave the same" cmp "$out"/{,other-}key-blurred.trace
check "control: without --blur the kernel recovers the picture's outline" \
	holds picture-plain 'blocks_seen == blocks && found >= edges * 8 / 10 && false <= edges / 10'
check "with --blur it cannot tell the blocks apart" holds picture-blurred 'blocks_seen <= 2 && found <= 1'
for name in key picture; do
	check "with --blur the faults of $name fall a hundredfold" \
		holds "$name-blurred" "faults * 100 <= $(figure "$name-plain" faults)"
done

boot on_two_cores SMP=2 MEM=512 TIMEOUT=900 FILES="$files"
