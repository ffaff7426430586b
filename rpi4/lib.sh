# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2034 # The scripts use these.
# Sourced by the scripts beside it: which image they work on, and its layout.
. "$(dirname "${BASH_SOURCE[0]}")/../scripts/lib.sh"
. "$TOP/scripts/variables.sh"

# The two partitions' offsets, in MiB.
readonly BOOT_MIB=4 ROOT_MIB=64

home IMAGE
case ${GUARDIAN:=1} in
1) system=blindfold IMAGE=${IMAGE:-$BUILD/rpi4/blindfold.img} ;;
0) system=stock IMAGE=${IMAGE:-$BUILD/rpi4/control.img} ;;
*) die "GUARDIAN must be 0 or 1, not '$GUARDIAN'" ;;
esac

need_image() { [ -f "$IMAGE" ] || die "there is no $IMAGE: run make rpi4-image"; }

# Sets work to a private folder that lasts until the script exits.
make_work_folder() {
	mkdir -p "$BUILD/rpi4"
	work=$(mktemp -d "$BUILD/rpi4/work.XXXXXX")
	trap 'rm -rf "$work"' EXIT
}
