# SPDX-License-Identifier: BSD-3-Clause
# The kernel's copy of guardian/abi.

GUARDIAN_ABI_H := linux-patches/src/arch/arm64/blindfold/guardian-abi.h
PRINT_ABI := cargo run --quiet --package blindfold-abi --example c-header

.PHONY: guardian-h lint-guardian-h
guardian-h: host-packages ## Write the kernel's header from guardian/abi
	@header=$$($(PRINT_ABI)) && printf '%s\n' "$$header" >$(GUARDIAN_ABI_H)

lint-guardian-h: host-packages
	@$(PRINT_ABI) | diff $(GUARDIAN_ABI_H) - || { echo 'Run make guardian-h.' >&2; exit 1; }
