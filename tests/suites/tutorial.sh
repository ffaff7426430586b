# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The commands of docs/guide/tutorial.md, and the output that it promises.

# blocks LANGUAGE: the lines of the page's code blocks in that language.
blocks() {
	awk -v start='```'"$1" '/^```/ { inside = $0 == start; next } inside' "$TOP/docs/guide/tutorial.md"
}

commands_succeed() {
	blocks sh >"$WORK/commands"
	grep -q 'make qemu-run' "$WORK/commands"
	TMPDIR=$WORK bash -euo pipefail "$WORK/commands" >"$WORK/output"
}

# Each promised line must appear, in order. `...` matches anything.
output_is_as_shown() {
	local promised line next=0
	mapfile -t promised < <(blocks text | sed 's/[][*?\\]/\\&/g; s/\.\.\./*/g')
	((${#promised[@]} > 0))
	while IFS= read -r line; do
		echo "$line"
		# shellcheck disable=SC2053 # It is a pattern.
		[[ $line != ${promised[next]} ]] || next=$((next + 1))
		((next < ${#promised[@]})) || return 0
	done <"$WORK/output"
	fail "no line is '${promised[next]}'"
}

needs_system
check_guarded "the tutorial's commands succeed" commands_succeed
check_guarded "they print what the tutorial shows" output_is_as_shown
