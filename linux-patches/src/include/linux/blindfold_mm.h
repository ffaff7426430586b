/* SPDX-License-Identifier: GPL-2.0 */
/* Hooks that need more of Linux than blindfold.h may include. No header includes this one. */
#ifndef _LINUX_BLINDFOLD_MM_H
#define _LINUX_BLINDFOLD_MM_H

#include <linux/blindfold.h>
#include <linux/mm.h>
#include <linux/uio.h>
#include <linux/version.h>

#define PR_BLINDFOLD_RELEASE	0x42464c46
#define MAP_BLINDFOLD_OBJECT	0x400000

struct epoll_event;

/* entries.c */
void blindfold_begin_batch(struct vm_area_struct *vma, pte_t *entry, pte_t *other);
void blindfold_end_batch(void);

/*
 * The Guardian breaks and flushes an entry as it gives that another page. Notifiers and Linux's
 * checks for debugging do not learn of that.
 */
#define blindfold_breaks_entries(mm) \
	(blindfold_locked() && !IS_ENABLED(CONFIG_DEBUG_VM) && !mm_has_notifiers(mm))

/* frames.c */
#define BLINDFOLD_FREES	32

struct blindfold_frees {
	unsigned int count;
	u64 frames[BLINDFOLD_FREES];
};

void blindfold_free_soon(struct blindfold_frees *frees, struct page *page);
void blindfold_free_now(struct blindfold_frees *frees);

/* epoll.c. A registration has the family of the process that made it: 0 for an ordinary one. */
u64 blindfold_current_family(void);
void blindfold_forget_event(u64 family, u64 token);
int blindfold_put_event(u64 family, __poll_t events, u64 token, struct epoll_event __user *to);
int blindfold_end_events(void);

#define blindfold_family()	(blindfold_current() ? blindfold_current_family() : 0)

/* objects.c */
extern const struct file_operations blindfold_object_operations;
extern const struct vm_operations_struct *const blindfold_shmem_operations;
long blindfold_mmap_object(unsigned long address, unsigned long length, unsigned long prot,
			   unsigned long flags, u64 name, unsigned long offset);
long blindfold_release_object(u64 name);
long blindfold_punch(struct vm_area_struct *vma, unsigned long start, unsigned long end);
bool blindfold_find_object(unsigned long address, u64 *id, unsigned long *page);

static inline bool blindfold_is_object(const struct vm_area_struct *vma)
{
	return blindfold_locked() && vma->vm_file &&
	       vma->vm_file->f_op == &blindfold_object_operations;
}

/* process.c */
#define PR_BLINDFOLD_EXEC	0x42464c45
long blindfold_exec(u64 word);

/* Whether the exec in progress is that one, of the file that the process is running */
#define blindfold_is_joining()	(blindfold_current() && blindfold_in_prctl())
bool blindfold_in_prctl(void);

/* runtime.c */
bool blindfold_hold_signals(struct pt_regs *regs);
unsigned long blindfold_held_work(struct pt_regs *regs);

/*
 * Without the swap cache, 5.15 lets two threads read one slot into two frames at once. Only one
 * can be unsealed, and the other might be the one that is mapped.
 */
#define blindfold_needs_swap_cache(mm)	(LINUX_VERSION_MAJOR < 6 && blindfold_mm(mm))

/* Linux 6.12 maps all of a large folio that comes back from swap. */
static inline void blindfold_unseal_all(struct page *head, unsigned long first_entry)
{
	unsigned long i;

	for (i = 0; i < compound_nr(head); i++)
		blindfold_unseal(head + i, first_entry + i);
}

/*
 * Stands in for pinning up to @count pages of the first segment of @from, which begins @offset
 * into its page. Returns the number of pages, and leaves @from where it is.
 */
static inline int blindfold_copy_segment(const struct iov_iter *from, size_t size, size_t offset,
					 int count, struct page **pages)
{
	struct iov_iter segment = *from;
	ssize_t copied;

	/* Steps over empty segments. */
	iov_iter_advance(&segment, 0);
	size = min3(size, iov_iter_single_seg_count(&segment), count * PAGE_SIZE - offset);
	copied = blindfold_copy_to_pages(&segment, pages, size, offset);
	return copied > 0 ? DIV_ROUND_UP(offset + copied, PAGE_SIZE) : copied;
}

#endif /* _LINUX_BLINDFOLD_MM_H */
