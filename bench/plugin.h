// SPDX-License-Identifier: BSD-3-Clause
/* What the plugins use of version 1 of QEMU's interface, for which Debian ships no header */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct block_handle;
struct instruction_handle;
enum { NO_REGISTERS = 0, INLINE_ADD = 0 };
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, struct block_handle *));
size_t qemu_plugin_tb_n_insns(const struct block_handle *);
uint64_t qemu_plugin_tb_vaddr(const struct block_handle *);
struct instruction_handle *qemu_plugin_tb_get_insn(const struct block_handle *, size_t index);
const void *qemu_plugin_insn_data(const struct instruction_handle *);
void qemu_plugin_register_vcpu_tb_exec_cb(struct block_handle *, void (*)(unsigned, void *), int flags, void *data);
void qemu_plugin_register_vcpu_insn_exec_inline(struct instruction_handle *, int op, void *to, uint64_t add);
void qemu_plugin_register_vcpu_insn_exec_cb(struct instruction_handle *, void (*)(unsigned, void *), int flags,
					    void *data);
int qemu_plugin_version = 1;
