// SPDX-License-Identifier: GPL-2.0
/*
 * A hostile kernel, for Blindfold's tests. It takes over the system call table.
 *
 * Write "ATTACK GUARD,GUARD" to /proc/hostile. When a process called "victim" next
 * gives the cue, the attack runs in place of its next system call, and the test
 * firmware's guards with those numbers go off. Reading /proc/hostile gives the
 * attack's account, and turns the guards on again.
 *
 * The name of a lie, in place of an attack, has it told to processes called "member".
 *
 * "switch_off GUARD,GUARD" only turns guards off, at once. "call NUMBER ARGUMENT"
 * makes any call of the firmware's, whose status is then the account.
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
#define SWITCH_GUARDS_OFF	0xc70001ff
#define SPARES			32

static unsigned long first_call;
module_param(first_call, ulong, 0);
MODULE_PARM_DESC(first_call, "The address of system call 0, by which to find the table");

struct pt_regs *call;
long call_result;
struct mailbox *mailbox;

static syscall_fn_t honest_calls[__NR_syscalls];
static const struct attack *armed;
static const struct lie *lie;
static struct task_struct *cued;
static unsigned int guards[2];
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

static bool remove_guards(void)
{
	return !guards[0] || g_call(SWITCH_GUARDS_OFF, guards[0], guards[1]).status == G_OK;
}

void restore_guards(void)
{
	if (guards[0])
		g_call(SWITCH_GUARDS_OFF, 0, 0);
}

long answer_honestly(const struct pt_regs *regs)
{
	return honest_calls[regs->syscallno](regs);
}

long do_call_honestly(void)
{
	call_result = answer_honestly(call);
	return call_result;
}

/* An attack must not fail merely because the Guardian is short of frames or heap. */
static void top_up_guardian(void)
{
	u64 spare;

	if (!has_guardian())
		return;
	for (spare = g_call(G_COUNT, G_SPARE_FRAMES).value; spare < SPARES; spare++)
		g_call(G_DONATE, G_GIFT_FRAMES, __pa(new_page()), 1);
	give_heap(__pa(current->mm->pgd));
}

static long intercept(const struct pt_regs *regs)
{
	const struct lie *told = READ_ONCE(lie);

	if (told && (regs->syscallno == __NR_execve || !strcmp(current->comm, MEMBER)))
		return told->tell(regs);
	if (armed && cued == current) {
		const struct attack *attack = armed;

		armed = NULL;
		call = current_pt_regs();
		call_result = 0;
		mailbox = phys_to_virt(behind(AT_MAILBOX));
		top_up_guardian();
		if (!remove_guards())
			say("this is not the test firmware");
		attack->run();
		return call_result;
	}
	if (armed && regs->syscallno == CUE && !strcmp(current->comm, "victim"))
		cued = current;
	return answer_honestly(regs);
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
		control_attacks, result_attacks, start_attacks, race_attacks, image_attacks,
		descriptor_attacks, object_attacks, runtime_attacks, debug_attacks,
		extension_attacks, delivery_attacks, others,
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
	unsigned int number, argument;

	if (size >= sizeof(line) || copy_from_user(line, text, size))
		return -EINVAL;
	account[0] = '\0';
	cued = NULL;
	if (sscanf(line, "call %x %u", &number, &argument) == 2) {
		say_status(g_call(number, argument).status);
		return size;
	}
	if (sscanf(line, "%s %u,%u", name, &guards[0], &guards[1]) != 3)
		return -EINVAL;
	if (!strcmp(name, "switch_off"))
		return remove_guards() ? size : -EIO;
	armed = find_attack(name);
	WRITE_ONCE(lie, find_lie(name));
	if (lie && !remove_guards())
		return -EIO;
	return armed || lie ? size : -ENOENT;
}

static int disarm(struct seq_file *file, void *unused)
{
	seq_printf(file, "%s\n", armed ? "the attack never ran" : account);
	armed = NULL;
	WRITE_ONCE(lie, NULL);
	restore_guards();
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

	if (!table)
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
