# SPDX-License-Identifier: BSD-3-Clause
# Controls for the host model's tests. See docs/internals/mutants.md.

.PHONY: mutants
mutants: host-packages ## Switch off each guard in turn, and see a model test fail; ONLY names some
	@ONLY='$(ONLY)' cargo test --quiet -p blindfold-model --features removable-guards \
		--config profile.dev.package.blindfold-model.opt-level=1 \
		--test behaviour -- --ignored --nocapture controls::
