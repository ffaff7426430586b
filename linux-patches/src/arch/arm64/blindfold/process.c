// SPDX-License-Identifier: GPL-2.0
/* The life of a sensitive process and of its threads. */
#include "internal.h"

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/mman.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/userfaultfd_k.h>

/* Above the largest header that the format allows */
#define MAX_HEADER	(SZ_32M + SZ_64K)
#define SPARE_FRAMES	32
/* The time page and the time namespace's page lie before the vDSO. */
#define VVAR_SIZE	(2 * PAGE_SIZE)

static struct blindfold_space *new_space(struct mm_struct *mm, unsigned long stack,
					 unsigned long stack_end)
{
	struct blindfold_space *space = kzalloc(sizeof(*space), GFP_KERNEL_ACCOUNT);

	if (space) {
		mutex_init(&space->turn);
		space->mm = mm;
		space->stack = stack;
		space->stack_end = stack_end;
		mm->context.blindfold = space;
		blindfold_track_ledger(space);
	}
	return space;
}

static void *read_header(loff_t offset, size_t length)
{
	struct file *file = get_mm_exe_file(current->mm);
	void *header = length <= MAX_HEADER ? kvzalloc(length, GFP_KERNEL_ACCOUNT) : NULL;

	/* A short read leaves zeros, which the Guardian rejects with its reason. */
	if (file && header)
		kernel_read(file, header, length, &offset);
	if (file)
		fput(file);
	return header;
}

/*
 * The Guardian hides the frames that it finds in private memory. Anyone can write a stub, so make
 * sure that it finds none that the page cache or another process is using.
 */
static int prepare_memory(struct mm_struct *mm, struct g_create *create)
{
	struct vm_area_struct *vma, *stack;
	int error = -EINVAL;

	mmap_write_lock(mm);
	stack = vma_lookup(mm, create->stack);
	if (!stack || !vma_is_anonymous(stack))
		goto out;
	for (vma = find_vma(mm, 0); vma; vma = find_vma(mm, vma->vm_end))
		if ((vma->vm_flags & VM_MAYSHARE) || userfaultfd_armed(vma) ||
		    (vma->vm_file && !path_equal(&vma->vm_file->f_path, &mm->exe_file->f_path)))
			goto out;
	error = -ENOMEM;
	if (!new_space(mm, create->stack & PAGE_MASK, stack->vm_end))
		goto out;

	for (vma = find_vma(mm, 0); vma; vma = find_vma(mm, vma->vm_end)) {
		unsigned long end = vma == stack ? create->stack & PAGE_MASK : vma->vm_end;

		vma->vm_flags &= ~VM_MERGEABLE;
		if (end > vma->vm_start)
			zap_page_range(vma, vma->vm_start, end - vma->vm_start);
	}
	create->stack_end = stack->vm_end;
	mm->context.flags |= MMCF_BLINDFOLD;
	error = 0;
out:
	mmap_write_unlock(mm);
	return error;
}

static void load_cloak(void *mm)
{
	if (current->active_mm == mm)
		blindfold_switch_mm(mm);
}

long blindfold_start(loff_t offset, size_t length, unsigned long base, unsigned long stack)
{
	struct mm_struct *mm = current->mm;
	struct g_create create = {
		.root = root_of(mm),
		.header_length = length,
		.base = base,
		.stack = stack,
		.time_page = (unsigned long)mm->context.vdso - VVAR_SIZE,
		.blocked = current->blocked.sig[0],
	};
	struct g_result thread;
	void *header;
	int error, i;

	if (blindfold_mm(mm) || !current_is_single_threaded())
		return -EINVAL;
	header = read_header(offset, length) ?: ZERO_SIZE_PTR;
	if (ZERO_OR_NULL_PTR(header))
		create.header_length = 0;
	create.header = (u64)header;
	for (i = 0; i < _NSIG; i++)
		if (current->sighand->action[i].sa.sa_handler == SIG_IGN)
			create.ignored |= BIT(i);

	error = prepare_memory(mm, &create);
	if (error)
		goto out;
	mm->context.blindfold->owner = current->signal;
	on_each_cpu(load_cloak, mm, true);
	do {
		thread = guardian(G_PROC_CREATE, (u64)&create, 0, 0, 0, 0);
	} while (thread.status != G_OK && !blindfold_supply(thread));

	if (thread.status == G_OK) {
		current->thread.blindfold.handle = thread.value;
		mm->context.blindfold->family = thread.value;
		set_thread_flag(TIF_BLINDFOLD);
		blindfold_ask_for_previews(current);
		current_pt_regs()->pc = G_TRAMPOLINE;
		if (blindfold_share_image(mm->context.blindfold, thread.address, base))
			send_sig(SIGKILL, current, 1);
	} else {
		/* The stub's memory is gone, so there is nothing to return to. */
		if (!g_is_stop(thread.status))
			pr_warn_ratelimited("%s cannot start (%#llx)\n", current->comm,
					    thread.status);
		send_sig(SIGKILL, current, 1);
	}
out:
	kvfree(header);
	return error;
}

