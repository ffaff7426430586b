# SPDX-License-Identifier: BSD-3-Clause
# `make help` lists the targets. Each file in mk/ adds the rules for one part.

SHELL := /bin/bash
.SHELLFLAGS := -euo pipefail -c
MAKEFLAGS += --no-builtin-rules --no-print-directory
.DEFAULT_GOAL := help
.DELETE_ON_ERROR:

BUILD := $(CURDIR)/build
CROSS_COMPILE := aarch64-linux-gnu-
SYSTEMS := stock blindfold

# Debian's cargo would pick rustup's rustc if that came first.
export PATH := /usr/bin:/usr/sbin:$(PATH)
export CARGO_TARGET_DIR := $(BUILD)/cargo

# $(call locked,NAME) COMMAND: one make at a time runs COMMAND in this checkout.
locked = mkdir -p $(BUILD)/locks && flock $(BUILD)/locks/$(1)

include qemu/layout.conf
FIRST := mk/host.mk mk/sources.mk mk/linux.mk mk/guest.mk
include $(FIRST) $(filter-out $(FIRST),$(sort $(wildcard mk/*.mk)))

.PHONY: help clean
help: ## List the targets
	@sed -nE 's/^([a-z0-9-]+):.*## (.*)/\1|\2/p' $(MAKEFILE_LIST) | sort | \
		awk -F'|' '{ printf "  %-18s %s\n", $$1, $$2 }'
	@echo
	@echo 'Example: make qemu-run PROTECT=./program RUN="program --help"'
	@echo 'docs/guide/building.md lists the variables.'

clean: ## Remove everything under build/ except the keys
	@[ ! -d $(BUILD) ] || find $(BUILD) -mindepth 1 -maxdepth 1 ! -name keys -exec rm -rf {} +
