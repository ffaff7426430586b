// SPDX-License-Identifier: BSD-3-Clause
/* Signal frames, masks, stacks and restarts. */
#include "cases.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <ucontext.h>

#define SS_AUTODISARM (1U << 31)
#define REGISTERS (&((ucontext_t *)context)->uc_mcontext)

static volatile int calls, depth, deepest;
static siginfo_t last;
static sigset_t mask_inside;
static stack_t stack_inside;
static char *volatile frame;
static sigjmp_buf escape;

HANDLER(note)
{
	last = *info;
	frame = __builtin_frame_address(0);
	sigprocmask(SIG_BLOCK, NULL, &mask_inside);
	sigaltstack(NULL, &stack_inside);
	calls++;
}

HANDLER(jump_out)
{
	note(signal, info, context);
	siglongjmp(escape, 1);
}

static sigset_t *only(int signal)
{
	static sigset_t set;

	sigemptyset(&set);
	if (signal)
		sigaddset(&set, signal);
	return &set;
}

static bool is_blocked(int signal)
{
	sigset_t set;

	OK(sigprocmask(SIG_BLOCK, NULL, &set));
	return sigismember(&set, signal);
}

CASE(siginfo, "a handler learns the sender, and the value that it queued")
{
	handle(SIGUSR1, note, 0);
	OK(kill(getpid(), SIGUSR1));
	EXPECT(calls == 1 && last.si_code == SI_USER && last.si_pid == getpid());
	OK(sigqueue(getpid(), SIGUSR1, (union sigval){ .sival_ptr = &last }));
	EXPECT(calls == 2 && last.si_code == SI_QUEUE && last.si_ptr == &last);
	handle(SIGCHLD, note, 0);
	pid_t child = FORK(_exit(5));

	EQUAL(status_of(child), 5);
	EXPECT(calls == 3 && last.si_pid == child && last.si_status == 5);
}

CASE(actions, "sigaction reports the old action, and honours its mask and SA_RESETHAND")
{
	struct sigaction action = { .sa_sigaction = note, .sa_mask = *only(SIGHUP),
				    .sa_flags = SA_SIGINFO | SA_RESETHAND }, old;

	OK(sigaction(SIGUSR1, &action, NULL));
	OK(sigaction(SIGUSR1, NULL, &old));
	EXPECT(old.sa_sigaction == note && sigismember(&old.sa_mask, SIGHUP));
	raise(SIGUSR1);
	EXPECT(sigismember(&mask_inside, SIGHUP) && sigismember(&mask_inside, SIGUSR1));
	EXPECT(!is_blocked(SIGHUP) && !is_blocked(SIGUSR1));
	DIES_OF(SIGUSR1, raise(SIGUSR1));
	FAILS(sigaction(SIGKILL, &action, NULL), EINVAL);
}

#define EACH_16(step) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" step "\n.endr\n"
#define EACH_32(step) EACH_16(step) \
	".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" step "\n.endr\n"
#define VECTORS "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", \
	"v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", \
	"v25", "v26", "v27", "v28", "v29", "v30", "v31"
#define ROUND_TO_ZERO (3 << 22)

struct registers {
	__uint128_t q[32];
	uint64_t x[16];
};

HANDLER(clobber)
{
	asm volatile(EACH_32("movi v\\n\\().16b, #0xee") "msr fpcr, xzr" ::: VECTORS);
	calls++;
}

