// SPDX-License-Identifier: GPL-2.0
/*
 * Linux loaded only an adapted file's stub, and the trampolines loaded the program. They say how,
 * so that /proc describes the program. As with PR_SET_MM_MAP, a process can lie only about itself.
 */
#include "internal.h"

#include <linux/auxvec.h>

/* What the trampolines leave on the public stack. The auxiliary vector ends at AT_NULL. */
struct loaded {
	unsigned long start_code, end_code, start_data, end_data, start_stack;
	/* How many bytes of execve()'s strings still hold */
	unsigned long arguments, variables;
	unsigned long auxv[AT_VECTOR_SIZE - 2];
};

static void describe(struct mm_struct *mm, const struct loaded *loaded)
{
	size_t words = 0;

	spin_lock(&mm->arg_lock);
	mm->start_code = loaded->start_code;
	mm->end_code = loaded->end_code;
	mm->start_data = loaded->start_data;
	mm->end_data = loaded->end_data;
	mm->start_stack = loaded->start_stack;
	mm->arg_end = mm->arg_start + min(loaded->arguments, mm->arg_end - mm->arg_start);
	mm->env_end = mm->env_start + min(loaded->variables, mm->env_end - mm->env_start);
	spin_unlock(&mm->arg_lock);

	while (words < ARRAY_SIZE(loaded->auxv) && loaded->auxv[words] != AT_NULL)
		words += 2;
	memcpy_and_pad(mm->saved_auxv, sizeof(mm->saved_auxv), loaded->auxv,
		       words * sizeof(*loaded->auxv), AT_NULL);
#ifdef CONFIG_COMPAT_BRK
	/* The heap does not follow this data, so brk() must go by start_brk. */
	current->brk_randomized = 1;
#endif
}

/* The stub and Linux's vDSO are not the process's to read, so its maps must not list them. */
static void unmap_area(unsigned long address)
{
	struct vm_area_struct *vma;
	unsigned long start = 0, length = 0;

	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, address);
	if (vma) {
		start = vma->vm_start;
		length = vma->vm_end - start;
	}
	mmap_read_unlock(current->mm);
	if (length)
		vm_munmap(start, length);
}

/* Takes the description at @address, once. Returns what mmap() does for a length of zero. */
long blindfold_loaded(unsigned long address)
{
	struct mm_struct *mm = current->mm;
	struct loaded loaded = {};
	void *vdso = xchg(&mm->context.vdso, NULL);

	if (vdso && access_process_vm(current, address, &loaded, sizeof(loaded), 0)) {
		unmap_area(mm->start_code);
		unmap_area((unsigned long)vdso);
		describe(mm, &loaded);
	}
	return -EINVAL;
}
