# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# A program's own file and the random devices are not the kernel's to serve.
. "$TOP/tests/harness/programs.sh"

refuses_other_name() {
	cp /protected/itself /tmp/other
	expect_match "$(/tmp/other renamed 2>&1)" "^blindfold: /tmp/other is not the program's own name.*/proc/self/exe$"
}

own_files() {
	check_each itself static
	check_each itself-dynamic dynamic
	check_guarded "under another name, only the link opens it" refuses_other_name
	mount --bind /dev/zero /dev/random && mount --bind /dev/zero /dev/urandom || return
	check_guarded "the random devices give random bytes, although the kernel's give zeros" run itself devices
	check_nothing_is_left
}

needs test-programs
mkdir -p "$WORK/files/original"
for program in itself itself-dynamic; do
	install "$PROGRAMS/$program" "$WORK/files/original"
	echo 'appended data' >>"$WORK/files/original/$program"
done
boot own_files SMP=2 FILES="$WORK/files" PROTECT="$(printf '"%s" ' "$WORK"/files/original/*)"