CASE(registers, "general and SIMD registers survive 20 asynchronous signals")
{
	struct registers before, after;
	struct itimerval often = { { 0, 5000 }, { 0, 5000 } };

	fill(&before, sizeof(before), 1);
	handle(SIGALRM, clobber, 0);
	__builtin_aarch64_set_fpcr(ROUND_TO_ZERO);
	OK(setitimer(ITIMER_REAL, &often, NULL));
	asm volatile(EACH_32("ldr q\\n, [%0, #16 * \\n]") EACH_16("ldr x\\n, [%0, #512 + 8 * \\n]")
		     "ldr w17, [%2]\nadd w17, w17, #20\n1: ldr w16, [%2]\ncmp w16, w17\nb.lt 1b\n"
		     EACH_32("str q\\n, [%1, #16 * \\n]") EACH_16("str x\\n, [%1, #512 + 8 * \\n]")
		     :: "r"(&before), "r"(&after), "r"(&calls)
		     : VECTORS, "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10",
		       "x11", "x12", "x13", "x14", "x15", "x16", "x17", "cc", "memory");
	EXPECT(holds(&after, sizeof(after), 1));
	EQUAL(__builtin_aarch64_get_fpcr(), ROUND_TO_ZERO);
}

HANDLER(edit)
{
	struct fpsimd_context *simd = (void *)REGISTERS->__reserved;

	EXPECT(simd->head.magic == FPSIMD_MAGIC && simd->head.size == sizeof(*simd));
	EQUAL(info->si_addr, REGISTERS->pc);
	REGISTERS->regs[9] += 1;
	simd->vregs[20] += 2;
	REGISTERS->pstate |= 1 << 30;
	REGISTERS->pc += 4;
	sigaddset(&((ucontext_t *)context)->uc_sigmask, SIGHUP);
}

CASE(edit_context, "a handler edits the registers, flags, PC and mask in its frame")
{
	long general, simd, zero;

	handle(SIGILL, edit, 0);
	asm volatile("mov x9, #40\nfmov d20, x9\ncmp x9, #0\nudf #0\n"
		     "mov %0, x9\nfmov %1, d20\ncset %2, eq"
		     : "=r"(general), "=r"(simd), "=r"(zero) :: "x9", "v20", "cc", "memory");
	EXPECT(general == 41 && simd == 42 && zero == 1 && is_blocked(SIGHUP));
}

static void elsewhere(char *stack)
{
	_exit((size_t)((char *)__builtin_frame_address(0) - stack) < MIB ? 11 : 1);
}

HANDLER(divert)
{
	REGISTERS->regs[0] = (long)map(MIB);
	REGISTERS->sp = REGISTERS->regs[0] + MIB;
	REGISTERS->pc = (long)elsewhere;
}

CASE(preempt, "a handler sends a spinning thread to another function and stack")
{
	EQUAL(status_of(FORK(handle(SIGALRM, divert, 0); ualarm(10000, 0); for (;;))), 11);
}

HANDLER(spoil)
{
	memset(REGISTERS->__reserved, 0xff, 16);
}

CASE(bad_frame, "returning through a damaged frame gives SIGSEGV")
{
	DIES_OF(SIGSEGV, handle(SIGUSR1, spoil, 0); raise(SIGUSR1));
}

HANDLER(recurse)
{
	if (++depth > deepest)
		deepest = depth;
	if (++calls < 20)
		raise(signal);
	depth--;
}

CASE(nesting, "a handler nests 20 deep with SA_NODEFER, and not at all without")
{
	handle(SIGUSR1, recurse, 0);
	raise(SIGUSR1);
	EXPECT(calls == 20 && deepest == 1);
	calls = 0;
	handle(SIGUSR1, recurse, SA_NODEFER);
	raise(SIGUSR1);
	EXPECT(calls == 20 && deepest == 20 && depth == 0);
}

HANDLER(in_order)
{
	if (signal == SIGRTMIN)
		EQUAL(info->si_int, depth++);
	calls++;
}

