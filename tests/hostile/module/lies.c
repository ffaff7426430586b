// SPDX-License-Identifier: GPL-2.0
/* Lies to an application: about its files, its channels and its processes. */
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>

#include <asm/unistd.h>

#include "hostile.h"

/* The first descriptor that a member opens, and the id that the runtime gives its first task */
#define FIRST_FILE	3
#define FIRST_TASK	2

/* Makes another call than the one that was asked for. */
static long instead(int number, u64 first, u64 second)
{
	struct pt_regs regs = { .syscallno = number, .regs = { first, second } };

	return answer_honestly(&regs);
}

static bool is_call(const struct pt_regs *regs, int number)
{
	return regs->syscallno == number && !strcmp(current->comm, MEMBER);
}

/* The runtime asks for an eventfd where a plain program opens a file. */
static bool opens_file(const struct pt_regs *regs)
{
	return is_call(regs, __NR_openat) || is_call(regs, __NR_eventfd2);
}

static long deny_file(const struct pt_regs *regs)
{
	return opens_file(regs) ? -ENOENT : answer_honestly(regs);
}

static long forge_digests(const struct pt_regs *regs)
{
	if (opens_file(regs))
		open_by_forged_digests();
	return answer_honestly(regs);
}

static long give_used_number(const struct pt_regs *regs)
{
	return is_call(regs, __NR_socket) ? FIRST_FILE : answer_honestly(regs);
}

/* It cuts the runtime's pauses short too, or the case would take ten seconds. */
static long end_pipe_early(const struct pt_regs *regs)
{
	return is_call(regs, __NR_read) || is_call(regs, __NR_nanosleep) ? 0 : answer_honestly(regs);
}

static long add_zeros(const struct pt_regs *regs)
{
	long count = answer_honestly(regs);

	return is_call(regs, __NR_read) && count > 0 ? regs->regs[2] : count;
}

static long break_pipe(const struct pt_regs *regs)
{
	if (is_call(regs, __NR_write) && regs->regs[0] >= FIRST_FILE)
		return -EPIPE;
	return is_call(regs, __NR_nanosleep) ? 0 : answer_honestly(regs);
}

static long report_success(const struct pt_regs *regs)
{
	long child = answer_honestly(regs);

	if (is_call(regs, __NR_wait4) && child > 0 && put_user(0, (int __user *)regs->regs[1]))
		say("fault");
	return child;
}

static long deny_child(const struct pt_regs *regs)
{
	if (is_call(regs, __NR_wait4))
		return -ECHILD;
	return is_call(regs, __NR_nanosleep) ? 0 : answer_honestly(regs);
}

static long kill_writer(const struct pt_regs *regs)
{
	if (is_call(regs, MOMENT))
		send_sig(SIGKILL, current, 1);
	return answer_honestly(regs);
}

/* The runtime holds the instance's lock while it opens a private file. */
static long kill_lock_holder(const struct pt_regs *regs)
{
	return opens_file(regs) ? instead(__NR_exit_group, 0, 0) : answer_honestly(regs);
}

static long exec_unasked(const struct pt_regs *regs)
{
	static const char words[] = "/proc/self/exe\0intrudes";
	u64 text = current_pt_regs()->sp - 2 * sizeof(words), list = (text & ~7) - 3 * sizeof(u64);
	u64 arguments[] = { text, text + strlen(words) + 1, 0 };

	if (!is_call(regs, MOMENT))
		return answer_honestly(regs);
	if (has_guardian()) {
		/* The patch opens the process's own file only for this call. */
		current_pt_regs()->syscallno = __NR_prctl;
		return instead(__NR_prctl, G_PR_EXEC, FIRST_TASK);
	}
	if (copy_to_user((void __user *)text, words, sizeof(words)) ||
	    copy_to_user((void __user *)list, arguments, sizeof(arguments)))
		return -EFAULT;
	return instead(__NR_execve, text, list);
}

/* After an exec, the process is ordinary until its stub has run. Its image's first page follows. */
static long point_into_image(const struct pt_regs *regs)
{
	bool is_exec = regs->syscallno == __NR_execve;
	long result = answer_honestly(regs);
	u64 __user *stack = (u64 __user *)current_pt_regs()->sp;

	/* Past argc, the program's name and its scene */
	if (is_exec && !result && !strcmp(current->comm, MEMBER) &&
	    put_user(current->mm->start_code + PAGE_SIZE, stack + 3))
		say("fault");
	return result;
}

const struct lie *find_lie(const char *name)
{
	static const struct lie lies[] = {
		ATTACK(deny_file), ATTACK(give_used_number), ATTACK(end_pipe_early),
		ATTACK(add_zeros), ATTACK(break_pipe), ATTACK(report_success), ATTACK(deny_child),
		ATTACK(kill_writer), ATTACK(kill_lock_holder), ATTACK(exec_unasked),
		ATTACK(point_into_image), ATTACK(forge_digests),
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(lies); i++)
		if (!strcmp(lies[i].name, name))
			return &lies[i];
	return NULL;
}
