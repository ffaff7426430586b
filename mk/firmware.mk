# SPDX-License-Identifier: BSD-3-Clause
# The two firmware images: build/firmware/SYSTEM/qemu_fw.bios.

.PHONY: firmware-stock firmware-blindfold guardian lint-el3
firmware-stock: tf-a-source ## Build the unpatched TF-A
	@scripts/build-firmware stock

firmware-blindfold: tf-a-source keys guardian adapter ## Build TF-A with the Guardian; SIGNERS=FILE admits only those, until SIGNERS=none
	@scripts/build-firmware blindfold

guardian: host-packages
	@scripts/build-guardian

lint-el3: host-packages
	@scripts/build-guardian --lint

# The module with which tests/suites/firmware.sh attacks: build/tests/edu/SYSTEM/edu.ko.
.PHONY: $(SYSTEMS:%=edu-%)
$(SYSTEMS:%=edu-%): edu-%: linux-%
	@mkdir -p $(LINUX_BUILD)/tests/edu/$*
	@$(call locked,edu-$*) cp -u tests/modules/edu/* $(LINUX_BUILD)/tests/edu/$*
	@$(call locked,edu-$*) scripts/kbuild $* -s M=$(LINUX_BUILD)/tests/edu/$* modules