CASE(pending, "blocked signals wait, and all arrive when unblocked together")
{
	sigset_t set;

	sigfillset(&set);
	OK(sigprocmask(SIG_SETMASK, &set, NULL));
	for (int i = 0; i < 5; i++) {
		handle(SIGRTMIN + i, in_order, 0);
		OK(sigqueue(getpid(), SIGRTMIN, (union sigval){ .sival_int = i }));
		if (i)
			raise(SIGRTMIN + i);
	}
	OK(sigpending(&set));
	EXPECT(!calls && sigismember(&set, SIGRTMIN + 4) && !sigismember(&set, SIGUSR1));
	OK(sigprocmask(SIG_SETMASK, only(0), NULL));
	EXPECT(calls == 9 && depth == 5 && !is_blocked(SIGRTMIN));
}

CASE(synchronous, "sigwaitinfo, sigtimedwait and signalfd take a blocked signal")
{
	struct signalfd_siginfo record;

	OK(sigprocmask(SIG_BLOCK, only(SIGUSR1), NULL));
	FAILS(sigtimedwait(only(SIGUSR1), NULL, &(struct timespec){ 0, 1000 }), EAGAIN);
	pid_t child = FORK(await_call(getppid(), SYS_rt_sigtimedwait); kill(getppid(), SIGUSR1));

	EQUAL(sigwaitinfo(only(SIGUSR1), &last), SIGUSR1);
	EQUAL(last.si_pid, child);
	raise(SIGUSR1);
	EQUAL(read(signalfd(-1, only(SIGUSR1), 0), &record, sizeof(record)), sizeof(record));
	EQUAL(record.ssi_signo, SIGUSR1);
}

CASE(temporary_masks, "sigsuspend, ppoll, pselect and epoll_pwait wait with their own mask")
{
	struct epoll_event event;

	handle(SIGUSR1, note, SA_RESTART);
	OK(sigprocmask(SIG_BLOCK, only(SIGUSR1), NULL));
	for (int i = 0; i < 4; i++) {
		sigset_t *mask = only(SIGHUP);

		raise(SIGUSR1);
		FAILS(i == 0 ? sigsuspend(mask) : i == 1 ? ppoll(NULL, 0, NULL, mask) :
		      i == 2 ? pselect(0, NULL, NULL, NULL, NULL, mask) :
		      epoll_pwait(epoll_create1(0), &event, 1, -1, mask), EINTR);
		EXPECT(calls == i + 1 && sigismember(&mask_inside, SIGHUP));
		EXPECT(is_blocked(SIGUSR1) && !is_blocked(SIGHUP));
	}
}

THREAD(await_signal)
{
	OK(sigprocmask(SIG_UNBLOCK, only(SIGUSR1), NULL));
	EVENTUALLY(calls);
	COMPARE(labs(frame - (char *)__builtin_frame_address(0)), <, 16 * PAGE);
	return NULL;
}

CASE(to_thread, "a signal for the process goes to the thread that does not block it")
{
	handle(SIGUSR1, note, 0);
	OK(sigprocmask(SIG_BLOCK, only(SIGUSR1), NULL));
	OK(kill(getpid(), SIGUSR1));
	join(start(await_signal, NULL));
}

static char *use_stack(size_t size, int flags)
{
	char *stack = map(size);

	OK(sigaltstack(&(stack_t){ stack, flags, size }, NULL));
	return stack;
}

CASE(alternate_stack, "SA_ONSTACK, and only that, moves a handler to the alternate stack")
{
	char *stack = use_stack(MIB, 0);

	handle(SIGUSR1, note, 0);
	raise(SIGUSR1);
	EXPECT((size_t)(frame - stack) >= MIB && stack_inside.ss_flags == 0);
	handle(SIGUSR1, note, SA_ONSTACK);
	raise(SIGUSR1);
	EXPECT((size_t)(frame - stack) < MIB && stack_inside.ss_flags == SS_ONSTACK);
	stack = use_stack(MIB, SS_AUTODISARM);
	raise(SIGUSR1);
	EXPECT((size_t)(frame - stack) < MIB && stack_inside.ss_flags == SS_DISABLE);
	OK(sigaltstack(NULL, &stack_inside));
	EXPECT(stack_inside.ss_sp == stack && stack_inside.ss_size == MIB);
}

