# SPDX-License-Identifier: BSD-3-Clause
# The guest's root, and everything that one system needs to boot.
#
# To put files in every guest, install them under $(GUEST_EXTRA)/KERNEL/ from a
# target that is a prerequisite of system-SYSTEM.

GUEST_PACKAGES := busybox-static libc6 libgcc-s1 bash libtinfo6
GUEST_EXTRA := $(LINUX_BUILD)/guest/extra

.PHONY: guest-root system-stock system-blindfold
guest-root: host-packages
	@scripts/build-root root $(GUEST_PACKAGES)

system-stock: guest-root keys adapter firmware-stock linux-$(CONTROL_KERNEL) ## Build all that GUARDIAN=0 boots
system-blindfold: guest-root keys adapter firmware-blindfold linux-blindfold ## Build all that qemu-run boots
