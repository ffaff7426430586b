# SPDX-License-Identifier: BSD-3-Clause
# make soak: the suite of that name, for longer than make test runs it.

.PHONY: soak soak-root
soak: host-packages ## Run protected stress-ng with swap and compaction, for DURATION=1800 seconds
	@SOAK_SECONDS='$(or $(DURATION),1800)' tests/run soak

soak-root: host-packages
	@scripts/build-root --disk soak $(GUEST_PACKAGES) stress-ng
