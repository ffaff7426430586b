# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Inside an application image, files, channels and processes behave as on Linux.
# With GUARDIAN=0 the cases run in a chroot, which shows that they expect what Linux does.
# ROOTED='channels' picks some of the programs. SEEDS and STEPS make the random part longer.
. "$TOP/tests/harness/programs.sh"

# Each case is an instance of its own, which reaches it by an exec.
inside() { timeout -s KILL 120 /protected/env "$@"; }
run() { inside "/bin/$1" "${@:2}"; }

agrees_with_tmpfs() {
	mkdir /plain-tree && mount -t tmpfs tmpfs /plain-tree
	sysctl -qw fs.protected_{hardlinks,symlinks}=0
	/plain/tree /plain-tree "$@" >expected
	inside /bin/tree /tmp "$@" >found
	expect_equal "$(wc -l <expected)" $(($2 * $3))
	# Only a sequence's first difference means anything.
	diff -U0 expected found | awk -F. '/^[-+][0-9]/ && !seen[$1]++' | head -40 >differences
	expect_equal "$(cat differences)" ""
}

# A scratch file's mappings and splice differ from Linux's in ways that the guide lists.
agrees_with_linux() {
	printf '#!/usr/bin/bash\nexec /protected/env /bin/differential "$@"\n' >player
	chmod +x player
	/plain/differential /plain/differential ./player "$1" "$2" 100 rarities memory transfer >&2
}

hints_without_the_path() {
	expect_status 1 inside touch /data/secret-name 2>errors
	expect_match "$(grep ^blindfold: errors)" 'read-only path.*--show-failures'
	refute grep -q '^blindfold:.*secret-name' errors
	inside true 2>errors
	expect_equal "$(cat errors)" ""
}

cases() {
	local program sequences
	mkdir /sockets
	for program in $(</programs); do
		check_each "$program" "$program"
	done
	read -ra sequences </sequences
	check "random calls on a scratch folder agree with a tmpfs" agrees_with_tmpfs "${sequences[@]}"
	check "random calls on descriptors, sockets and signals agree with Linux" \
		agrees_with_linux "${sequences[@]}"
	check_guarded "a failed application gets a hint, which names no path" hints_without_the_path
	check_nothing_is_left
}

make_root() {
	local root=$1 program
	mkdir -p "$root"/{bin,data,state/seed}
	cp "$GUEST_ROOT/usr/bin/busybox" "$root/bin/env"
	for program in touch true; do
		ln -s env "$root/bin/$program"
	done
	for program in "$PROGRAMS"/{rooted,tree} "${@:2}"; do
		cp "$program" "$root/bin"
	done
	echo signed >"$root/data/note"
	chmod 640 "$root/data/note"
	touch -d @1000000000 "$root/data/note"
	ln "$root/data/note" "$root/data/twin"
	ln -s note "$root/data/link"
	printf '#! /bin/rooted interpret \n' >"$root/data/script"
	chmod +x "$root/data/script"
	echo seed >"$root/state/seed/first"
}

needs test-programs differential-program guest-root
read -ra programs <<<"${ROOTED:-rooted channels threads epoll}"
make_root "$WORK/root" "${programs[@]/#/$PROGRAMS/}" "$BUILD/tests/differential"
install -Dt "$WORK/files/plain" "$PROGRAMS/tree" "$BUILD/tests/differential"
echo "${programs[*]}" >"$WORK/files/programs"
echo "${FIRST_SEED:-1} ${SEEDS:-20} ${STEPS:-300}" >"$WORK/files/sequences"
mkdir "$WORK/share"
boot cases MEM=256 SMP=2 FILES="$WORK/files" SHARE="$WORK/share" PROTECT="\"$WORK/root/bin/env\"" \
	ADAPT_FLAGS="--root '$WORK/root' --pass-args --scratch /state --public /mnt/share --public /sockets"
