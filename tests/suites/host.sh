# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The workspace's Rust tests, a case each, and every check-* target in mk/.

export CARGO_TARGET_DIR=$BUILD/cargo
status=0
cargo test --workspace --no-fail-fast >"$WORK/cargo.log" 2>&1 || status=$?
sed -nE 's/^test (.*) \.\.\. ok$/ok - \1/p; s/^test (.*) \.\.\. FAILED$/not ok - \1/p' "$WORK/cargo.log"
if [ "$status" != 0 ]; then
	echo "not ok - cargo test succeeds"
	grep -v '\.\.\. ok$' "$WORK/cargo.log" | tail -n 60 | comment
fi

for target in $(targets check-); do
	check "make $target passes" make "$target"
done
