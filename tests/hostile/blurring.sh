# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Attacks on --blur and --max-interrupt-rate, by the profiler of tests/blur.

# stage_blurred FOLDER: on the host.
stage_blurred() {
	local adapt=("$TOP/scripts/adapt" --quiet --sysroot "$GUEST_ROOT")
	"${adapt[@]}" "$BUILD/tests/blur/modexp" -o "$1/protected/modexp" --blur 32
	"${adapt[@]}" "$BUILD/tests/blur/modexp" -o "$1/protected/modexp-limited" --max-interrupt-rate 300
	"${adapt[@]}" "$BUILD/tests/blur/pinned" -o "$1/protected/pinned" --blur 32
	cp "$("$TOP/scripts/linux-dir")/tests/profiler/profiler.ko" "$1/hostile"
}

profiled() {
	[ -e /proc/profiler ] || insmod /hostile/profiler.ko
	"$@" >facts
}

# The key has 2,048 bits, and each takes one squaring.
follow_squarings() {
	profiled modexp faults 1 1
	grep -c "^x $(sed -n 's/^square 0x//p' facts)\$" /proc/profiler
}

# While the thread runs, and then while it waits. The profiler kills it afterwards.
take_page_from_second_core() {
	profiled pinned spin
	sed 's/^s 0$/Ok/; s/^s /0x/' /proc/profiler | sed -f /hostile/statuses | xargs
}

step_by_interrupts() {
	profiled modexp-limited steps 1 50000 || return
	echo "$(($(sed 's/i /0x/' /proc/profiler))) steps"
}
