# SPDX-License-Identifier: BSD-3-Clause
# make test, make ltp, and what their guests run.

SERVER_PACKAGES := apache2-bin memcached nginx oathtool python3 redis-server \
	redis-tools shfmt sqlite3
# LTP formats its scratch devices and adds users with these.
LTP_PACKAGES := e2fsprogs passwd quota

TEST_PROGRAMS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/programs/*.c))
TEST_CFLAGS := -O2 -Wall -Wextra -Werror -D_GNU_SOURCE -pthread

.PHONY: test ltp test-programs servers-root ltp-root
test: host-packages ## Run the linters, host tests and guest tests; ONLY='suite ...' picks some
	@tests/run $(ONLY)

ltp: host-packages ## Run LTP=DIR's system-call tests on both systems; ONLY='pattern ...' picks some
	@tests/ltp/run

test-programs: $(TEST_PROGRAMS) $(TEST_PROGRAMS:=-dynamic)
	@:

# The rename keeps a half-written program from another make's guest.
link-test-program = mkdir -p $(@D) && \
	$(CROSS_COMPILE)gcc $(TEST_CFLAGS) $(1) $< -o $@.$$$$ && mv $@.$$$$ $@

$(BUILD)/tests/programs/%: tests/programs/%.c $(wildcard tests/programs/*.h) | host-packages
	@$(call link-test-program,-static)

$(BUILD)/tests/programs/%-dynamic: tests/programs/%.c $(wildcard tests/programs/*.h) | host-packages
	@$(call link-test-program)

servers-root: host-packages
	@scripts/build-root --disk servers $(GUEST_PACKAGES) $(SERVER_PACKAGES)

ltp-root: host-packages
	@scripts/build-root --disk ltp $(GUEST_PACKAGES) $(LTP_PACKAGES)
