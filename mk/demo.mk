# SPDX-License-Identifier: BSD-3-Clause
# The demonstration, which every guest has as /usr/bin/blindfold-demo.

DEMO := usr/lib/blindfold-demo

# $(call build-module,SYSTEM,FILES,FOLDER): builds a module from copies of the files.
build-module = mkdir -p $(3) && $(call locked,modules-$(1)) \
	sh -c 'cp -u $(2) $(3) && scripts/kbuild $(1) -s M=$(3) modules'

# The rename keeps a half-written file from another make's guest.
install-whole = mkdir -p $(@D) && cp $(1) $(BUILD)/demo/new.$$$$ && mv $(BUILD)/demo/new.$$$$ $@

.PHONY: $(SYSTEMS:%=demo-%)
system-stock: demo-$(CONTROL_KERNEL)
system-blindfold: demo-blindfold
$(SYSTEMS:%=demo-%): demo-%: $(addprefix $(GUEST_EXTRA)/%/,usr/bin/blindfold-demo $(DEMO)/keeper $(DEMO)/spy.ko)
demo-blindfold: $(GUEST_EXTRA)/blindfold/$(DEMO)/keeper-adapted

# What follows is rebuilt only if these files change, since Kbuild is slow to do nothing.
$(SYSTEMS:%=$(LINUX_BUILD)/linux/%/Image): $(LINUX_BUILD)/linux/%/Image: linux-% ;
$(ADAPTER): adapter ;

$(BUILD)/demo/keeper: qemu/demo/keeper.c | host-packages
	@mkdir -p $(@D)
	@$(CROSS_COMPILE)gcc -O2 -Wall -Wextra -Werror -static -s $< -o $@.$$$$ && mv $@.$$$$ $@

$(GUEST_EXTRA)/%/usr/bin/blindfold-demo: qemu/demo/blindfold-demo | $(BUILD)/demo/keeper
	@$(call install-whole,$<)

$(GUEST_EXTRA)/%/$(DEMO)/keeper: $(BUILD)/demo/keeper
	@$(call install-whole,$<)

$(GUEST_EXTRA)/blindfold/$(DEMO)/keeper-adapted: $(BUILD)/demo/keeper $(ADAPTER) $(KEYS) | guest-root
	@scripts/adapt $< -o $<.$$$$ --sysroot $(BUILD)/guest/root --quiet && mkdir -p $(@D) && mv $<.$$$$ $@

$(GUEST_EXTRA)/%/$(DEMO)/spy.ko: $(wildcard qemu/demo/spy/*) $(LINUX_BUILD)/linux/%/Image
	@echo "==> Building the demonstration's module, $*" >&2
	@$(call build-module,$*,$(wildcard qemu/demo/spy/*),$(LINUX_BUILD)/demo/$*) >&2
	@$(call install-whole,$(LINUX_BUILD)/demo/$*/spy.ko)
