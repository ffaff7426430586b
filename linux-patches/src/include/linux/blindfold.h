/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks through which Linux works with the Blindfold Guardian.
 *
 * Low-level headers include this one, so it includes almost nothing, and what
 * needs a structure's layout is a macro.
 */
#ifndef _LINUX_BLINDFOLD_H
#define _LINUX_BLINDFOLD_H

#include <linux/types.h>

struct iov_iter;
struct kiocb;
struct ksignal;
struct mm_struct;
struct page;
struct pt_regs;
struct seq_file;
struct task_struct;
struct vm_area_struct;
struct vm_fault;

#define PR_BLINDFOLD_START	0x42464c44
#define MAP_BLINDFOLD_IMAGE	0x800000

/* From the top of the first stack to the first mapping: the Guardian's reserve, and argv */
#define BLINDFOLD_STACK_GAP	(136UL << 20)

/* The exception class with which the Guardian says why a thread cannot go on */
#define ESR_ELx_EC_BLINDFOLD	0x16

/* Without CONFIG_BLINDFOLD these are false, and every hook compiles away. */
#ifdef CONFIG_BLINDFOLD
extern const u8 *blindfold_records;
#define blindfold_locked()	likely(blindfold_records)
#define blindfold_current()	unlikely(test_thread_flag(TIF_BLINDFOLD))
#define blindfold_mm(mm)	unlikely((mm)->context.flags & MMCF_BLINDFOLD)
#else
#define blindfold_locked()	false
#define blindfold_current()	false
#define blindfold_mm(mm)	false
#endif

/* boot.c */
#ifdef CONFIG_BLINDFOLD
void blindfold_reserve(void);
void blindfold_lockdown(void);
#else
static inline void blindfold_reserve(void) { }
static inline void blindfold_lockdown(void) { }
#endif

/* entries.c */
u64 blindfold_xchg_entry(u64 *entry, u64 new);
u64 blindfold_cmpxchg_entry(u64 *entry, u64 expected, u64 new);

#define blindfold_xchg(entry, new)					\
	(blindfold_locked() ? blindfold_xchg_entry(entry, new) : arch_xchg_relaxed(entry, new))

#define blindfold_cmpxchg(entry, old, new)				\
	(blindfold_locked() ? blindfold_cmpxchg_entry(entry, old, new)	\
			    : cmpxchg_relaxed(entry, old, new))

#define blindfold_store(entry, new)					\
do {									\
	if (blindfold_locked())						\
		blindfold_xchg_entry(entry, new);			\
	else								\
		WRITE_ONCE(*(entry), new);				\
} while (0)

/* frames.c */
void blindfold_switch_mm(struct mm_struct *mm);
void blindfold_unload_root(void);
void blindfold_free_root(struct mm_struct *mm);
void blindfold_free_pages(struct page *page, unsigned long count);
bool blindfold_copy_page(struct page *to, struct page *from, bool mapped);

/* wake.S */
void blindfold_start_core(void);
void blindfold_resume_core(void);

/* process.c */
long blindfold_start(loff_t header, size_t length, unsigned long base, unsigned long stack);
int blindfold_dup_mmap(struct mm_struct *parent, struct mm_struct *child);
int blindfold_copy_thread(struct task_struct *child);
void blindfold_exit_thread(void);
void blindfold_forget_thread(void);
void blindfold_exit_mmap(struct mm_struct *mm);

/* layout.c */
unsigned long blindfold_stack_reserve(struct mm_struct *mm);
bool blindfold_is_private(struct vm_area_struct *vma, unsigned long address);
bool blindfold_is_private_address(unsigned long address);
long blindfold_attached(unsigned long address);

#define blindfold_mmap_limit(mm)	(blindfold_mm(mm) ? blindfold_stack_reserve(mm) : ~0UL)

/* failed.c */
void blindfold_call_failed(struct pt_regs *regs);

/* image.c */
long blindfold_mmap_image(unsigned long address, unsigned long length, unsigned long prot,
			  unsigned long flags, unsigned long offset);
void blindfold_fault(struct vm_fault *vmf);

/* resume.c */
void blindfold_resume(struct pt_regs *regs);
void blindfold_exception(struct pt_regs *regs, unsigned long esr, unsigned long far);
void blindfold_signal(struct ksignal *ksig, struct pt_regs *regs);
long blindfold_sigreturn(struct pt_regs *regs);

/* uaccess.c */
struct blindfold_word {
	u64 value;
	int error;
};

struct blindfold_word blindfold_get_user(const void __user *from, size_t size);
int blindfold_put_user(u64 value, void __user *to, size_t size);
unsigned long blindfold_copy_from_user(void *to, const void __user *from, unsigned long size);
unsigned long blindfold_copy_to_user(void __user *to, const void *from, unsigned long size);
unsigned long blindfold_clear_user(void __user *to, unsigned long size);
long blindfold_strncpy_from_user(char *to, const char __user *from, long count);
long blindfold_strnlen_user(const char __user *from, long count);
int blindfold_check_zeroed_user(const void __user *from, size_t size);
int blindfold_futex_op(int *old, u32 __user *word);
int blindfold_futex_cmpxchg(u32 *old, u32 __user *word, u32 expected, u32 new);
int blindfold_futex_fault(void);

/* bounce.c */
ssize_t blindfold_read_direct(struct kiocb *iocb, struct iov_iter *to);
ssize_t blindfold_copy_to_pages(struct iov_iter *from, struct page **pages, size_t size,
				size_t offset);

/* swap.c */
int blindfold_seal(struct page *page);
void blindfold_unseal(struct page *page, unsigned long swap_entry);
void blindfold_free_slot(int type, pgoff_t offset);

#endif /* _LINUX_BLINDFOLD_H */
