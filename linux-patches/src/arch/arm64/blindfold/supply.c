// SPDX-License-Identifier: GPL-2.0
/* The Guardian cannot sleep or allocate. It says what it lacks, and this file provides it. */
#include "internal.h"

#include <linux/delay.h>

static int fault_in(unsigned long address, unsigned int flags)
{
	struct mm_struct *mm = current->mm;
	struct vm_area_struct *vma;
	bool unlocked = false;
	int error;

	/* This also grows the stack. */
	vma = lock_mm_and_find_vma(mm, address, NULL);
	if (!vma)
		return -EFAULT;
	/* The processor can read what it can write or execute, but fixup_user_fault() would not. */
	if (!flags && vma_is_accessible(vma) && !(vma->vm_flags & VM_READ))
		error = vm_fault_to_errno(handle_mm_fault(vma, address, 0, NULL), 0);
	else
		error = fixup_user_fault(mm, address, flags, &unlocked);
	mmap_read_unlock(mm);
	/* The runtime must not take a want of memory for a bad address. */
	if (error == -ENOMEM && blindfold_in_runtime(current_pt_regs()))
		return error;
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

static const char *reason_for(u64 status)
{
	switch (status) {
	case G_NO_ENTROPY:
		return "the firmware has no random seed";
	case G_BAD_IMAGE:
		return "its header is malformed";
	case G_UNKNOWN_FORMAT:
		return "its format is newer than this Guardian";
	case G_BAD_SIGNATURE:
		return "its signature does not match its manifest";
	case G_WRONG_DEVICE:
		return "it was not adapted for this device's key";
	case G_ALTERED_IMAGE:
		return "a page of its image was changed";
	case G_WRONG_PAGE:
		return "one of its pages was changed or replaced";
	case G_BAD_RESULT:
		return "a system call gave an impossible result";
	case G_ENDED:
		return "its process has ended";
	case G_UNLISTED_SIGNER:
		return "its signer is not on this firmware's list";
	case G_RETIRED:
		return "its version has been retired";
	case G_BAD_STORE:
		return "the counters' flash is damaged";
	case G_STEPPED:
		return "it was interrupted more often than it allows";
	default:
		return "unknown reason";
	}
}

static void stop(u64 status)
{
	/* Another thread is ending the process, perhaps for an exec that must go on. */
	if (fatal_signal_pending(current) || (current->flags & PF_EXITING))
		return;
	pr_warn_ratelimited("%s[%d] stopped: %s\n", current->comm, task_pid_nr(current),
			    reason_for(status));
	send_sig(SIGKILL, current, 1);
}

static int provide(struct g_result result)
{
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
		return blindfold_donate_frames(result.address);
	case G_NEED_HEAP:
		return blindfold_donate_heap(current->mm->context.blindfold, result.address);
	case G_NEED_OBJECT_HEAP:
		return blindfold_donate_object_heap(blindfold_current_family());
	case G_NEED_NODE:
		return blindfold_restore_node(current->mm->context.blindfold, result.address);
	case G_AGAIN:
		return 0;
	case G_FIRST_USE:
		return log_first_use(result.address);
	default:
		return wait_turn(current->mm->context.blindfold);
	}
}

/* Returns 0 if the call is worth making again, and otherwise its error. */
int blindfold_supply(struct g_result result)
{
	int error;

	if (g_is_stop(result.status))
		stop(result.status);
	if (!g_is_need(result.status))
		return -EFAULT;
	if (!fatal_signal_pending(current)) {
		error = provide(result);
		if (!error || !fatal_signal_pending(current))
			return error;
	}
	return blindfold_supply_dying(provide, result);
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
