# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The owner's list of signers. Once SIGNERS has named one, each build reads that file again.

# One line: the list's full path, or `none`.
readonly KEPT_SIGNERS=$OWNER_DIR/keys/signers.path
readonly NAME_SIGNERS='give SIGNERS=FILE, or SIGNERS=none to admit anyone'

home SIGNERS
# Links stay, since the list's keys are relative to where it is named.
[[ $SIGNERS =~ ^(none$|/|$) ]] || SIGNERS=$PWD/$SIGNERS

check_signers() { [ "$SIGNERS" = none ] || check_files SIGNERS; }

# compile_signers OUT: SIGNERS as BL31 holds it. An empty file admits anyone.
compile_signers() {
	: >"$1"
	[ "${SIGNERS:-none}" != none ] || return 0
	check_signers
	[ -x "$ADAPTER" ] || die "the adapter is not built: run make adapter"
	"$ADAPTER" signers "$SIGNERS" -o "$1"
}

# recall_signers LAST-COMPILED: sets SIGNERS to what the owner last chose, unless it is set.
recall_signers() {
	[ -z "$SIGNERS" ] || return 0
	if [ ! -e "$KEPT_SIGNERS" ]; then
		[ ! -s "$1" ] || die "the last firmware admitted only some signers, and its list is not known: $NAME_SIGNERS"
		return 0
	fi
	SIGNERS=$(<"$KEPT_SIGNERS")
	[ "$SIGNERS" != none ] || return 0
	[ -f "$SIGNERS" ] || die "the kept list of signers, '$SIGNERS', has gone: $NAME_SIGNERS"
	say "Admitting only the signers of the kept list, $SIGNERS; SIGNERS=none admits anyone"
}

keep_signers() {
	if [ -z "$SIGNERS" ] || is_current "$KEPT_SIGNERS" "$SIGNERS"; then return 0; fi
	mkdir -p "${KEPT_SIGNERS%/*}"
	echo "$SIGNERS" >"$KEPT_SIGNERS.$$"
	mv "$KEPT_SIGNERS.$$" "$KEPT_SIGNERS"
	if [ "$SIGNERS" = none ]; then
		say "Admitting any signer from now on"
	else
		say "Admitting only the signers of $SIGNERS from now on"
	fi
}
