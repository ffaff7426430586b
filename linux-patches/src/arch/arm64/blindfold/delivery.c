// SPDX-License-Identifier: GPL-2.0
/*
 * A call's last small output waits in the thread's preview buffer, and travels with its resume. Two
 * registers, which are zero at each entry, say where it goes. Any other access sends it first.
 */
#include "debug.h"

#include <linux/uaccess.h>

/* Nobody can expect the outputs of these before they return, and any fault there means EFAULT. */
static bool may_wait(struct pt_regs *regs)
{
	switch (regs->syscallno) {
	case __NR_read:
	case __NR_pread64:
	case __NR_recvfrom:
	case __NR_fstat:
	case __NR_newfstatat:
	case __NR_statx:
	case __NR_sendfile:
	case __NR_getsockname:
	case __NR_getpeername:
	case __NR_getsockopt:
		/* The trapped return carries nothing, and a debugger looks before the resume. */
		return !static_branch_unlikely(&blindfold_trapped_return) &&
		       !trace_of(current)->is_development;
	default:
		return false;
	}
}

/* Whether it lies in one open page. A bad buffer must fail while its data can still be left. */
bool blindfold_is_writable(u64 address, unsigned long size)
{
	const u64 *table = (u64 *)current->mm->pgd;
	unsigned long flags;
	u64 entry;
	int level;

	if (offset_in_page(address) + size > PAGE_SIZE)
		return false;
	/* This keeps the tables from being freed. */
	local_irq_save(flags);
#pragma GCC unroll 4
	for (level = 0; level < 4; level++) {
		entry = READ_ONCE(table[(address >> ARM64_HW_PGTABLE_LEVEL_SHIFT(level)) %
					PTRS_PER_PTE]);
		if ((entry & PTE_TYPE_MASK) != PTE_TYPE_PAGE)
			break;
		table = __va(entry & GENMASK(G_ADDRESS_BITS - 1, PAGE_SHIFT));
	}
	local_irq_restore(flags);
	return level == 4 && (entry & (PTE_AF | PTE_RDONLY)) == PTE_AF;
}

/* Returns whether the output now waits. With no @from, it is zeros. */
bool blindfold_keep_output(const void __user *to, const void *from, unsigned long size)
{
	struct pt_regs *regs = current_pt_regs();

	if (!may_wait(regs) || !blindfold_is_writable((u64)to, size))
		return false;
	if (from)
		memcpy(preview_of(current), from, size);
	else
		memset(preview_of(current), 0, size);
	regs->regs[OUTPUT_ADDRESS] = (u64)to;
	regs->regs[OUTPUT_LENGTH] = size;
	return true;
}

/* If this fails, the output still waits, so that the call cannot succeed without it. */
int blindfold_send_output(struct pt_regs *regs)
{
	if (blindfold_write_now((void __user *)regs->regs[OUTPUT_ADDRESS], preview_of(current),
				output_length(regs)))
		return -EFAULT;
	regs->regs[OUTPUT_LENGTH] = 0;
	return 0;
}

/* For a call that ends in some other way than by a resume */
void blindfold_settle_output(struct pt_regs *regs)
{
	if (output_length(regs) && blindfold_send_output(regs))
		regs->regs[0] = -EFAULT;
	regs->regs[OUTPUT_LENGTH] = 0;
}

/* The page has closed in between. The Guardian gives back the result, and what is left to write. */
void blindfold_redeliver(struct pt_regs *regs)
{
	if (blindfold_write_now((void __user *)regs->regs[1], (void *)regs->regs[2], regs->regs[3]))
		regs->regs[0] = -EFAULT;
}
