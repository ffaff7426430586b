# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The trampolines at work: each kind of program, libraries, the policy and the vDSO.
# shellcheck disable=SC2016 # The interpreter expands $ORIGIN.

# compile SOURCE OUTPUT [FLAG...]
compile() {
	aarch64-linux-gnu-gcc -O2 -Wall -Wextra -Werror -D_GNU_SOURCE \
		"$TOP/binary-adapter/tests/programs/$1.c" -o "$2" "${@:3}"
}

# library OUTPUT VALUE [FLAG...]
library() { compile plugin "$1" -shared -fPIC -DNAME=value "-DVALUE=$2" "${@:3}"; }

# adapt PROGRAM NAME [OPTION...]
adapt() { "$TOP/scripts/adapt" "$1" -o "files/usr/bin/$2" --sysroot root "${@:3}"; }

make_kinds() {
	local kind
	for kind in static static-pie pie no-pie; do
		compile startup "$kind" "-$kind"
		adapt "$kind" "$kind"
	done
	# Zero e_shoff, e_shnum and e_shstrndx.
	dd if=/dev/zero of=pie bs=1 seek=40 count=8 conv=notrunc status=none
	dd if=/dev/zero of=pie bs=1 seek=60 count=4 conv=notrunc status=none
	adapt pie sectionless
	compile nested nested -Wl,-z,execstack
	adapt nested nested
}

make_libraries() {
	mkdir -p root/opt/app/{bin,lib/deep,plugins} root/opt/configured files/decoys
	compile plugin root/opt/app/lib/deep/libdeep.so -shared -fPIC -DNAME=deep -DVALUE=40
	library root/opt/app/lib/libapp.so 2 -DNEXT=deep -Lroot/opt/app/lib/deep -ldeep -Wl,-rpath,'$ORIGIN/deep'
	compile linked root/opt/app/bin/app -Lroot/opt/app/lib -lapp -Wl,-rpath,'$ORIGIN/../lib'
	ln -s /opt/app/bin/app root/usr/bin/app
	adapt root/usr/bin/app origin

	library root/opt/configured/libconfigured.so 5
	echo /opt/configured >root/etc/ld.so.conf
	compile linked configured -Lroot/opt/configured -lconfigured
	adapt configured configured

	library root/opt/app/plugins/one.so.1 1
	ln -s one.so.1 root/opt/app/plugins/one.so
	library loose.so 3
	library files/decoys/libconfigured.so 666
	compile opener opener
	adapt opener opener --library /opt/app/plugins --library loose.so --library /opt/app/lib/libapp.so
}

make_others() {
	compile show show
	adapt show show
	adapt show fixed --arg -x --arg 'two words' --arg '' --env A=fixed --pass-env LD_BIND_NOW
	adapt show cleared --no-args --clear-env --pass-env 'KEEP_*'
	compile clocks clocks
	adapt clocks clocks
	compile clocks clocks-static -static
	adapt clocks-static clocks-static
	compile timeless files/usr/bin/timeless -static
}

# prints OUTPUT COMMAND...: the command runs protected and prints just this, a line for each `|`.
prints() {
	protected "${@:2}" >output 2>&1 || fail "it failed: $(cat output)"
	expect_equal "$(tr '\n' '|' <output)" "$1|"
}

starts_afresh() {
	protected "$1" >first
	protected "$1" >second
	expect_match "$(cat first)" '^[0-9a-f]{32}$'
	refute cmp first second
}

ignores_the_disk() {
	mkdir -p /opt/configured
	cp /decoys/libconfigured.so /opt/configured
	echo /decoys/libconfigured.so >/etc/ld.so.preload
	prints 5 configured
	rm /etc/ld.so.preload
	prints 5 env LD_PRELOAD=/decoys/libconfigured.so LD_LIBRARY_PATH=/decoys configured
}

is_reported() {
	expect_status 1 protected opener "$1" >output 2>errors
	expect_match "$(cat output)" 'No such file'
	expect_equal "$(wc -l <errors)" 1
	expect_match "$(cat errors)" "^blindfold: $1 .*--library"
}

takes_long_arguments() {
	local long
	long=$(printf %0100000d 7)
	protected env -i /usr/bin/show "$long"{1..15} >output
	printf '%s\n' /usr/bin/show "$long"{1..15} -- | cmp - output
}

reads_the_time_itself() {
	prints agreed timeless "$1" alone
	expect_status 134 timeless "$1"
}

cases() {
	local kind
	for kind in static static-pie pie no-pie sectionless; do
		check "a $kind program starts as Linux promises, with fresh random bytes" starts_afresh "$kind"
	done
	check "a program can ask for an executable stack" prints 42 nested

	check "RUNPATH and \$ORIGIN find libraries, through a link to the program" prints 42 origin
	check "ld.so.conf finds a library" prints 5 configured
	check "no library, preload or search path comes from the kernel" ignores_the_disk
	check "dlopen finds a folder's library by path, link and name" \
		prints '1|1|1|1' opener /opt/app/plugins/one.so.1 /opt/app/plugins/one.so one.so ./one.so
	check "dlopen finds a library's own libraries" prints 42 opener /opt/app/lib/libapp.so
	check "a library from outside the sysroot answers in any folder" \
		prints '3|3' opener loose.so /anywhere/loose.so
	check "a library on the disk does not load, and is named once" is_reported /decoys/libconfigured.so
	check "a library that a search misses is named once" is_reported libabsent.so.2

	check "arguments and variables pass, less those that steer the loader" \
		prints '/usr/bin/show|a||b c|--|A=1|OLD_X=2' \
		env -i A=1 LD_DEBUG=all OLD_X=2 GLIBC_TUNABLES=x /usr/bin/show a '' 'b c'
	check "--arg, --env and --pass-env apply" \
		prints 'show|-x|two words||--|B=2|LD_BIND_NOW=1|A=fixed' \
		env -i A=1 B=2 LD_BIND_NOW=1 LD_DEBUG=all /usr/bin/fixed ignored
	check "--no-args and --clear-env leave only what is admitted" \
		prints 'show|--|KEEP_A=1' env -i KEEP_A=1 B=2 /usr/bin/cleared ignored
	check "1.5 MB of arguments arrive whole" takes_long_arguments

	for kind in clocks clocks-static; do
		check "$kind: the vDSO agrees with the kernel" prints agreed "$kind"
		check "$kind: reading the time makes no system call" reads_the_time_itself "$kind"
	done
}

if guarded; then
	needs adapter keys guest-root
	cd "$WORK" || exit
	mkdir -p files/usr/bin
	cp -a "$GUEST_ROOT" root
	make_kinds
	make_libraries
	make_others
	cd "$TOP" || exit
	boot cases FILES="$WORK/files"
else
	echo "skipped - the control has no trampolines"
fi
