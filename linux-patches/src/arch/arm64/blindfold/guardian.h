/* SPDX-License-Identifier: GPL-2.0 */
/* The Guardian's calls. docs/reference/guardian-calls.md in the Blindfold tree describes them. */
#ifndef _BLINDFOLD_GUARDIAN_H
#define _BLINDFOLD_GUARDIAN_H

#include <linux/preempt.h>

#include "guardian-abi.h"

struct g_input {
	u64 address, length;
	u8 bytes[];
};

struct g_result {
	u64 status, value, address;
};

static __always_inline struct g_result g_step(enum g_call call, u64 a, u64 b, u64 c, u64 d, u64 e)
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

/*
 * A long call comes back after each step, so that the core can take interrupts. It must keep the
 * core, since others may be spinning until it is done.
 */
static __always_inline struct g_result guardian(enum g_call call, u64 a, u64 b, u64 c, u64 d, u64 e)
{
	struct g_result result;

	preempt_disable();
	do {
		result = g_step(call, a, b, c, d, e);
	} while (unlikely(result.status == G_AGAIN));
	preempt_enable();
	return result;
}

static inline bool g_is_need(u64 status)
{
	return status >= G_NEED_READ && status < G_UNMAPPED;
}

static inline bool g_is_stop(u64 status)
{
	return status >= G_NO_ENTROPY;
}

#endif /* _BLINDFOLD_GUARDIAN_H */
