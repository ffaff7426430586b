// SPDX-License-Identifier: BSD-3-Clause
/*
 * A QEMU plugin for one core: -plugin spans.so,out=FILE,start=ADDRESS,end=ADDRESS
 *
 * It follows the firmware, whose code lies between the two addresses, and writes these lines:
 *
 *   sample TOTAL ADDRESS:COUNT...    At MARK_SAMPLE: the firmware's instructions since boot, and those
 *                                    under machine-wide locks, by where the outermost was taken.
 *   report                           At MARK_REPORT.
 *   boundary                         At MARK_BOUNDARY.
 *   longest COUNT SMC ADDRESS:COUNT...  After a call that is the longest since the last boundary: its
 *                                    length, the smc that made it, and its instructions by block.
 *   unbalanced                       When the firmware's marks do not come in pairs within a call.
 *
 * A call ends with the firmware's eret. Its public-key operations do not count toward its length.
 */
#include <err.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "guest/marks.h"
#include "plugin.h"

#define IS_SMC(code) (((code) & 0xffe0001f) == 0xd4000003)
#define ERET 0xd69f03e0
#define HINT(number) (0xd503201f | (number) << 5)

/* The firmware's marks, from guardian/el3/src/cpu.rs */
#define WIDE_LOCK_TAKEN HINT(120)
#define WIDE_LOCK_RELEASED HINT(121)
#define PUBLIC_KEY_BEGUN HINT(122)
#define PUBLIC_KEY_ENDED HINT(123)

/* Instructions that are put down to an address: that of a block, or of where a lock is taken. */
struct tally {
	struct tally *next;
	uint64_t address, count;
};

struct block {
	struct tally tally;
	size_t length;
};

/* A stretch of the firmware's instructions, from the outermost of some nested marks. */
struct span {
	long depth;
	uint64_t began;
};

typedef void callback(unsigned core, void *data);

static FILE *out;
static uint64_t firmware_start, firmware_end;
static uint64_t executed, longest;
static struct tally *lock_sites;

static struct call {
	uint64_t began, smc, in_public_key;
	struct span lock, public_key;
	struct tally *lock_site, *blocks;
} call;

static void *allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		err(1, "spans");
	return memory;
}

static void write_tallies(const struct tally *tally)
{
	for (; tally; tally = tally->next)
		fprintf(out, " %" PRIx64 ":%" PRIu64, tally->address, tally->count);
	fputc('\n', out);
}

static void enter_span(struct span *span)
{
	if (!span->depth++)
		span->began = executed;
}

static void take_lock(unsigned core, void *site)
{
	if (!call.lock.depth)
		call.lock_site = site;
	enter_span(&call.lock);
}

static void release_lock(unsigned core, void *data)
{
	if (!--call.lock.depth)
		call.lock_site->count += executed - call.lock.began;
}

static void begin_public_key(unsigned core, void *data)
{
	enter_span(&call.public_key);
}

static void end_public_key(unsigned core, void *data)
{
	if (!--call.public_key.depth)
		call.in_public_key += executed - call.public_key.began;
}

static void run_block(unsigned core, void *data)
{
	struct block *block = data;

	if (call.public_key.depth)
		return;
	if (!block->tally.count) {
		block->tally.next = call.blocks;
		call.blocks = &block->tally;
	}
	block->tally.count += block->length;
}

static void begin_call(unsigned core, void *address)
{
	call.smc = (uintptr_t)address;
}

static void end_call(unsigned core, void *data)
{
	uint64_t length = executed - call.began - call.in_public_key;

	if (call.lock.depth || call.public_key.depth)
		fputs("unbalanced\n", out);
	if (length > longest) {
		longest = length;
		fprintf(out, "longest %" PRIu64 " %" PRIx64, length, call.smc);
		write_tallies(call.blocks);
	}
	for (struct tally *block = call.blocks; block; block = block->next)
		block->count = 0;
	call = (struct call){ .began = executed };
}

static void sample(unsigned core, void *data)
{
	fprintf(out, "sample %" PRIu64, executed);
	write_tallies(lock_sites);
}

static void report(unsigned core, void *data)
{
	fputs("report\n", out);
}

static void boundary(unsigned core, void *data)
{
	longest = 0;
	fputs("boundary\n", out);
	if (fflush(out))
		err(1, "spans");
}

static void on(struct instruction_handle *instruction, callback *action, void *data)
{
	qemu_plugin_register_vcpu_insn_exec_cb(instruction, action, NO_REGISTERS, data);
}

static void watch_firmware(struct instruction_handle *instruction, uint64_t address, uint32_t code)
{
	qemu_plugin_register_vcpu_insn_exec_inline(instruction, INLINE_ADD, &executed, 1);
	if (code == WIDE_LOCK_TAKEN) {
		struct tally *site = allocate(sizeof(*site));

		*site = (struct tally){ .next = lock_sites, .address = address };
		lock_sites = site;
		on(instruction, take_lock, site);
	} else if (code == WIDE_LOCK_RELEASED) {
		on(instruction, release_lock, NULL);
	} else if (code == PUBLIC_KEY_BEGUN) {
		on(instruction, begin_public_key, NULL);
	} else if (code == PUBLIC_KEY_ENDED) {
		on(instruction, end_public_key, NULL);
	} else if (code == ERET) {
		on(instruction, end_call, NULL);
	}
}

static void watch_guest(struct instruction_handle *instruction, uint64_t address, uint32_t code)
{
	if (IS_SMC(code))
		on(instruction, begin_call, (void *)(uintptr_t)address);
	else if (code == MARK_SAMPLE)
		on(instruction, sample, NULL);
	else if (code == MARK_REPORT)
		on(instruction, report, NULL);
	else if (code == MARK_BOUNDARY)
		on(instruction, boundary, NULL);
}

static void translate(uint64_t id, struct block_handle *handle)
{
	uint64_t address = qemu_plugin_tb_vaddr(handle);
	size_t length = qemu_plugin_tb_n_insns(handle);
	bool is_firmware = address >= firmware_start && address < firmware_end;

	if (is_firmware) {
		struct block *block = allocate(sizeof(*block));

		*block = (struct block){ .tally.address = address, .length = length };
		qemu_plugin_register_vcpu_tb_exec_cb(handle, run_block, NO_REGISTERS, block);
	}
	for (size_t i = 0; i < length; i++) {
		struct instruction_handle *instruction = qemu_plugin_tb_get_insn(handle, i);
		uint32_t code;

		memcpy(&code, qemu_plugin_insn_data(instruction), sizeof(code));
		(is_firmware ? watch_firmware : watch_guest)(instruction, address + i * sizeof(code), code);
	}
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	if (argc != 3 || strncmp(argv[0], "out=", 4) || sscanf(argv[1], "start=%" SCNx64, &firmware_start) != 1 ||
	    sscanf(argv[2], "end=%" SCNx64, &firmware_end) != 1)
		errx(1, "usage: -plugin spans.so,out=FILE,start=ADDRESS,end=ADDRESS");
	out = fopen(argv[0] + 4, "we");
	if (!out)
		err(1, "%s", argv[0] + 4);
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
	return 0;
}
