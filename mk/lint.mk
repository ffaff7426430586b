# SPDX-License-Identifier: BSD-3-Clause
# Linters. make test runs every lint-* target of every file in mk/.

.PHONY: lint lint-rustfmt lint-clippy lint-shell lint-kernel lint-layers check-layers
lint: host-packages ## Run the linters
	@tests/run lint

lint-rustfmt: host-packages
	@cargo fmt --all --check

lint-clippy: host-packages
	@cargo clippy --quiet --workspace --all-targets -- -D warnings

lint-shell: host-packages
	@grep -rlIE '^#!.*\b(ba)?sh$$|^# shellcheck shell=' --exclude-dir={build,target,.git} \
		--exclude='*.md' . | xargs shellcheck

lint-kernel: linux-source
	@scripts/checkpatch

lint-layers:
	@scripts/install-packages python3
	@python3 tests/layers/layers.py guardian/core/src

check-layers:
	@scripts/install-packages python3
	@python3 -B -m unittest discover --quiet --start-directory tests/layers
