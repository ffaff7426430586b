# SPDX-License-Identifier: BSD-3-Clause
# The two kernels: build/linux/SYSTEM/Image, built in build/linux/SYSTEM/obj.

.PHONY: linux-stock linux-blindfold
linux-stock: linux-source ## Build the unpatched kernel
	@scripts/build-linux stock

linux-blindfold: linux-source ## Build the kernel with linux-patches/
	@scripts/build-linux blindfold
