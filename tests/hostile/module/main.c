// SPDX-License-Identifier: GPL-2.0
/*
 * A hostile kernel, for Blindfold's tests. It takes over the system call table.
 *
 * Write "ATTACK GUARD" to /proc/hostile. When a process called "victim" next
 * gives the cue, the attack runs in place of its next system call, and the test
 * firmware's guard of that number goes off. Reading /proc/hostile gives the
 * attack's account, and turns the guard on again. "switch_off GUARD" only turns
 * the guard off, at once.
 */
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>
#include <linux/seq_file.h>
#include <linux/vmalloc.h>

#include <asm/syscall.h>

#include "hostile.h"

/* Only the test firmware has this call. */
#define SWITCH_GUARD_OFF	0xc70001ff
#define SPARES			32

static unsigned long first_call;
module_param(first_call, ulong, 0);
MODULE_PARM_DESC(first_call, "The address of system call 0, by which to find the table");

struct pt_regs *call;
long call_result;
struct mailbox *mailbox;

static syscall_fn_t honest_calls[__NR_syscalls];
static const struct attack *armed;
static struct task_struct *cued;
static unsigned int guard;
static char account[256];

void say(const char *format, ...)
{
	size_t length = strlen(account);
	va_list arguments;

	if (length)
		length += scnprintf(account + length, sizeof(account) - length, " ");
	va_start(arguments, format);
	vsnprintf(account + length, sizeof(account) - length, format, arguments);
	va_end(arguments);
}

void restore_guard(void)
{
	if (guard)
		g_call(SWITCH_GUARD_OFF, 0);
}

long do_call_honestly(void)
{
	call_result = honest_calls[call->syscallno](call);
	return call_result;
}

/* An attack must not fail merely because the Guardian is short of frames. */
static void top_up_guardian(void)
{
	u64 spare = has_guardian() ? g_call(G_COUNT, G_SPARE_FRAMES).value : SPARES;

	for (; spare < SPARES; spare++)
		g_call(G_DONATE, G_GIFT_FRAMES, __pa(new_page()), 1);
}

static long intercept(const struct pt_regs *regs)
{
	if (armed && cued == current) {
		const struct attack *attack = armed;

		armed = NULL;
		call = current_pt_regs();
		call_result = 0;
		mailbox = phys_to_virt(behind(AT_MAILBOX));
		top_up_guardian();
		if (guard && g_call(SWITCH_GUARD_OFF, guard).status != G_OK)
			say("this is not the test firmware");
		attack->run();
		return call_result;
	}
	if (armed && regs->syscallno == CUE && !strcmp(current->comm, "victim"))
		cued = current;
	return honest_calls[regs->syscallno](regs);
}

/* For the cases in which the victim itself starts a forged image */
static void only_watch(void)
{
	do_call_honestly();
}

static const struct attack *find_attack(const char *name)
{
	static const struct attack others[] = { ATTACK(only_watch), {} };
	static const struct attack * const lists[] = {
		register_attacks, table_attacks, memory_attacks, capability_attacks,
		control_attacks, result_attacks, start_attacks, race_attacks, image_attacks, others,
	};
	const struct attack *attack;
	int i;

	for (i = 0; i < ARRAY_SIZE(lists); i++)
		for (attack = lists[i]; attack->name; attack++)
			if (!strcmp(attack->name, name))
				return attack;
	return NULL;
}

static ssize_t arm(struct file *file, const char __user *text, size_t size, loff_t *offset)
{
	char line[64] = {}, name[sizeof(line)];

	if (size >= sizeof(line) || copy_from_user(line, text, size) ||
	    sscanf(line, "%s %u", name, &guard) != 2)
		return -EINVAL;
	account[0] = '\0';
	cued = NULL;
	if (!strcmp(name, "switch_off"))
		return guard && g_call(SWITCH_GUARD_OFF, guard).status != G_OK ? -EIO : size;
	armed = find_attack(name);
	return armed ? size : -ENOENT;
}

static int disarm(struct seq_file *file, void *unused)
{
	seq_printf(file, "%s\n", armed ? "the attack never ran" : account);
	armed = NULL;
	restore_guard();
	return 0;
}

static int hostile_open(struct inode *inode, struct file *file)
{
	return single_open(file, disarm, NULL);
}

static const struct proc_ops hostile_ops = {
	.proc_open = hostile_open,
	.proc_read = seq_read,
	.proc_write = arm,
	.proc_release = single_release,
};

/* The table is read-only, and lies after the code. */
static syscall_fn_t *map_call_table(void)
{
	unsigned long *at = (unsigned long *)ALIGN(first_call, sizeof(*at)), word;
	struct page *pages[2];
	void *alias;

	for (; !get_kernel_nofault(word, at); at++) {
		if (word != first_call)
			continue;
		pages[0] = phys_to_page(__pa_symbol(at));
		pages[1] = nth_page(pages[0], 1);
		alias = vmap(pages, ARRAY_SIZE(pages), VM_MAP, PAGE_KERNEL);
		return alias ? alias + offset_in_page(at) : NULL;
	}
	return NULL;
}

static int __init hostile_init(void)
{
	syscall_fn_t *table = map_call_table();
	int i;

	if (!table || find_interrupt_controller())
		return -ENODEV;
	if (!proc_create("hostile", 0600, NULL, &hostile_ops))
		return -ENOMEM;
	memcpy(honest_calls, table, sizeof(honest_calls));
	/* Another core may make a call as soon as its entry changes. */
	smp_wmb();
	for (i = 0; i < __NR_syscalls; i++)
		WRITE_ONCE(table[i], intercept);
	return 0;
}
module_init(hostile_init);

MODULE_DESCRIPTION("Attacks Blindfold's guards, for its tests");
MODULE_LICENSE("GPL");
