# SPDX-License-Identifier: BSD-3-Clause
# The example of docs/guide/attestation.md, and what tests/suites/attestation.sh needs.

VAULT := $(BUILD)/examples/vault
SODIUM := $(BUILD)/guest/sodium/usr
ATTESTATION := $(BUILD)/tests/attestation
BARE_RUSTC := rustc --edition 2024 --target aarch64-unknown-none --sysroot $(BUILD)/firmware/sysroot \
	-O -Cpanic=abort -Dwarnings

.PHONY: vault sodium-root attestation-parts
vault: $(VAULT)/vault-1 $(VAULT)/vault-2 $(BUILD)/keys/report.pem ## Build the example of attestation and sealing
	@scripts/install-packages python3-nacl

sodium-root: host-packages
	@scripts/build-root sodium libsodium-dev

# One for each version.
$(VAULT)/plain-%: examples/vault/vault.c sdk/include/blindfold.h | sodium-root
	@mkdir -p $(@D) && $(CROSS_COMPILE)gcc -O2 -Wall -Wextra -Werror -static -s -DVERSION=$* \
		-Isdk/include -idirafter $(SODIUM)/include $< $(SODIUM)/lib/aarch64-linux-gnu/libsodium.a -o $@

$(VAULT)/vault-%: $(VAULT)/plain-% $(ADAPTER) $(KEYS)
	@scripts/adapt $< -o $@ --quiet --attest --image-version $*

.SECONDARY: $(VAULT)/plain-1 $(VAULT)/plain-2

attestation-parts: vault $(BUILD)/tests/programs/attester $(ATTESTATION)/crate-user $(ATTESTATION)/venv/installed
	@:

$(BUILD)/tests/programs/attester: sdk/include/blindfold.h

# It borrows the Guardian's build of core.
$(ATTESTATION)/crate-user: tests/attestation/crate-user.rs sdk/rust/src/lib.rs | guardian
	@$(BARE_RUSTC) --crate-type rlib --crate-name blindfold sdk/rust/src/lib.rs --out-dir $(@D)
	@$(BARE_RUSTC) --crate-type staticlib --extern blindfold=$(@D)/libblindfold.rlib $< -o $@.a
	@$(CROSS_COMPILE)gcc -static -s -Wl,--gc-sections $@.a -o $@

$(ATTESTATION)/venv/installed: tests/attestation/requirements.txt
	$(bench-venv)
