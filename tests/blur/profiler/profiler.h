/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PROFILER_H
#define PROFILER_H

#include <linux/mm.h>
#include <linux/sched/signal.h>

#include <asm/esr.h>

#include "guardian.h"
#include "lone-page.h"

/* What the kernel is told of an exception. run.S knows this layout. */
struct exception {
	u64 syndrome, address, pc;
};

/* run.S. An interrupt has the syndrome 0, and is still pending. */
void run_thread(u64 call, u64 handle, u64 result, struct exception *exception);

/* main.c */
void record(char kind, unsigned long page);
struct exception run_current(void);
bool serve(struct exception exception);

/* faults.c */
pmd_t *link_of(struct mm_struct *mm, unsigned long page);
pte_t *leaf_of(struct mm_struct *mm, unsigned long page);
bool grant(unsigned long page, bool write);
void follow_faults(void);

/* pins.c */
void try_from_second_core(void);

#endif /* PROFILER_H */
