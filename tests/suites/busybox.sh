# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Debian's busybox, adapted, against the plain one: four at once on four cores.

# Writes what one busybox prints and returns. A digest would cost as much again.
outcome() {
	local status=0
	"${@:2}" >"$1" 2>&1 || status=$?
	echo "status $status" >>"$1"
}

# same STATUS ARGUMENT...: four protected copies all agree with the plain one.
same() {
	local i before
	outcome plain /usr/bin/busybox "${@:2}"
	expect_match "$(tail -c 12 plain | tr -d '\0')" "status $1\$"
	! guarded || before=$(counter starts)
	for i in 1 2 3 4; do
		outcome "copy$i" /protected/busybox "${@:2}" &
	done
	wait
	! guarded || (($(counter starts) >= before + 4)) || fail "they did not all run protected"
	for i in 1 2 3 4; do
		same-file plain "copy$i"
	done
	rm plain copy?
}

applets() {
	mkdir -p tree/{a,b/c}
	cp /input/text /input/small tree/a
	cp /etc/passwd tree/b/c
	ln -s ../a/text tree/b/link
	gzip -c /input/text >text.gz
	tar -cf tree.tar tree

	check "sha256sum of 50 MB" same 0 sha256sum /input/large
	check "sha256sum of a missing file" same 1 sha256sum /input/small /missing
	check "sort of 1 MB" same 0 sort /input/text
	check "sort by a numeric key" same 0 sort -k2,2nr -k1,1 /input/small
	check "gzip of 1 MB" same 0 gzip -c /input/text
	check "gzip -d" same 0 gzip -dc text.gz
	check "gzip -d of what is not compressed" same 1 gzip -dc /input/small
	check "sed with back-references" same 0 sed -E 's/^([a-f]+)([0-9])/\2\1/; /77/d' /input/small
	# shellcheck disable=SC2016
	check "awk with arrays and floating point" same 0 awk \
		'{ sum[$2 % 97] += $2 / 7 } END { for (i = 0; i < 97; i++) print i, sum[i] }' /input/small
	check "tar -c" same 0 tar -c tree
	check "tar -x" same 0 tar -xOf tree.tar
	check "dd of 50 MB in large blocks" same 0 dd if=/input/large bs=4M status=none
	check "dd in odd blocks" same 0 dd if=/input/text ibs=4099 obs=1021 skip=3 conv=notrunc
	check "ls -lR" same 0 ls -lR tree /etc
	check "ls of a missing file" same 1 ls /missing
}

thorough "busybox" || return 0
needs test-programs
mkdir -p "$WORK"/files/{input,usr/local/bin}
cp "$PROGRAMS/same-file" "$WORK/files/usr/local/bin"
head -c 50000000 /dev/urandom >"$WORK/files/input/large"
od -An -N 240000 -w8 -tu4 /dev/urandom |
	awk '{ printf "%x %d line %d of text\n", $1, $2 % 1000000, NR }' >"$WORK/files/input/text"
head -n 3000 "$WORK/files/input/text" >"$WORK/files/input/small"
boot applets SMP=4 MEM=2G PROTECT="$GUEST_ROOT/usr/bin/busybox" FILES="$WORK/files"
rm -r "$WORK/files"