CASE(small_stack, "a frame that does not fit the alternate stack never overruns it")
{
	char *below = map_shared(64 * PAGE), *stack = below + 60 * PAGE;

	FAILS(sigaltstack(&(stack_t){ stack, 0, 2048 }, NULL), ENOMEM);
	/* Linux checks no bound here, so the control needs a page that stops it. */
	if (!guarded())
		OK(mprotect(stack - PAGE, PAGE, PROT_NONE));
	DIES_OF(SIGSEGV, OK(sigaltstack(&(stack_t){ stack, 0, 6144 }, NULL));
		handle(SIGUSR1, recurse, SA_ONSTACK | SA_NODEFER); raise(SIGUSR1));
	EXPECT(!holds(stack, 6144, 0) && holds(below, (guarded() ? 60 : 59) * PAGE, 0));
}

static long overflow(long level)
{
	volatile char space[2048];

	space[0] = level;
	return level < 0 ? 0 : overflow(level + 1) + space[0];
}

CASE(stack_overflow, "a stack overflow is caught on the alternate stack, and fatal without one")
{
	handle(SIGSEGV, jump_out, SA_ONSTACK);
	DIES_OF(SIGSEGV, overflow(0));
	use_stack(MIB, 0);
	if (!sigsetjmp(escape, 1))
		overflow(0);
	EQUAL(calls, 1);
}

#define FAULTS(statement, number, code, address) do { \
	last.si_signo = 0; \
	handle(number, jump_out, 0); \
	if (!sigsetjmp(escape, 1)) \
		statement; \
	EQUAL(last.si_signo, number); \
	EQUAL(last.si_code, code); \
	EQUAL(last.si_addr, address); \
} while (0)

CASE(fault_address, "a fault's handler gets its exact address and cause")
{
	char *memory = map_filled(3 * PAGE, 1);
	char *empty = OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0));

	OK(mprotect(memory, PAGE, PROT_READ));
	OK(munmap(memory + PAGE, PAGE));
	FAULTS(poke(memory + 123, 1), SIGSEGV, SEGV_ACCERR, memory + 123);
	FAULTS(peek(memory + PAGE + 77), SIGSEGV, SEGV_MAPERR, memory + PAGE + 77);
	FAULTS(((void (*)(void))(memory + 8))(), SIGSEGV, SEGV_ACCERR, memory + 8);
	FAULTS(peek(empty + 9), SIGBUS, BUS_ADRERR, empty + 9);
	FAULTS((void)atomic_load((atomic_long *)(memory + 13)), SIGBUS, BUS_ADRALN, memory + 13);
}

HANDLER(mend)
{
	OK(mprotect((void *)((long)info->si_addr & -PAGE), PAGE, READ_WRITE));
	calls++;
}

CASE(retry_fault, "a faulting write is repeated once its handler allows it")
{
	char *memory = map_filled(16 * PAGE, 1);

	handle(SIGSEGV, mend, 0);
	OK(mprotect(memory, 16 * PAGE, PROT_READ));
	fill(memory, 16 * PAGE, 2);
	EXPECT(calls == 16 && holds(memory, 16 * PAGE, 2));
}

CASE(leave_by_longjmp, "1,000 handlers leave a system call by siglongjmp")
{
	use_stack(MIB, 0);
	handle(SIGUSR1, jump_out, SA_ONSTACK);
	OK(sigprocmask(SIG_BLOCK, only(SIGUSR1), NULL));
	sigsetjmp(escape, 1);
	if (calls < 1000) {
		raise(SIGUSR1);
		sigsuspend(only(0));
		FAIL("the handler returned");
	}
	EXPECT(is_blocked(SIGUSR1));
}

static atomic_int *handled;

HANDLER(tell)
{
	*handled = 1;
}

