# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# memcpy, memmove and memset of the Guardian and the trampolines, in an ordinary program.
. "$TOP/tests/harness/programs.sh"

cases() { check_each routines; }

needs routines-test
install -D "$BUILD/tests/routines/routines" "$WORK/files/protected/routines"
boot cases FILES="$WORK/files"
