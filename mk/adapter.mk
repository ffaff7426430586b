# SPDX-License-Identifier: BSD-3-Clause
# The adapter as a product, and the build of the trampolines that it carries.
#
# That build is committed, so that `cargo install` needs no cross compiler.

TRAMPOLINES := binary-adapter/trampolines.bin
TRAMPOLINES_BUILT := $(BUILD)/trampolines/trampolines.bin

.PHONY: trampolines lint-trampolines deb
trampolines: host-packages ## Renew the adapter's copy of the trampolines after changing them
	@trampolines/build
	@cmp -s $(TRAMPOLINES_BUILT) $(TRAMPOLINES) || install -m 644 $(TRAMPOLINES_BUILT) $(TRAMPOLINES)

lint-trampolines: host-packages
	@trampolines/build --clippy
	@trampolines/build
	@cmp -s $(TRAMPOLINES_BUILT) $(TRAMPOLINES) || { \
		echo "$(TRAMPOLINES) is not what $$(rustc -V) makes of the source: run make trampolines" >&2; \
		exit 1; }

deb: adapter ## Package blindfold-adapt in build/deb
	@scripts/install-packages dpkg-dev
	@binary-adapter/build-deb $(ADAPTER) $(BUILD)/deb
