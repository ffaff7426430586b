/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _BLINDFOLD_INTERNAL_H
#define _BLINDFOLD_INTERNAL_H

#define pr_fmt(fmt) "blindfold: " fmt

#include <linux/blindfold_mm.h>
#include <linux/jump_label.h>
#include <linux/mm.h>
#include <linux/mutex.h>
#include <linux/ptrace.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>

#include <asm/insn.h>
#include <asm/unistd.h>

#include "compat.h"
#include "guardian.h"

static_assert(G_ADDRESS_BITS == VA_BITS);
static_assert(ESR_ELx_EC_BLINDFOLD == G_EC_GUARDIAN);
static_assert(G_MAP_IMAGE == MAP_BLINDFOLD_IMAGE);
static_assert(G_MAP_OBJECT == MAP_BLINDFOLD_OBJECT);
static_assert(G_PR_RELEASE == PR_BLINDFOLD_RELEASE);
static_assert(G_PR_START == PR_BLINDFOLD_START);
static_assert(G_STACK_RESERVE + _STK_LIM == BLINDFOLD_STACK_GAP);

/* What the kernel keeps for a sensitive address space */
struct blindfold_space {
	struct mm_struct *mm;
	/* The initial stack, which is public */
	unsigned long stack, stack_end;
	/* What its image is mapped from, if that is shared, and where page 0 lies in it */
	struct file *image;
	pgoff_t first_page;
	/* How far page 0 lies after the stub's code, wherever Linux loads the file */
	unsigned long base_offset;
	/* Whether it is a development image's, and if so the path of the program within that */
	bool is_development;
	const char *program;
	/* Names all that descend from one start, which share their epoll registrations */
	u64 family;
	/* The family's named objects */
	struct blindfold_objects *objects;
	/* The order of the last block of heap that the Guardian got for it, or 0 */
	unsigned int heap_order;
	/* After a fork, the thread that copy_thread() is about to make */
	u64 first_thread;
	/* The process, once it exists, and how many tasks of others share its memory */
	struct signal_struct *owner;
	atomic_t guests;
	/* Held by the one thread that is waiting to try a busy call again */
	struct mutex turn;
	/* The last page that could not be prefetched, and how often in a row that has been so */
	unsigned long missed_page;
	atomic_t misses;

	/* Evicted ledger nodes, each at the page offset of its number */
	struct list_head list;
	struct mutex nodes_lock;
	struct file *nodes;
};

DECLARE_STATIC_KEY_FALSE(blindfold_trapped_return);

static inline u64 root_of(struct mm_struct *mm)
{
	return ((u64)mm->pgd & ~PAGE_OFFSET) + PHYS_OFFSET;
}

/* The Guardian lets the kernel read its record of each frame. The answer may be stale at once. */
static inline enum g_frame_kind frame_kind(unsigned long pfn)
{
	return READ_ONCE(blindfold_records[pfn * G_RECORD_SIZE]);
}

/* Compares paths: on overlayfs, what is mapped is another file. */
static inline bool maps_own_file(struct vm_area_struct *vma)
{
	return path_equal(file_user_path(vma->vm_file), &vma->vm_mm->exe_file->f_path);
}

static __always_inline enum g_resume how_to_resume(struct pt_regs *regs)
{
	/* A restart takes it back by one instruction, which clears this bit. */
	if (likely(regs->pc & G_TRAMPOLINE & AARCH64_INSN_SIZE))
		return G_RETURN;
	return regs->regs[8] == __NR_restart_syscall ? G_CONTINUE : G_RESTART;
}

/* supply.c */
int blindfold_supply(struct g_result result);
int blindfold_supply_atomic(struct g_result result);

/* runtime.c. The Guardian sets the register to 1, and the kernel to this once it has told it. */
#define SIGNALS_HELD	2

static inline bool blindfold_in_runtime(struct pt_regs *regs)
{
	return regs->regs[G_RUNTIME_FLAG];
}

void blindfold_reset_grace(struct task_struct *task);
void blindfold_interrupt_call(struct pt_regs *regs);
void blindfold_kill(struct pt_regs *regs);
void blindfold_recover(struct pt_regs *regs);
int blindfold_supply_dying(int (*provide)(struct g_result), struct g_result result);

/* gifts.c */
int blindfold_donate_heap(struct blindfold_space *space, u64 bytes);
int blindfold_donate_object_heap(u64 family);
int blindfold_donate_frames(u64 wanted);
void blindfold_take_back_heap(void);
bool blindfold_take_back_frame(void);
void blindfold_take_back_spares(u64 keep);
void blindfold_take_back_surplus(void);

/* blur.c */
extern atomic_long_t blindfold_retries;
struct g_result blindfold_insist(enum g_call call, u64 a, u64 b, u64 c, u64 d);
int blindfold_prefetch(unsigned long address, bool write);

/* devices.c */
void blindfold_read_device_key(void);
void blindfold_choose_permit(struct file *file, void *header, size_t length);

/* image.c */
int blindfold_share_image(struct blindfold_space *space, u64 id, unsigned long base);
unsigned long blindfold_image_pages(void);

/* loaded.c */
long blindfold_loaded(unsigned long address);

/* objects.c */
struct blindfold_objects *blindfold_new_objects(void);
struct blindfold_objects *blindfold_get_objects(struct blindfold_objects *objects);
void blindfold_put_objects(struct blindfold_objects *objects);

/* preview.c. The buffer lies at the far end of the thread's kernel stack. */
static inline void *preview_of(struct task_struct *task)
{
	return end_of_stack(task) + 2;
}

void blindfold_ask_for_previews(struct task_struct *task);
unsigned long blindfold_read_preview(void *to, const void __user *from, unsigned long size);

/* From here on, the system call may find its inputs changed. */
static inline void blindfold_drop_preview(void)
{
	current_pt_regs()->regs[7] = 0;
}

/* delivery.c */
#define OUTPUT_ADDRESS	11
#define OUTPUT_LENGTH	12

/* A tracer can change the register. */
static __always_inline u64 output_length(struct pt_regs *regs)
{
	return min_t(u64, regs->regs[OUTPUT_LENGTH], G_PREVIEW_SIZE);
}

bool blindfold_is_writable(u64 address, unsigned long size);
bool blindfold_keep_output(const void __user *to, const void *from, unsigned long size);
int blindfold_send_output(struct pt_regs *regs);
void blindfold_settle_output(struct pt_regs *regs);
void blindfold_redeliver(struct pt_regs *regs);

/* uaccess.c */
struct g_result blindfold_write_some(void __user *to, const void *from, unsigned long size);
unsigned long blindfold_write_now(void __user *to, const void *from, unsigned long size);

/* ledger.c */
void blindfold_track_ledger(struct blindfold_space *space);
void blindfold_untrack_ledger(struct blindfold_space *space);
int blindfold_restore_node(struct blindfold_space *space, u64 number);

#endif /* _BLINDFOLD_INTERNAL_H */
