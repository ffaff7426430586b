// SPDX-License-Identifier: GPL-2.0
/* Takes over the system call table, and searches the bytes of every call that one control group makes. */
#include <linux/cgroup.h>
#include <linux/module.h>
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>
#include <linux/socket.h>
#include <linux/uio.h>
#include <linux/vmalloc.h>

#include <asm/syscall.h>

#include "searcher.h"

#define ARGUMENTS	6

static unsigned long first_call;
module_param(first_call, ulong, 0);
MODULE_PARM_DESC(first_call, "The address of system call 0, by which to find the table");

/* An ordinary process would give up all its memory so, and the control would then prove nothing. */
static bool greedy;
module_param(greedy, bool, 0);
MODULE_PARM_DESC(greedy, "Also take each argument for an address, and read as far as is allowed");

struct finding in_calls;

static syscall_fn_t honest_calls[__NR_syscalls];
static u64 watched_group;

static u64 own_group(void)
{
	u64 id;

	rcu_read_lock();
	id = cgroup_id(task_dfl_cgroup(current));
	rcu_read_unlock();
	return id;
}

void watch_own_group(void)
{
	WRITE_ONCE(watched_group, own_group());
}

static void search_vector(struct stream *stream, const struct iovec __user *vector, size_t count)
{
	struct iovec piece;

	for (; count-- && !copy_from_user(&piece, vector, sizeof(piece)); vector++)
		search_user(stream, piece.iov_base, piece.iov_len);
}

static void search_messages(struct stream *stream, const struct mmsghdr __user *at, size_t count)
{
	struct user_msghdr message;

	for (; count-- && !copy_from_user(&message, at, sizeof(message)); at++) {
		search_user(stream, message.msg_name, (unsigned int)message.msg_namelen);
		search_user(stream, message.msg_control, message.msg_controllen);
		search_vector(stream, message.msg_iov, message.msg_iovlen);
	}
}

static void search_strings(struct stream *stream, const char __user *const __user *list)
{
	const char __user *string;
	char byte;

	for (; !get_user(string, list) && string; list++)
		for (; !get_user(byte, string) && byte; string++)
			search_kernel(stream, &byte, 1);
}

/* The data that a call carries in, and all that lies behind a second pointer */
static void search_inputs(struct stream *stream, int number, const u64 *arguments)
{
	const void __user *second = u64_to_user_ptr(arguments[1]);

	switch (number) {
	case __NR_write:
	case __NR_pwrite64:
	case __NR_sendto:
		return (void)search_user(stream, second, arguments[2]);
	case __NR_writev:
	case __NR_pwritev:
	case __NR_pwritev2:
	case __NR_vmsplice:
		return search_vector(stream, second, arguments[2]);
	case __NR_sendmsg:
		return search_messages(stream, second, 1);
	case __NR_sendmmsg:
		return search_messages(stream, second, arguments[2]);
	case __NR_execve:
		search_strings(stream, second);
		return search_strings(stream, u64_to_user_ptr(arguments[2]));
	case __NR_execveat:
		search_strings(stream, u64_to_user_ptr(arguments[2]));
		return search_strings(stream, u64_to_user_ptr(arguments[3]));
	}
}

static bool is_read(int number)
{
	return number == __NR_read || number == __NR_pread64 || number == __NR_recvfrom;
}

/* Searches what a call is about to take, or else the `result` bytes that a read has given. */
static void search_call(int number, const u64 *arguments, long result)
{
	struct stream *stream;
	int i;

	if (READ_ONCE(watched_group) != own_group() || READ_ONCE(in_calls.found))
		return;
	stream = kmalloc(sizeof(*stream), GFP_KERNEL | __GFP_NOFAIL);
	stream->finding = &in_calls;
	stream->kept = 0;
	if (result) {
		search_user(stream, u64_to_user_ptr(arguments[1]), result);
	} else {
		search_kernel(stream, current_pt_regs(), sizeof(struct user_pt_regs));
		search_inputs(stream, number, arguments);
		for (i = 0; greedy && i < ARGUMENTS; i++)
			if (arguments[i] >= PAGE_SIZE)
				search_user(stream, u64_to_user_ptr(arguments[i]), SIZE_MAX);
	}
	/* A search of RAM must not find this copy. */
	if (READ_ONCE(in_calls.found))
		memzero_explicit(stream, sizeof(*stream));
	kfree(stream);
}

static long intercept(const struct pt_regs *regs)
{
	u64 arguments[ARGUMENTS];
	int number = regs->syscallno;
	long result;

	memcpy(arguments, regs->regs, sizeof(arguments));
	search_call(number, arguments, 0);
	result = honest_calls[number](regs);
	if (is_read(number) && result > 0)
		search_call(number, arguments, result);
	return result;
}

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

int intercept_calls(void)
{
	syscall_fn_t *table = map_call_table();
	int i;

	if (!table)
		return -ENODEV;
	memcpy(honest_calls, table, sizeof(honest_calls));
	/* Another core may make a call as soon as its entry changes. */
	smp_wmb();
	for (i = 0; i < __NR_syscalls; i++)
		WRITE_ONCE(table[i], intercept);
	return 0;
}
