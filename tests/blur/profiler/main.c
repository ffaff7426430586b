// SPDX-License-Identifier: GPL-2.0
/*
 * Records what a kernel can see of a sensitive thread, for Blindfold's tests.
 *
 * A thread that writes "faults", "steps" or "pins" to /proc/profiler is watched in that way until
 * its next system call. Reading the file gives the record: a letter and a number on each line.
 *
 *   x, r, w   a fault on this page: to execute, read or write it
 *   p         the Guardian asked for this page
 *   i         this many timer interrupts were taken
 *   s         the status of one of pins.c's calls
 *   !         the record is cut short
 */
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include <asm/insn.h>

#include "profiler.h"

#define MAX_EVENTS	SZ_1M
#define KIND_SHIFT	56
#define STEPS		2000
#define STEP_NS		1500
#define HEAP_ORDER	5

static DEFINE_MUTEX(in_use);
static u64 *events;
static size_t event_count;
/* The result of the thread's write, which only its first resume looks at */
static size_t written;

void record(char kind, unsigned long number)
{
	if (event_count < MAX_EVENTS - 1)
		events[event_count++] = (u64)kind << KIND_SHIFT | number;
	else if (event_count < MAX_EVENTS)
		events[event_count++] = (u64)'!' << KIND_SHIFT;
}

struct exception run_current(void)
{
	struct exception exception;

	run_thread((u32)G_PROC_RESUME, current->thread.blindfold.handle, written, &exception);
	return exception;
}

static bool donate(enum g_gift gift, unsigned int order)
{
	struct page *page = alloc_pages(GFP_KERNEL, order);

	return page && !guardian(G_DONATE, gift, page_to_phys(page), 1 << order, 0, 0).status;
}

/* Does what Linux would. Returns false for a system call, or whatever else is left to Linux. */
bool serve(struct exception exception)
{
	u64 status = exception.syndrome & ESR_ELx_ISS_MASK;

	cond_resched();
	if (exception.pc != G_TRAMPOLINE || fatal_signal_pending(current))
		return false;
	switch (ESR_ELx_EC(exception.syndrome)) {
	case ESR_ELx_EC_IABT_LOW:
	case ESR_ELx_EC_DABT_LOW:
		return grant(exception.address, exception.syndrome & ESR_ELx_WNR);
	case ESR_ELx_EC_BLINDFOLD:
		if (status == G_NEED_FRAMES)
			return donate(G_GIFT_FRAMES, 0);
		if (status == G_NEED_HEAP)
			return donate(G_GIFT_HEAP, HEAP_ORDER);
		if (status != G_PREFETCH_READ && status != G_PREFETCH_WRITE)
			return false;
		return grant(exception.address, status == G_PREFETCH_WRITE);
	default:
		return !exception.syndrome;
	}
}

static enum hrtimer_restart do_nothing(struct hrtimer *timer)
{
	return HRTIMER_NORESTART;
}

/* Lets the thread run for a moment at a time. */
static void step(void)
{
	struct exception exception;
	unsigned long steps = 0;
	struct hrtimer timer;

	hrtimer_init_on_stack(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	timer.function = do_nothing;
	do {
		local_irq_disable();
		hrtimer_start(&timer, STEP_NS, HRTIMER_MODE_REL_PINNED_HARD);
		exception = run_current();
		local_irq_enable();
		steps += !exception.syndrome;
	} while (serve(exception) && steps < STEPS);
	hrtimer_cancel(&timer);
	destroy_hrtimer_on_stack(&timer);
	record('i', steps);
}

static const char * const names[] = { "faults", "steps", "pins" };
static void (*const ways[])(void) = { follow_faults, step, try_from_second_core };

static ssize_t watch(struct file *file, const char __user *text, size_t size, loff_t *offset)
{
	char name[16] = {};
	int way;

	if (!blindfold_current() || size >= sizeof(name) || copy_from_user(name, text, size))
		return -EINVAL;
	way = sysfs_match_string(names, name);
	if (way < 0)
		return way;

	mutex_lock(&in_use);
	event_count = 0;
	written = size;
	mmap_read_lock(current->mm);
	ways[way]();
	mmap_read_unlock(current->mm);
	mutex_unlock(&in_use);
	/* The write has returned already. If the thread is in another call now, it makes that again. */
	current_pt_regs()->pc -= AARCH64_INSN_SIZE;
	return size;
}

static void *find_event(struct seq_file *file, loff_t *position)
{
	return *position < event_count ? &events[*position] : NULL;
}

static void *next_event(struct seq_file *file, void *event, loff_t *position)
{
	++*position;
	return find_event(file, position);
}

static void stop_reading(struct seq_file *file, void *event)
{
}

static int show_event(struct seq_file *file, void *at)
{
	u64 event = *(u64 *)at;

	seq_printf(file, "%c %llx\n", (char)(event >> KIND_SHIFT), event % BIT_ULL(KIND_SHIFT));
	return 0;
}

static const struct seq_operations event_ops = {
	.start = find_event,
	.next = next_event,
	.stop = stop_reading,
	.show = show_event,
};

static int profiler_open(struct inode *inode, struct file *file)
{
	return seq_open(file, &event_ops);
}

static const struct proc_ops profiler_ops = {
	.proc_open = profiler_open,
	.proc_read = seq_read,
	.proc_write = watch,
	.proc_release = seq_release,
};

static int __init profiler_init(void)
{
	events = vmalloc(array_size(MAX_EVENTS, sizeof(*events)));
	if (events && proc_create("profiler", 0600, NULL, &profiler_ops))
		return 0;
	vfree(events);
	return -ENOMEM;
}
module_init(profiler_init);

MODULE_DESCRIPTION("Records the page accesses of a sensitive thread, for Blindfold's tests");
MODULE_LICENSE("GPL");
