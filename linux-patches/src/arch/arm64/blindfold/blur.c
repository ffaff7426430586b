// SPDX-License-Identifier: GPL-2.0
/*
 * Serving a program that hides its page accesses. The Guardian keeps some of a thread's pages open
 * for as long as it runs, and wants them all back before it runs again.
 */
#include "internal.h"

#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/smp.h>

#define MAX_MISSES	1000

/* How many calls have had to interrupt a thread */
atomic_long_t blindfold_retries;

/* Held by the core that needs the sensitive threads of the others to stand still */
static DEFINE_RAW_SPINLOCK(standstill);

/* Without the wait, the thread would be running again before the call could be repeated. */
static void stand_still(struct irq_work *unused)
{
	if (blindfold_current()) {
		raw_spin_lock(&standstill);
		raw_spin_unlock(&standstill);
	}
}

static DEFINE_PER_CPU(struct irq_work, interruption) = IRQ_WORK_INIT_HARD(stand_still);

/*
 * Makes a call, and repeats it for as long as the answer is to interrupt a thread first. This
 * waits only for cores that run sensitive threads, and those cannot mask interrupts. So the caller
 * may hold any lock.
 */
struct g_result blindfold_insist(enum g_call call, u64 a, u64 b, u64 c, u64 d)
{
	struct g_result result = guardian(call, a, b, c, d, 0);
	unsigned long flags;
	int cpu;

	if (likely(result.status != G_RETRY))
		return result;

	atomic_long_inc(&blindfold_retries);
	raw_spin_lock_irqsave(&standstill, flags);
	do {
		for_each_online_cpu(cpu)
			if (cpu != smp_processor_id())
				irq_work_queue_on(per_cpu_ptr(&interruption, cpu), cpu);
		/* They need the Guardian's lock to get out. */
		udelay(1);
		result = guardian(call, a, b, c, d, 0);
	} while (result.status == G_RETRY);
	raw_spin_unlock_irqrestore(&standstill, flags);
	return result;
}

/*
 * A sibling may have unmapped or protected a page since the Guardian asked for it, which the
 * Guardian will know by the next resume. If it asks on and on, a call has failed half way.
 */
static bool keeps_missing(struct blindfold_space *space, unsigned long page)
{
	if (xchg(&space->missed_page, page) != page)
		atomic_set(&space->misses, 0);
	return atomic_inc_return(&space->misses) > MAX_MISSES;
}

/* Maps a page that the thread has not asked for. */
int blindfold_prefetch(unsigned long address, bool write)
{
	struct vm_area_struct *vma = lock_mm_and_find_vma(current->mm, address, NULL);
	struct blindfold_space *space = current->mm->context.blindfold;
	bool is_allowed = vma && vma->vm_flags & (write ? VM_WRITE : VM_ACCESS_FLAGS);
	vm_fault_t fault = 0;

	if (is_allowed) {
		atomic_set(&space->misses, 0);
		fault = handle_mm_fault(vma, address, write ? FAULT_FLAG_WRITE : 0, NULL);
	} else if (keeps_missing(space, address)) {
		fault = VM_FAULT_SIGSEGV;
	}
	if (vma)
		mmap_read_unlock(current->mm);

	if (fault & VM_FAULT_OOM) {
		pagefault_out_of_memory();
	} else if (fault & VM_FAULT_ERROR) {
		pr_warn_ratelimited("%s[%d] stopped: a page that it must keep open has gone\n",
				    current->comm, task_pid_nr(current));
		return -EFAULT;
	}
	return 0;
}
