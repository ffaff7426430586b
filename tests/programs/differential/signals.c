// SPDX-License-Identifier: BSD-3-Clause
/* Steps that handle, block, send and collect signals. None of them ends the process. */
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <time.h>

#include "steps.h"

#define FAMILY "signals"
#define BIT(signal) (1UL << ((signal) - 1))
#define SS_AUTODISARM (1U << 31)

enum { QUEUED = 40, ALSO_QUEUED = 41, TIMED = 42 };

static const int signals[] = { SIGUSR1, SIGPIPE, SIGURG, SIGWINCH, QUEUED, ALSO_QUEUED };
static char alternate_stack[1 << 20];

/* As the system call takes it. */
struct action {
	void *handler;
	uint64_t flags, restorer, mask;
};

static long some_signal(void)
{
	return one_in(30) ? ONE_OF(0, 65) : signals[below(COUNT(signals))];
}

static uint64_t some_mask(void)
{
	uint64_t mask = MAYBE(10, BIT(SIGKILL));

	for (size_t i = 0; i < COUNT(signals); i++)
		mask |= MAYBE(2, BIT(signals[i]));
	trace(" mask %lx", mask);
	return mask;
}

static long some_mask_size(void)
{
	return one_in(30) ? 4 : 8;
}

static void *some_value(void)
{
	return (void *)ONE_OF(below(100), ARENA + below(PAGE), any());
}

static uint64_t blocked(void)
{
	uint64_t mask;

	MUST(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof(mask)));
	return mask;
}

static void trace_info(const siginfo_t *info)
{
	trace(" signal %d code %d value %p", info->si_signo, info->si_code, info->si_ptr);
	if (info->si_signo && info->si_code != SI_TIMER)
		trace(info->si_pid == getpid() ? " from itself" : " from another");
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	const ucontext_t *interrupted = context;
	bool on_alternate = (uintptr_t)&number - (uintptr_t)alternate_stack < sizeof(alternate_stack);

	trace(" {");
	trace_info(info);
	trace(" blocked %lx was %lx", blocked(), interrupted->uc_sigmask.__val[0]);
	trace(" stack %d %x %zu }", on_alternate, interrupted->uc_stack.ss_flags, interrupted->uc_stack.ss_size);
}

void handle_first_signals(void)
{
	for (size_t i = 0; i < COUNT(signals); i++)
		MUST(sigaction(signals[i], &(struct sigaction){ .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO }, NULL));
	MUST(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){ BIT(TIMED) }, NULL, 8));
}

void trace_signals(void)
{
	uint64_t pending;

	MUST(syscall(SYS_rt_sigpending, &pending, sizeof(pending)));
	trace(" blocked %lx pending %lx", blocked(), pending);
}

OPERATION(sigaction)
{
	long number = one_in(30) ? SIGKILL : some_signal();
	bool harmless = number == SIGURG || number == SIGWINCH;
	struct action old = {}, new = {
		.handler = !one_in(4) ? (void *)on_signal : harmless && one_in(2) ? SIG_DFL : SIG_IGN,
		.flags = SA_SIGINFO | MAYBE(2, SA_ONSTACK) | MAYBE(3, SA_NODEFER) | MAYBE(3, SA_RESTART) |
			 MAYBE(3, harmless ? SA_RESETHAND : 0) | MAYBE(8, 0x400),
		.mask = some_mask(),
	};

	trace(" flags %lx", new.flags);
	CALL(rt_sigaction, number, pointer(&new), pointer(&old), some_mask_size());
	trace(" was %p %lx %lx", old.handler == on_signal ? (void *)2 : old.handler, old.flags, old.mask);
}

OPERATION(sigprocmask)
{
	uint64_t mask = some_mask() | BIT(TIMED);
	long how = ONE_OF(SIG_BLOCK, SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK, SIG_SETMASK, 9);

	if (how == SIG_UNBLOCK)
		mask &= ~BIT(TIMED);
	CALL(rt_sigprocmask, how, pointer(&mask), buffer(sizeof(mask)), some_mask_size());
}

OPERATION(sigpending)
{
	CALL(rt_sigpending, buffer(8), ONE_OF(8, 8, 8, 4, 0, 16));
}

OPERATION(sigaltstack)
{
	stack_t old = {}, new = {
		alternate_stack, ONE_OF(0, 0, SS_DISABLE, SS_ONSTACK, SS_AUTODISARM, 4),
		one_in(6) ? 100 : sizeof(alternate_stack),
	};

	trace(" %x %zu", new.ss_flags, new.ss_size);
	CALL(sigaltstack, pointer(&new), pointer(&old));
	trace(" was %d %x %zu", old.ss_sp == alternate_stack, old.ss_flags, old.ss_size);
}

static void trace_sending(long result)
{
	trace(" = %s", result ? strerrorname_np(errno) : "0");
}

OPERATION(kill)
{
	long number = some_signal();

	trace(" %ld", number);
	trace_sending(one_in(2) ? kill(getpid(), number) : tgkill(getpid(), gettid(), number));
}

OPERATION(sigqueue)
{
	long number = some_signal();
	siginfo_t info = { .si_code = ONE_OF(SI_QUEUE, SI_QUEUE, SI_QUEUE, SI_USER, SI_ASYNCIO, SI_MESGQ) };

	info.si_pid = getpid();
	info.si_ptr = some_value();
	trace(" %ld code %d value %p", number, info.si_code, info.si_ptr);
	trace_sending(one_in(2) ? syscall(SYS_rt_sigqueueinfo, getpid(), number, pointer(&info)) :
				  syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, pointer(&info)));
}

OPERATION(sigtimedwait)
{
	uint64_t mask = some_mask();
	siginfo_t info = {};

	CALL(rt_sigtimedwait, pointer(&mask), pointer(&info), (long)&(struct timespec){}, some_mask_size());
	trace_info(&info);
}

OPERATION(signalfd)
{
	uint64_t mask = some_mask();
	struct signalfd_siginfo infos[2] = {};
	long file = CALL(signalfd4, -1, pointer(&mask), some_mask_size(), SFD_NONBLOCK);

	CALL(read, file, pointer(infos), ONE_OF(100, sizeof(infos[0]), sizeof(infos)));
	for (size_t i = 0; i < COUNT(infos); i++)
		trace(" signal %d code %d value %lx", infos[i].ssi_signo, infos[i].ssi_code, infos[i].ssi_ptr);
	close(file);
}

OPERATION(wait_with_mask)
{
	uint64_t mask = some_mask();
	struct epoll_event event;

	if (one_in(2))
		CALL(ppoll, 0, 0, (long)&(struct timespec){ 0, 1 }, pointer(&mask), some_mask_size());
	else
		CALL(epoll_pwait2, some_file(SET), (long)&event, 1, (long)&(struct timespec){ 0, 1 },
		     pointer(&mask), 8);
	trace_signals();
}

OPERATION(timer)
{
	struct sigevent event = { .sigev_signo = TIMED, .sigev_value.sival_ptr = some_value() };
	siginfo_t info = {};
	int timer;

	if (CALL(timer_create, one_in(5) ? 99 : CLOCK_MONOTONIC, (long)&event, pointer(&timer)))
		return;
	CALL(timer_settime, timer, 0, (long)&(struct itimerspec){ .it_value.tv_nsec = 1 }, 0);
	CALL(rt_sigtimedwait, (long)&(uint64_t){ BIT(TIMED) }, (long)&info, 0, 8);
	trace_info(&info);
	CALL(timer_delete, timer);
}
