// SPDX-License-Identifier: BSD-3-Clause
/* Scenes that wait for a signal, or handle one. */
#include <signal.h>
#include <sys/signalfd.h>
#include <time.h>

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

static void idle_handler(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info, (void)context;
}

/* It has no filter, so its handler does not supply a result. */
static void ignores_traps(void)
{
	handle(SIGSYS, idle_handler);
	judge(attacked(SYS_fsync, STDIN_FILENO));
}

/* Like the example in timer_create(2), it does not look at the code. */
static void timer_handler(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)context;
	finish(name_of((__u64)info->si_value.sival_ptr));
}

static void make_timer(void)
{
	struct sigevent event = { .sigev_signo = SIGUSR1, .sigev_value.sival_ptr = (void *)OTHER };
	timer_t timer;

	if (timer_create(CLOCK_MONOTONIC, &event, &timer))
		finish("no timer");
}

static void has_timer(void)
{
	handle(SIGUSR1, timer_handler);
	make_timer();
	writes();
}

static void reads_timer_signal(void)
{
	struct signalfd_siginfo *record = (void *)AT_BUFFER;
	sigset_t only;
	int signals;

	sigemptyset(&only);
	sigaddset(&only, SIGUSR1);
	signals = signalfd(NO_FILE, &only, 0);
	make_timer();
	attacked(SYS_read, signals, record, sizeof(*record));
	finish(name_of(record->ssi_ptr));
}

/* The buffer lies in the part of the sigevent that the program need not fill in. */
static void makes_timer(void)
{
	struct sigevent *event = (void *)(AT_BUFFER - 4 * WORD);

	event->sigev_notify = SIGEV_SIGNAL;
	event->sigev_signo = SIGUSR1;
	attacked(SYS_timer_create, CLOCK_MONOTONIC, event, &(int){ 0 });
}

const struct scene signal_scenes[] = {
	SCENE(awaits_signal), SCENE(has_handlers), SCENE(handles_faults), SCENE(has_signal_stack),
	SCENE(has_small_signal_stack), SCENE(in_handler), SCENE(ignores_traps), SCENE(has_timer),
	SCENE(reads_timer_signal), SCENE(makes_timer),
	{}
};
