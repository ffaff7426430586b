// SPDX-License-Identifier: GPL-2.0
/* The Guardian cannot sleep or allocate. It says what it lacks, and this file provides it. */
#include "internal.h"

#include <linux/delay.h>

#define FRAMES_AT_ONCE	8
#define HEAP_ORDER	6

static int donate(enum g_gift gift, gfp_t gfp, unsigned int order)
{
	struct page *page = alloc_pages(GFP_KERNEL | gfp | __GFP_NOWARN, order);

	if (!page)
		return -ENOMEM;
	if (WARN_ON_ONCE(guardian(G_DONATE, gift, page_to_phys(page), 1 << order, 0, 0).status)) {
		__free_pages(page, order);
		return -ENOMEM;
	}
	return 0;
}

/* Gives a block that holds @bytes with room to spare, and a larger one if that is easy. */
int blindfold_donate_heap(u64 bytes)
{
	unsigned int order = get_order(bytes + SZ_64K);

	if (order < HEAP_ORDER && !donate(G_GIFT_HEAP, __GFP_NORETRY, HEAP_ORDER))
		return 0;
	return donate(G_GIFT_HEAP, __GFP_RETRY_MAYFAIL, order);
}

/* Succeeds if it could give any. */
static int donate_frames(u64 wanted)
{
	u64 given = 0;

	while (given < max_t(u64, wanted, FRAMES_AT_ONCE) && !donate(G_GIFT_FRAMES, 0, 0))
		given++;
	return given ? 0 : -ENOMEM;
}

/* With no spare frame, the Guardian first unloads the images that no process runs. */
bool blindfold_take_back_frame(void)
{
	struct g_result frame = guardian(G_RECLAIM, 0, 0, 0, 0, 0);

	if (frame.status == G_OK)
		__free_page(pfn_to_page(PHYS_PFN(frame.value)));
	return frame.status == G_OK;
}

void blindfold_take_back_spares(u64 keep)
{
	while (guardian(G_COUNT, G_SPARE_FRAMES, 0, 0, 0, 0).value > keep &&
	       blindfold_take_back_frame())
		;
}

static int fault_in(unsigned long address, unsigned int flags)
{
	struct mm_struct *mm = current->mm;
	bool unlocked = false;
	int error;

	/* This also grows the stack. */
	if (!lock_mm_and_find_vma(mm, address, NULL))
		return -EFAULT;
	error = fixup_user_fault(mm, address, flags, &unlocked);
	mmap_read_unlock(mm);
	return error ? -EFAULT : 0;
}

/* If a thousand threads all polled, the one that they wait for would hardly run. */
static int wait_turn(struct blindfold_space *space)
{
	if (mutex_lock_killable(&space->turn))
		return -EFAULT;
	usleep_range(50, 200);
	mutex_unlock(&space->turn);
	return 0;
}

/* `blindfold-adapt learned` reads these lines. The usual limit would drop most of one run's. */
static int log_first_use(u64 number)
{
	static DEFINE_RATELIMIT_STATE(limit, DEFAULT_RATELIMIT_INTERVAL, 2048);

	if (__ratelimit(&limit))
		pr_info("%s[%d] uses system call %llu\n", current->comm, task_pid_nr(current),
			number);
	return 0;
}

static void stop(u64 status)
{
	static const char * const reasons[] = {
		"the firmware has no random seed",
		"its header is malformed",
		"its format is newer than this Guardian",
		"its signature does not match its manifest",
		"it was not adapted for this device's key",
		"a page of its image was changed",
		"one of its pages was changed or replaced",
		"a system call gave an impossible result",
		"its process has ended",
		"its signer is not on this firmware's list",
		"its version has been retired",
		"the counters' flash is damaged",
		"it was interrupted more often than it allows",
	};
	u64 reason = status - G_NO_ENTROPY;

	/* Another thread is ending the process, perhaps for an exec that must go on. */
	if (fatal_signal_pending(current) || (current->flags & PF_EXITING))
		return;
	pr_warn_ratelimited("%s[%d] stopped: %s\n", current->comm, task_pid_nr(current),
			    reason < ARRAY_SIZE(reasons) ? reasons[reason] : "unknown reason");
	send_sig(SIGKILL, current, 1);
}

/* Returns 0 if the call is worth making again, and otherwise its error. */
int blindfold_supply(struct g_result result)
{
	if (g_is_stop(result.status))
		stop(result.status);
	if (!g_is_need(result.status) || fatal_signal_pending(current))
		return -EFAULT;

	cond_resched();
	switch (result.status) {
	case G_NEED_READ:
		return fault_in(result.address, 0);
	case G_NEED_WRITE:
		return fault_in(result.address, FAULT_FLAG_WRITE);
	case G_PREFETCH_READ:
	case G_PREFETCH_WRITE:
		return blindfold_prefetch(result.address, result.status == G_PREFETCH_WRITE);
	case G_RETRY:
		/* The Guardian keeps them out until this thread's change to their memory lands. */
		atomic_long_inc(&blindfold_retries);
		kick_all_cpus_sync();
		return 0;
	case G_NEED_FRAMES:
		return donate_frames(result.address);
	case G_NEED_HEAP:
		return blindfold_donate_heap(result.address);
	case G_NEED_NODE:
		return blindfold_restore_node(current->mm->context.blindfold, result.address);
	case G_FIRST_USE:
		return log_first_use(result.address);
	default:
		return wait_turn(current->mm->context.blindfold);
	}
}

/* Where the kernel cannot sleep, the access fails, and a caller that cares tries again. */
int blindfold_supply_atomic(struct g_result result)
{
	if (in_task()) {
		current->thread.blindfold.status = result.status;
		current->thread.blindfold.address = result.address;
	}
	return -EFAULT;
}
