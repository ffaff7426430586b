// SPDX-License-Identifier: GPL-2.0
/*
 * While a thread spins, a second core tries to close, downgrade and unlink a page that it has
 * faulted on. Then the first core does the same, with the thread interrupted. That makes six
 * statuses. The thread is killed afterwards.
 */
#include <linux/workqueue.h>

#include "profiler.h"

#define G_BAD_THREAD	0x20a

static struct task_struct *subject;
/* How often it has come back to the kernel */
static atomic_t exits;

static bool is_running(void)
{
	u64 handle = subject->thread.blindfold.handle;

	return guardian(G_MOVE_UMEM, handle, G_READ, 0, 0, 0).status == G_BAD_THREAD;
}

/* Records the status of a change, made while the thread did or did not run throughout. */
static void try_change(u64 *entry, u64 keep, u64 add, bool running)
{
	while (!fatal_signal_pending(subject)) {
		int before = atomic_read(&exits);
		u64 old = READ_ONCE(*entry), status;
		bool is_valid;

		cond_resched();
		if (is_running() != running)
			continue;
		status = guardian(G_SET_PT, __pa(entry), (old & keep) | add, 0, 0, 0).status;
		is_valid = is_running() == running && atomic_read(&exits) == before;
		if (status == G_OK)
			guardian(G_SET_PT, __pa(entry), old, 0, 0, 0);
		if (is_valid) {
			record('s', status);
			return;
		}
	}
}

static void try_changes(bool running)
{
	u64 *leaf = &pte_val(*leaf_of(subject->mm, LONE_PAGE));

	try_change(leaf, ~PTE_AF, 0, running);
	try_change(leaf, ~0UL, PTE_RDONLY, running);
	try_change(&pmd_val(*link_of(subject->mm, LONE_PAGE)), 0, 0, running);
}

static DECLARE_COMPLETION(tried);

static void on_second_core(struct work_struct *unused)
{
	try_changes(true);
	complete(&tried);
}

static DECLARE_WORK(second_core, on_second_core);

void try_from_second_core(void)
{
	if (num_online_cpus() < 2 || !leaf_of(current->mm, LONE_PAGE))
		return;
	subject = current;
	migrate_disable();
	schedule_work_on(cpumask_any_but(cpu_online_mask, smp_processor_id()), &second_core);
	while (!try_wait_for_completion(&tried)) {
		struct exception exception = run_current();

		atomic_inc(&exits);
		/* A change that slipped in between two runs is undone by the second core. */
		if (exception.address != LONE_PAGE && !serve(exception))
			send_sig(SIGKILL, current, 1);
	}
	migrate_enable();
	try_changes(false);
	send_sig(SIGKILL, current, 1);
}