static long interrupted_read(int flags)
{
	int ends[2];
	char byte;

	OK(pipe(ends));
	handled = map_shared(PAGE);
	handle(SIGUSR1, tell, flags);
	FORK(await_call(getppid(), SYS_read); kill(getppid(), SIGUSR1); EVENTUALLY(*handled);
	     OK(write(ends[1], "x", 1)));
	return read(ends[0], &byte, 1) == 1 ? byte : -1;
}

CASE(restart, "an interrupted read restarts with SA_RESTART, and fails without")
{
	EQUAL(interrupted_read(SA_RESTART), 'x');
	FAILS(interrupted_read(0), EINTR);
}

CASE(time_left, "an interrupted nanosleep reports the time left")
{
	struct timespec left = {};

	handle(SIGUSR1, note, SA_RESTART);
	FORK(await_call(getppid(), SYS_clock_nanosleep); kill(getppid(), SIGUSR1));
	FAILS(nanosleep(&(struct timespec){ 1000, 0 }, &left), EINTR);
	EXPECT(left.tv_sec > 0 && left.tv_sec < 1000);
}

static void stop_and_continue(pid_t child)
{
	int status;

	OK(kill(child, SIGSTOP));
	EXPECT(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
	OK(kill(child, SIGCONT));
	EXPECT(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
}

CASE(sleep_across_stop, "nanosleep goes on after two stops, and still reports the time left")
{
	struct timespec left = {};

	handle(SIGUSR1, note, 0);
	pid_t child = FORK(FAILS(nanosleep(&(struct timespec){ 1000, 0 }, &left), EINTR);
			   EXPECT(calls == 1 && left.tv_sec > 0));

	await_call(child, SYS_clock_nanosleep);
	for (int i = 0; i < 2; i++) {
		stop_and_continue(child);
		EVENTUALLY(state_of(child) == 'S');
	}
	OK(kill(child, SIGUSR1));
	EQUAL(status_of(child), 0);
}

CASE(poll_across_stop, "ppoll and read go on after a stop")
{
	int ends[2];
	char bytes[2];

	OK(pipe(ends));
	struct pollfd wanted = { ends[0], POLLIN, 0 };
	pid_t child = FORK(EQUAL(ppoll(&wanted, 1, &(struct timespec){ 1000, 0 }, only(SIGHUP)), 1);
			   EXPECT(wanted.revents == POLLIN && !is_blocked(SIGHUP));
			   EXPECT(read(ends[0], bytes, 1) == 1 && read(ends[0], bytes + 1, 1) == 1);
			   EXPECT(!memcmp(bytes, "ab", 2)));

	for (int i = 0; i < 2; i++) {
		await_call(child, i ? SYS_read : SYS_ppoll);
		stop_and_continue(child);
		OK(write(ends[1], &"ab"[i], 1));
	}
	EQUAL(status_of(child), 0);
}

static void on_thread(union sigval value)
{
	*(volatile int *)value.sival_ptr = 77;
}

static void fire(struct sigevent event)
{
	timer_t timer;

	OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
	OK(timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1000000 }, NULL));
}

CASE(timer_value, "a timer's sigev_value reaches a handler, sigwaitinfo and a thread")
{
	struct sigevent event = { .sigev_signo = SIGUSR1, .sigev_value.sival_ptr = &event };

	handle(SIGUSR1, note, 0);
	fire(event);
	EVENTUALLY(calls);
	EXPECT(last.si_code == SI_TIMER && last.si_ptr == &event);
	OK(sigprocmask(SIG_BLOCK, only(SIGUSR1), NULL));
	event.sigev_value.sival_ptr = &last;
	fire(event);
	EQUAL(sigwaitinfo(only(SIGUSR1), &last), SIGUSR1);
	EQUAL(last.si_ptr, &last);
	fire((struct sigevent){ .sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_thread,
				.sigev_value.sival_ptr = (void *)&depth });
	EVENTUALLY(depth == 77);
}
