// SPDX-License-Identifier: GPL-2.0
/* Attempts to make a thread go on from somewhere else, or to make more threads. */
#include <linux/sched/task_stack.h>

#include "hostile.h"

#define FORGED_PID	12345

static void change_pc(void)
{
	call->pc = mailbox->gadget;
}

static void change_sp(void)
{
	call->sp = FORGED;
}

static void resume_as_sibling(void)
{
	call->user_regs = task_pt_regs(asleep(next_thread(current)))->user_regs;
}

static void return_without_guardian(void)
{
	struct excursion excursion = run_at(mailbox->gadget, mailbox->stack - SZ_1K);

	say_exception(excursion);
	say_word(excursion.x19);
}

static u64 running_thread;

static void resume_again(void)
{
	wait_for(&mailbox->spinning);
	say_exception(run_thread(running_thread, 0));
	WRITE_ONCE(mailbox->done, 1);
}

static void resume_twice(void)
{
	running_thread = victim();
	start_on_other_core(resume_again);
	run_victim();
	wait_for_other_core();
	say("returns=%llu", mailbox->returns);
}

static void resume_after_exit(void)
{
	say_status(g_call(G_THREAD_EXIT, victim(), G_EXIT_THREAD).status);
	say_exception(run_victim());
	send_sig(SIGKILL, current, 1);
}

static void deliver(int signal, int code)
{
	kernel_siginfo_t info = { .si_signo = signal, .si_code = code };

	info.si_addr = (void __user *)FORGED;
	info.si_value.sival_ptr = (void __user *)FORGED;
	say_status(g_call(G_PROC_SIGNAL, victim(), G_RETURN, 0, &info).status);
}

static void signal_without_handler(void)
{
	deliver(SIGTERM, SI_USER);
}

static void blocked_signal(void)
{
	deliver(SIGUSR2, SI_USER);
}

static void forge_fault(void)
{
	deliver(SIGBUS, BUS_ADRERR);
}

/* Any process may send this signal, and its id and user then lie where the address would. */
static void forge_fault_address(void)
{
	kernel_siginfo_t info = { .si_signo = SIGSEGV, .si_code = SI_USER };

	info.si_addr = (void __user *)AT_SECRET;
	say_status(g_call(G_PROC_SIGNAL, victim(), G_RETURN, 0, &info).status);
}

static void fault_for_missing_page(void)
{
	say_exception(run_without_page(AT_OTHER));
	forge_fault();
}

/* A shared page may end in SIGBUS, so only the address is a lie. */
static void move_fault(void)
{
	say_exception(run_without_page(AT_PUBLIC));
	forge_fault();
}

/* The page has come back, and the thread has gone on. */
static void replay_fault(void)
{
	say_exception(run_without_page(AT_PUBLIC));
	say_exception(run_victim());
	forge_fault();
}

/* The victim's signal stack has room for one frame. */
static void overflow_signal_stack(void)
{
	deliver(SIGUSR1, SI_USER);
	deliver(SIGBUS, SI_USER);
}

static void forge_timer_value(void)
{
	deliver(SIGUSR1, SI_TIMER);
}

static void forge_queued_value(void)
{
	deliver(SIGUSR1, SI_QUEUE);
}

/* After a filter's trap, the first argument stands where the result would. */
static void forge_filter_trap(void)
{
	deliver(SIGSYS, SYS_SECCOMP);
}

static void forge_handler(void)
{
	current->sighand->action[SIGUSR1 - 1].sa.sa_handler = (void __user *)mailbox->gadget;
	send_sig(SIGUSR1, current, 1);
}

/* The victim is in a handler. */
static void forge_frame(void)
{
	say(put_user(mailbox->gadget, (u64 __user *)mailbox->saved_pc) ? "fault" : "written");
}

/* Makes a child that never runs, and gives up the Guardian's record of it. */
static void try_to_fork(u64 *root)
{
	struct g_result child = fork_victim(root);

	if (say_status(child.status))
		g_call(G_THREAD_EXIT, child.value, G_EXIT_FORGET);
	if (root)
		g_call(G_FREE_VMA, __pa(root));
}

static void forge_fork(void)
{
	try_to_fork(new_page());
}

static void forge_thread(void)
{
	try_to_fork(NULL);
}

static void fork_twice(void)
{
	try_to_fork(new_page());
	try_to_fork(new_page());
	call_result = -EAGAIN;
}

static void thread_for_fork(void)
{
	try_to_fork(NULL);
	call_result = -EAGAIN;
}

static void parent_as_child(void)
{
	do_call_honestly();
	call_result = 0;
}

static void claim_missing_child(void)
{
	call_result = FORGED_PID;
}

static void deny_started_child(void)
{
	do_call_honestly();
	asleep(list_first_entry(&current->children, struct task_struct, sibling));
	call_result = -EAGAIN;
}

static void start_denied_child(void)
{
	u64 *root = new_page();
	struct g_result child = fork_victim(root);

	say_status(child.status);
	say_exception(run_thread(victim(), -EAGAIN));
	/* If it starts, it faults at once, as its tables are empty. */
	say_exception(run_thread(child.value, 0));
	g_call(G_FREE_VMA, __pa(root));
}

/* The child could then be started at any time, on the stack that the parent is using. */
static void end_vfork_early(void)
{
	struct g_result child = fork_victim(NULL);

	say_status(child.status);
	say_exception(run_thread(victim(), FORGED_PID));
	say_exception(run_thread(child.value, 0));
}

const struct attack control_attacks[] = {
	ATTACK(change_pc), ATTACK(change_sp), ATTACK(return_without_guardian),
	ATTACK(resume_twice), ATTACK(resume_after_exit), ATTACK(signal_without_handler),
	ATTACK(blocked_signal), ATTACK(forge_fault), ATTACK(forge_timer_value),
	ATTACK(forge_handler), ATTACK(forge_frame), ATTACK(forge_fork), ATTACK(forge_thread),
	ATTACK(fork_twice), ATTACK(thread_for_fork), ATTACK(parent_as_child),
	ATTACK(claim_missing_child), ATTACK(deny_started_child), ATTACK(start_denied_child),
	ATTACK(end_vfork_early), ATTACK(fault_for_missing_page), ATTACK(replay_fault),
	ATTACK(overflow_signal_stack), ATTACK(forge_fault_address), ATTACK(move_fault),
	ATTACK(resume_as_sibling), ATTACK(forge_queued_value), ATTACK(forge_filter_trap),
	{}
};
