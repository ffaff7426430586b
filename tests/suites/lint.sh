# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Every lint-* target in mk/.

for target in $(targets lint-); do
	check "make $target finds nothing" make "$target"
done
