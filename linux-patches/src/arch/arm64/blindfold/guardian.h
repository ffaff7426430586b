/* SPDX-License-Identifier: GPL-2.0 */
/* The Guardian's calls. docs/guardian-calls.md in the Blindfold tree describes them. */
#ifndef _BLINDFOLD_GUARDIAN_H
#define _BLINDFOLD_GUARDIAN_H

#include <linux/types.h>

#define G_MAJOR_VERSION		1
#define G_COUNTERS_1_0		12
#define G_FIXED_FRAMES		8
#define G_PREVIEW_SIZE		512
#define G_RECORD_SIZE		16
#define G_TRAMPOLINE		0x7ffffff004UL

enum g_call {
	G_VERSION = 0xc7000100,
	G_LOCKDOWN,
	G_DONATE,
	G_SET_PT,
	G_SWITCH_MM,
	G_PROC_CREATE,
	G_PROC_RESUME,
	G_PROC_SIGNAL,
	G_FORK,
	G_FREE_VMA,
	G_COPY_PAGE,
	G_MOVE_UMEM,
	G_SEAL,
	G_UNSEAL,
	G_THREAD_EXIT,
	G_RECLAIM,
	G_COUNT,
	G_OPEN_PAGE,
	G_PREVIEW,
};

enum g_status {
	G_OK,
	G_NEED_READ,
	G_NEED_WRITE,
	G_NEED_FRAMES,
	G_NEED_HEAP,
	G_NEED_NODE,
	G_BUSY,
	G_RETRY,
	G_PREFETCH_READ,
	G_PREFETCH_WRITE,
	G_FIRST_USE,

	G_UNMAPPED = 0x101,
	G_FORBIDDEN,
	G_NOT_A_TABLE,
	G_NOTHING,
	G_NO_HANDLER,

	G_NO_ENTROPY = 0x301,
	G_BAD_IMAGE,
	G_UNKNOWN_FORMAT,
	G_BAD_SIGNATURE,
	G_WRONG_DEVICE,
	G_ALTERED_IMAGE,
	G_WRONG_PAGE,
	G_BAD_RESULT,
	G_ENDED,
	G_UNLISTED_SIGNER,
	G_RETIRED,
	G_BAD_STORE,
	G_STEPPED,
};

enum g_gift { G_GIFT_FRAMES, G_GIFT_HEAP, G_GIFT_NODE };
enum g_resume { G_RETURN, G_RESTART, G_CONTINUE };
enum g_move { G_READ, G_WRITE, G_ZERO, G_FUTEX_OP, G_FUTEX_EXCHANGE };
enum g_exit { G_EXIT_THREAD, G_EXIT_PROCESS, G_EXIT_FORGET };
enum g_frame_kind { G_ABSENT, G_NORMAL, G_TABLE, G_CLEAR, G_GUARDIAN };
enum g_counter { G_SPARE_FRAMES = 10 };

struct g_lockdown {
	u64 ram_start, ram_end, linear_offset, memory, cores, trapped_return;
};

struct g_create {
	u64 root, header, header_length, base, stack, stack_end, time_page, blocked, ignored;
};

struct g_seal {
	u64 id, nonce;
	u8 tag[16];
};

struct g_input {
	u64 address, length;
	u8 bytes[];
};

struct g_result {
	u64 status, value, address;
};

static __always_inline struct g_result guardian(enum g_call call, u64 a, u64 b, u64 c, u64 d, u64 e)
{
	register u64 x0 asm("x0") = (u32)call;
	register u64 x1 asm("x1") = a;
	register u64 x2 asm("x2") = b;
	register u64 x3 asm("x3") = c;
	register u64 x4 asm("x4") = d;
	register u64 x5 asm("x5") = e;

	asm volatile("smc #0" : "+r" (x0), "+r" (x1), "+r" (x2), "+r" (x3)
		     : "r" (x4), "r" (x5) : "memory");
	return (struct g_result){ x0, x1, x2 };
}

/* For a call with two arguments and no value. Returns its status. */
static __always_inline u64 guardian_short(enum g_call call, u64 a, u64 b)
{
	register u64 x0 asm("x0") = (u32)call;
	register u64 x1 asm("x1") = a;
	register u64 x2 asm("x2") = b;

	asm volatile("smc #0" : "+r" (x0), "+r" (x1), "+r" (x2) : : "x3", "memory");
	return x0;
}

static inline bool g_is_need(u64 status)
{
	return status >= G_NEED_READ && status <= G_FIRST_USE;
}

static inline bool g_is_stop(u64 status)
{
	return status >= G_NO_ENTROPY;
}

#endif /* _BLINDFOLD_GUARDIAN_H */