/* Makes a thread in @space, and if that is not the caller's, makes its process first. */
static int fork_thread(struct blindfold_space *space, u64 *handle)
{
	u64 root = space->mm == current->mm ? 0 : root_of(space->mm);
	struct g_result child;
	int error;

	do {
		child = blindfold_insist(G_FORK, current->thread.blindfold.handle, root, 0, 0);
		if (child.status == G_OK) {
			*handle = child.value;
			return 0;
		}
		error = child.status == G_NEED_HEAP ? blindfold_donate_heap(space, child.address) :
						      blindfold_supply(child);
	} while (!error);
	return -ENOMEM;
}

/* Called with the parent's memory locked, so that its tables and its ledger are copied as one. */
int blindfold_dup_mmap(struct mm_struct *parent, struct mm_struct *child)
{
	struct blindfold_space *from = parent->context.blindfold;
	struct blindfold_space *space = new_space(child, from->stack, from->stack_end);

	if (!space)
		return -ENOMEM;
	space->image = from->image ? get_file(from->image) : NULL;
	space->first_page = from->first_page;
	space->family = from->family;
	return fork_thread(space, &space->first_thread);
}

int blindfold_copy_thread(struct task_struct *child)
{
	struct blindfold_space *space = child->mm->context.blindfold;

	if (child->mm != current->mm) {
		child->thread.blindfold.handle = space->first_thread;
		space->owner = child->signal;
	} else if (fork_thread(space, &child->thread.blindfold.handle)) {
		return -ENOMEM;
	} else if (child->signal != space->owner) {
		atomic_inc(&space->guests);
	}
	task_pt_regs(child)->regs[7] = 0;
	blindfold_ask_for_previews(child);
	return 0;
}

/* Gets the grants for releasing robust futexes and for clearing the thread id. */
void blindfold_exit_thread(void)
{
	struct blindfold_space *space = current->mm->context.blindfold;
	enum g_exit how = G_EXIT_THREAD;
	struct g_result result;

	if (current->signal == space->owner && !atomic_read(&space->guests) &&
	    ((current->signal->flags & SIGNAL_GROUP_EXIT) || current->signal->group_exec_task))
		how = G_EXIT_PROCESS;
	blindfold_drop_preview();
	do {
		result = guardian(G_THREAD_EXIT, current->thread.blindfold.handle, how, 0, 0, 0);
	} while (g_is_need(result.status) && !blindfold_supply(result));
}

void blindfold_forget_thread(void)
{
	struct blindfold_space *space = current->mm->context.blindfold;

	clear_thread_flag(TIF_BLINDFOLD);
	guardian(G_THREAD_EXIT, current->thread.blindfold.handle, G_EXIT_FORGET, 0, 0, 0);
	if (current->signal != space->owner)
		atomic_dec(&space->guests);
}

void blindfold_exit_mmap(struct mm_struct *mm)
{
	struct blindfold_space *space = mm->context.blindfold;

	if (!space) {
		blindfold_free_root(mm);
		return;
	}
	/* The Guardian has an arena for the root, even if the process never started. */
	if (space->heap_order)
		guardian(G_FREE_VMA, root_of(mm), 0, 0, 0, 0);
	mm->context.blindfold = NULL;
	blindfold_untrack_ledger(space);
	if (space->image)
		fput(space->image);
	kfree(space);
	blindfold_take_back_heap();
	blindfold_take_back_spares(SPARE_FRAMES);
}
