# SPDX-License-Identifier: BSD-3-Clause
# The two firmware images: build/firmware/SYSTEM/qemu_fw.bios.

.PHONY: firmware-stock firmware-blindfold guardian lint-el3
firmware-stock: tf-a-source ## Build the unpatched TF-A
	@scripts/build-firmware stock

firmware-blindfold: tf-a-source keys guardian ## Build TF-A with the Guardian
	@scripts/build-firmware blindfold

guardian: host-packages
	@scripts/build-guardian

lint-el3: host-packages
	@scripts/build-guardian --lint
