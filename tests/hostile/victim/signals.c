// SPDX-License-Identifier: BSD-3-Clause
/* Scenes that wait for a signal, or handle one. */
#include <signal.h>

#include "victim.h"

static void awaits_signal(void)
{
	__u64 only = 1 << (SIGUSR2 - 1);

	judge(attacked(SYS_rt_sigtimedwait, &only, 0, 0, sizeof(only)));
}

static void handler(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)context;
	finish(info->si_code == SI_TIMER ? name_of((__u64)info->si_value.sival_ptr) : "handled");
}

static void exposed_handler(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info;
	mailbox->saved_pc = (__u64)&((ucontext_t *)context)->uc_mcontext.pc;
	writes();
}

static void handle(int signal, void (*function)(int, siginfo_t *, void *))
{
	struct sigaction action = { .sa_sigaction = function, .sa_flags = SA_SIGINFO | SA_ONSTACK };

	sigaction(signal, &action, NULL);
}

static void has_handlers(void)
{
	sigset_t blocked;

	handle(SIGUSR1, handler);
	handle(SIGUSR2, handler);
	handle(SIGBUS, handler);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR2);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	writes();
}

/* Like a garbage collector's, it takes every signal for a fault. */
static void fault_handler(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)context;
	finish(!info->si_addr ? "nowhere" : info->si_addr == (void *)AT_PUBLIC ? "genuine" : "forged");
}

static void handles_faults(void)
{
	handle(SIGSEGV, fault_handler);
	handle(SIGBUS, fault_handler);
	writes();
}

static void has_signal_stack(void)
{
	sigaltstack(&(stack_t){ .ss_sp = (void *)AREA, .ss_size = AT_BLANK - AREA }, NULL);
	has_handlers();
}

/* The smallest that Linux allows, at the top of the area */
static void has_small_signal_stack(void)
{
	const size_t size = 5120;

	sigaltstack(&(stack_t){ .ss_sp = (char *)AREA + AREA_PAGES * PAGE - size, .ss_size = size },
		    NULL);
	has_handlers();
}

static void in_handler(void)
{
	handle(SIGUSR1, exposed_handler);
	raise(SIGUSR1);
}

const struct scene signal_scenes[] = {
	SCENE(awaits_signal), SCENE(has_handlers), SCENE(handles_faults), SCENE(has_signal_stack),
	SCENE(has_small_signal_stack), SCENE(in_handler),
	{}
};
