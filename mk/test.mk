# SPDX-License-Identifier: BSD-3-Clause
# make test, make ltp, and what their guests run.

SERVER_PACKAGES := apache2-bin memcached nginx oathtool python3 redis-server \
	redis-tools shfmt sqlite3
# LTP formats its scratch devices and adds users with these.
LTP_PACKAGES := e2fsprogs passwd quota

TEST_PROGRAMS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/programs/*.c))
TEST_CFLAGS := -O2 -Wall -Wextra -Werror -D_GNU_SOURCE -pthread

.PHONY: check test test-full test-downloads test-parts ltp test-programs routines-test servers-root ltp-root
check: host-packages ## Run the linters and the host tests
	@tests/run lint host

test: host-packages ## Run those and the guest tests; ONLY='suite ...' picks some
	@tests/run $(ONLY)

test-full: host-packages ## The same, with the long runs, and with unpatched Linux as the control
	@tests/run --full $(ONLY)
	$(if $(ONLY),,@$(MAKE) mutants)

test-downloads: guest-root servers-root soak-root jpeg-root sodium-root rpi4-emulator

# A run of every suite makes these while the kernel is built.
test-parts: test-downloads test-programs firmware-stock firmware-blindfold hostile-firmware
	@scripts/build-guardian rpi4

ltp: host-packages ## Run LTP=DIR's system-call tests on both systems, or with APPLICATION=1 in an image; ONLY= picks some
	@tests/ltp/run

test-programs: $(TEST_PROGRAMS) $(TEST_PROGRAMS:=-dynamic)
	@:

# The rename keeps a half-written program from another make's guest.
link-test-program = mkdir -p $(@D) && \
	scripts/guest-cc $(TEST_CFLAGS) $(1) $< -o $@.$$$$ && mv $@.$$$$ $@

$(BUILD)/tests/programs/%: tests/programs/%.c $(wildcard tests/programs/*.h) | host-packages
	@$(call link-test-program,-static)

$(BUILD)/tests/programs/%-dynamic: tests/programs/%.c $(wildcard tests/programs/*.h) | host-packages
	@$(call link-test-program)

routines-test: $(BUILD)/tests/routines/routines
	@:

# rename-routines PREFIX: so that they do not take the place of the C library's.
rename-routines = $(foreach name,memcpy memmove memset,-D$(name)=$(1)_$(name))

$(BUILD)/tests/routines/routines: tests/routines/routines.c tests/programs/cases.h \
		guardian/el3/src/memory.S trampolines/src/el0/memset.S | host-packages
	@mkdir -p $(@D)
	@scripts/guest-cc -c $(call rename-routines,el3) guardian/el3/src/memory.S -o $(@D)/el3.o
	@scripts/guest-cc -c $(call rename-routines,el0) trampolines/src/el0/memset.S -o $(@D)/el0.o
	@$(call link-test-program,-static -z noexecstack $(@D)/el3.o $(@D)/el0.o)

servers-root: host-packages
	@scripts/build-root --disk servers $(GUEST_PACKAGES) $(SERVER_PACKAGES)

ltp-root: host-packages
	@scripts/build-root --disk ltp $(GUEST_PACKAGES) $(LTP_PACKAGES)
