# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Lies to an application, which is member.c in a root with one large file of zeros.

# stage_member STOCK-FOLDER BLINDFOLD-FOLDER: on the host
stage_member() {
	install -D "$BUILD/tests/hostile/member" "$WORK/member-root/member"
	truncate -s 2M "$WORK/member-root/signed" "$1/signed"
	cp "$WORK/member-root/member" "$1/protected"
	"$TOP/scripts/adapt" "$WORK/member-root/member" -o "$2/protected/member" \
		--root "$WORK/member-root" --pass-args --quiet >/dev/null
}

# play_member PROGRAM SCENE...: the runtime's reason for a stop is part of the outcome.
play_member() {
	local status=0
	"$@" >said 2>&1 || status=$?
	sed -E 's/^blindfold: (the application has been stopped: )?//' said
	return "$status"
}

# The middle of the image lies in that file.
alter_signed_file() {
	local file=/signed middle
	cp /protected/member altered
	[ "$GUARDIAN" = 0 ] || file=altered
	middle=$(($(stat -c %s "$file") / 2))
	printf changed | dd of="$file" bs=1 seek="$middle" conv=notrunc 2>/dev/null
	play_member ./altered reads_file
}
