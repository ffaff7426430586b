# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Sourced by every host script.
set -euo pipefail

TOP=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
BUILD=$TOP/build
# Holds keys/, for what a machine's owner keeps, and firmware/, for what is built from that.
# Tests and benchmarks name another.
OWNER_DIR=${OWNER_DIR:-$BUILD}
# shellcheck disable=SC2034 # The scripts use it.
ADAPTER=$BUILD/cargo/release/blindfold-adapt
# Debian's cargo would pick rustup's rustc if that came first.
export PATH=/usr/bin:/usr/sbin:$PATH

# Messages go to stderr: stdout belongs to the guest's command.
say() { echo "==> $*" >&2; }

die() {
	echo "${0##*/}: $*" >&2
	exit 2
}

# home VARIABLE...: the shell leaves the tilde in `make FILES=~/dir` alone in POSIX mode.
home() {
	local name value
	for name; do
		value=${!name:-}
		printf -v "$name" %s "${value/#\~\//${HOME:-}/}"
	done
}

# lock NAME: holds the named lock until this script exits.
lock() {
	local fd
	mkdir -p "$BUILD/locks"
	exec {fd}>"$BUILD/locks/$1"
	flock -n "$fd" && return
	say "Waiting for another build of $1"
	flock "$fd"
}

# digest PATH...: one hash of the names and contents of the files under them.
digest() {
	{ find -L "$@" -type f -print0 2>/dev/null || true; } |
		sort -z | xargs -0r sha256sum | sha256sum | cut -d' ' -f1
}

# is_current STAMP KEY: whether the last build recorded KEY in STAMP.
is_current() { [ -f "$1" ] && [ "$(cat "$1")" = "$2" ]; }

# step TITLE COMMAND...: runs a long command, showing its latest line now and
# then, and its log if it fails.
step() {
	local title=$1 log status=0
	shift
	mkdir -p "$BUILD/logs"
	log=$BUILD/logs/${title//[^A-Za-z0-9.]/-}.log
	say "$title"
	"$@" 2>&1 </dev/null | tee "$log" | show_progress || status=$?
	[ "$status" != 0 ] || return 0
	tail -n 40 "$log" >&2
	die "failed: $title (see $log)"
}

show_progress() {
	local line start=$SECONDS last=$SECONDS
	while read -r line; do
		((SECONDS - last >= 15)) || continue
		last=$SECONDS
		printf '    %4ds  %.68s\n' $((SECONDS - start)) "$line" >&2
	done
}
