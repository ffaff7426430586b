// SPDX-License-Identifier: BSD-3-Clause
/*
 * A QEMU plugin for one core: -plugin profiler.so,out=FILE
 *
 * It counts how often each instruction runs. At each of the guest's MARK_SAMPLE it writes
 * "sample", then "ADDRESS CODE COUNT..." for each block that ran since the last one. At each
 * MARK_REPORT it writes "report".
 */
#include <err.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "guest/marks.h"
#include "plugin.h"

static struct block {
	struct block *next;
	uint64_t address;
	size_t length;
	struct {
		uint32_t code;
		uint64_t count;
	} instructions[];
} *blocks;

static FILE *out;

static void write_block(const struct block *block)
{
	fprintf(out, "%" PRIx64 " ", block->address);
	for (size_t i = 0; i < block->length; i++)
		fprintf(out, "%08" PRIx32, __builtin_bswap32(block->instructions[i].code));
	for (size_t i = 0; i < block->length; i++)
		fprintf(out, " %" PRIu64, block->instructions[i].count);
	fputc('\n', out);
}

static void sample(unsigned core, void *data)
{
	/* Before the first sample lies the whole boot, which no window covers. */
	static bool started;

	(void)core, (void)data;
	fputs("sample\n", out);
	for (struct block *block = blocks; block; block = block->next) {
		if (!block->instructions[0].count)
			continue;
		if (started)
			write_block(block);
		for (size_t i = 0; i < block->length; i++)
			block->instructions[i].count = 0;
	}
	started = true;
}

static void report(unsigned core, void *data)
{
	(void)core, (void)data;
	fputs("report\n", out);
	if (fflush(out))
		err(1, "profiler");
}

static void translate(uint64_t id, struct block_handle *handle)
{
	size_t length = qemu_plugin_tb_n_insns(handle);
	struct block *block = calloc(1, sizeof(*block) + length * sizeof(*block->instructions));

	(void)id;
	if (!block)
		err(1, "profiler");
	*block = (struct block){ blocks, qemu_plugin_tb_vaddr(handle), length };
	blocks = block;
	for (size_t i = 0; i < length; i++) {
		struct instruction_handle *instruction = qemu_plugin_tb_get_insn(handle, i);
		uint32_t *code = &block->instructions[i].code;

		memcpy(code, qemu_plugin_insn_data(instruction), sizeof(*code));
		qemu_plugin_register_vcpu_insn_exec_inline(instruction, INLINE_ADD, &block->instructions[i].count, 1);
		if (*code == MARK_SAMPLE || *code == MARK_REPORT)
			qemu_plugin_register_vcpu_insn_exec_cb(instruction, *code == MARK_SAMPLE ? sample : report,
							       NO_REGISTERS, NULL);
	}
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	(void)info;
	if (argc != 1 || strncmp(argv[0], "out=", 4))
		errx(1, "usage: -plugin profiler.so,out=FILE");
	out = fopen(argv[0] + 4, "we");
	if (!out)
		err(1, "%s", argv[0] + 4);
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
	return 0;
}
