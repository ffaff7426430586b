// SPDX-License-Identifier: BSD-3-Clause
/* A program with a small runtime of its own, which runs the functions that it is given. */
#include "cases.h"

#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define SVC_RUNTIME "svc #8"
#define SVC_LEAVE "svc #9"
#define SVC_PASS "svc #10"
#define SVC_THREAD "svc #11"
#define PR_BLINDFOLD_EXEC 0x42464c45

#define ERESTARTSYS 512
#define ERESTARTNOINTR 513
#define ERESTARTNOHAND 514
#define GRACE_SECONDS 5

/* No call of Linux's has this number. */
#define SYS_visit 1000
#define STACK_SIZE (16 * PAGE)
#define OWN_USER 4242

typedef long visitor(long argument);

#define ASK(instruction, argument) ({ \
	register long x0_ asm("x0") = (long)(argument); \
	asm volatile(instruction : "+r"(x0_) : : "memory"); \
	x0_; \
})

/* What the kernel returned, which may be a code that the C library does not know. */
#define RAW(...) ({ long result_ = syscall(__VA_ARGS__); result_ == -1 ? -errno : result_; })

/* A child that shares memory gets a stack for the runtime, and leaves for the program's. */
static long make_child(long flags, long stack, long parent_id, long tls, long child_id)
{
	char *own = flags & CLONE_VM ? map(STACK_SIZE) + STACK_SIZE : NULL;
	register long x0 asm("x0") = flags, x1 asm("x1") = (long)own, x2 asm("x2") = parent_id;
	register long x3 asm("x3") = tls, x4 asm("x4") = child_id, x8 asm("x8") = SYS_clone;

	asm volatile("svc #0; cbnz x0, 1f; mov x1, %[stack];" SVC_LEAVE "; 1:"
		     : "+&r"(x0), "+&r"(x1)
		     : "r"(x2), "r"(x3), "r"(x4), "r"(x8), [stack] "r"(stack) : "memory");
	return x0;
}

__attribute__((used)) static long answer(long a, long b, long c, long d, long e, UNUSED long f,
					 long number)
{
	switch (number) {
	case SYS_visit:
		return ((visitor *)a)(b);
	case SYS_getuid:
		return OWN_USER;
	case SYS_clone:
		return make_child(a, b, c, d, e);
	case SYS_clone3:
		return -ENOSYS;
	default:
		return ASK(SVC_PASS, 0);
	}
}

extern const char entry[], recovery[];
__attribute__((used)) static const char *volatile faulted_at;

asm(".global	entry, recovery\n"
    "entry:	bl	answer\n"
    "1:		mov	x1, #0\n" SVC_LEAVE "\n"
    "recovery:	adrp	x0, faulted_at\n"
    "		str	x16, [x0, :lo12:faulted_at]\n"
    "		mov	x0, #-14\n" /* EFAULT */
    "		b	1b\n");

static void install(void)
{
	struct {
		const void *handler, *recovery, *stack;
		uint8_t passed[64];
	} runtime = { entry, recovery, map(STACK_SIZE) + STACK_SIZE, {} };

	runtime.passed[SYS_getpid / 8] = 1 << SYS_getpid % 8;
	EQUAL(ASK(SVC_RUNTIME, &runtime), 0);
}

#define VISITOR(name) static long name(UNUSED long argument)
#define VISIT(function, argument) RAW(SYS_visit, function, argument)

/* How far a visit has come. Other processes can see it. */
static atomic_int *stage;
enum { BEFORE, INSIDE, SENT, DONE, OUTSIDE };

static void begin(void)
{
	stage = map_shared(PAGE);
	install();
}

static double now(void)
{
	struct timespec time;

	OK(clock_gettime(CLOCK_MONOTONIC, &time));
	return time.tv_sec + time.tv_nsec / 1e9;
}

static atomic_int handled;

HANDLER(count) { handled++; }

VISITOR(real_user) { return getuid(); }

CASE(answers, "a runtime answers some calls, passes others on, and makes its own")
{
	pid_t own = getpid(), parent = getppid();

	EQUAL(ASK(SVC_RUNTIME, 8), -EFAULT);
	FAILS(syscall(SYS_visit, real_user), ENOSYS);
	install();
	EQUAL(getuid(), OWN_USER);
	EQUAL(getpid(), own);
	EQUAL(getppid(), parent);
	EQUAL(VISIT(real_user, 0), geteuid());
}

THREAD(get_user) { return (void *)(long)getuid(); }

CASE(children, "threads, forks and vforks that are born in the runtime leave it for the program")
{
	char *command[] = { "sh", "-c", "exit 7", NULL };
	pid_t child;

	install();
	for (int round = 0; round < 20; round++)
		EQUAL(join(start(get_user, NULL)), OWN_USER);
	IN_CHILD(EQUAL(getuid(), OWN_USER); EQUAL(join(start(get_user, NULL)), OWN_USER));
	EQUAL(posix_spawn(&child, "/bin/sh", NULL, NULL, command, environ), 0);
	EQUAL(status_of(child), 7);
	child = OK(vfork());
	if (!child)
		_exit(getuid() == OWN_USER ? 9 : 1);
	EQUAL(status_of(child), 9);
}

static atomic_int inside;
static atomic_bool is_installed;

VISITOR(be_alone)
{
	EQUAL(++inside, 1);
	sched_yield();
	return --inside;
}

THREAD(visit_often)
{
	EVENTUALLY(is_installed);
	for (int round = 0; round < 200; round++)
		EQUAL(VISIT(be_alone, 0), 0);
	return NULL;
}

CASE(borrowing, "threads with no stack for the runtime take turns on the one that was installed")
{
	pthread_t threads[3];

	for (size_t i = 0; i < COUNT(threads); i++)
		threads[i] = start(visit_often, NULL);
	install();
	is_installed = true;
	for (size_t i = 0; i < COUNT(threads); i++)
		join(threads[i]);
}

THREAD(get_handle) { return (void *)ASK(SVC_THREAD, 0); }

CASE(handles, "a thread's handle names it for as long as it can run")
{
	long own = ASK(SVC_THREAD, 0), gone = (long)join(start(get_handle, NULL));

	EXPECT(own && gone && own != gone);
	EQUAL(ASK(SVC_THREAD, own), 1);
	IN_CHILD(EQUAL(ASK(SVC_THREAD, own), 1));
	EVENTUALLY(ASK(SVC_THREAD, gone) == 0);
}

VISITOR(raise_inside)
{
	OK(raise(SIGUSR1));
	for (int round = 0; round < 10; round++)
		sched_yield();
	EQUAL(handled, 0);
	return 5;
}

CASE(held, "a handler runs as soon as its thread has left the runtime, and no sooner")
{
	handle(SIGUSR1, count, 0);
	install();
	EQUAL(VISIT(raise_inside, 0), 5);
	EQUAL(handled, 1);
}

static volatile int visits;

/* The first time, a signal interrupts its read, and it gives the code that it was asked for. */
VISITOR(read_interrupted)
{
	int ends[2];
	char byte;

	if (visits++)
		return 0;
	OK(pipe(ends));
	OK(raise(SIGUSR1));
	EQUAL(RAW(SYS_read, ends[0], &byte, 1), -ERESTARTSYS);
	EQUAL(RAW(SYS_read, ends[0], &byte, 1), -ERESTARTSYS);
	return -argument;
}

static void expect_restart(int flags, int code, bool restarts)
{
	handle(SIGUSR1, count, flags);
	visits = handled = 0;
	EQUAL(VISIT(read_interrupted, code), restarts ? 0 : -EINTR);
	EQUAL(visits, 1 + restarts);
	EQUAL(handled, 1);
}

VISITOR(feign_interruption) { return visits++ ? 0 : -argument; }

CASE(restarts, "an interrupted call fails with EINTR or is made again, as its code and SA_RESTART say")
{
	install();
	expect_restart(0, ERESTARTSYS, false);
	expect_restart(SA_RESTART, ERESTARTSYS, true);
	expect_restart(0, ERESTARTNOINTR, true);
	expect_restart(SA_RESTART, ERESTARTNOHAND, false);
	visits = 0;
	EQUAL(VISIT(feign_interruption, ERESTARTNOHAND), 0);
	EQUAL(visits, 2);
}

static const sigset_t no_signals;

VISITOR(poll_unmasked) { return RAW(SYS_ppoll, NULL, 0, NULL, &no_signals, 8); }

VISITOR(epoll_unmasked)
{
	struct epoll_event event;

	return RAW(SYS_epoll_pwait, argument, &event, 1, -1, &no_signals, 8);
}

CASE(masks, "a signal that only the mask of the runtime's wait lets through reaches its handler")
{
	visitor *waits[] = { poll_unmasked, epoll_unmasked };
	sigset_t mask = {};

	handle(SIGUSR1, count, 0);
	sigaddset(&mask, SIGUSR1);
	OK(sigprocmask(SIG_SETMASK, &mask, NULL));
	install();
	for (size_t i = 0; i < COUNT(waits); i++) {
		OK(raise(SIGUSR1));
		EQUAL(handled, i);
		EQUAL(VISIT(waits[i], OK(epoll_create1(0))), -EINTR);
		EQUAL(handled, i + 1);
		OK(sigprocmask(SIG_SETMASK, NULL, &mask));
		EXPECT(sigismember(&mask, SIGUSR1));
	}
}

static const char unread[64 * PAGE] = { [sizeof(unread) - 1] = 1 };

/* Once it has a signal, it needs new memory and pages of its image. */
VISITOR(work_on)
{
	struct timespec instant = {};
	long sum = 0;

	*stage = INSIDE;
	while (*stage != SENT || RAW(SYS_ppoll, NULL, 0, &instant, NULL, 8) != -ERESTARTNOHAND)
		sched_yield();
	EXPECT(holds(map_filled(MIB, 3), MIB, 3));
	for (size_t at = PAGE - 1; at < sizeof(unread); at += PAGE)
		sum += peek(unread + at);
	EQUAL(sum, 1);
	*stage = DONE;
	return 0;
}

THREAD(visit_and_go_on)
{
	VISIT(work_on, 0);
	*stage = OUTSIDE;
	return NULL;
}

static pid_t signal_inside(int signal)
{
	pid_t child;

	begin();
	child = FORK(visit_and_go_on(NULL));
	EVENTUALLY(*stage == INSIDE);
	OK(kill(child, signal));
	*stage = SENT;
	return child;
}

CASE(killed, "SIGKILL acts as a thread leaves the runtime, whose faults are served until then")
{
	EQUAL(status_of(signal_inside(SIGKILL)), 128 + SIGKILL);
	EQUAL(*stage, DONE);
}

CASE(stopped, "so does SIGSTOP")
{
	pid_t child = signal_inside(SIGSTOP);
	int status;

	EQUAL(waitpid(child, &status, WUNTRACED), child);
	EXPECT(WIFSTOPPED(status));
	EQUAL(*stage, DONE);
	OK(kill(child, SIGCONT));
	EQUAL(status_of(child), 0);
	EQUAL(*stage, OUTSIDE);
}

VISITOR(never_leave)
{
	for (*stage = INSIDE;;)
		sched_yield();
	return 0;
}

THREAD(visit_for_ever) { return (void *)VISIT(never_leave, 0); }

CASE(grace, "a process whose threads never leave the runtime is killed after the grace")
{
	double sent;
	pid_t child;

	begin();
	child = FORK(start(visit_for_ever, NULL); visit_for_ever(NULL));
	EVENTUALLY(*stage == INSIDE);
	sent = now();
	OK(kill(child, SIGKILL));
	EQUAL(status_of(child), 128 + SIGKILL);
	COMPARE(now() - sent, >=, GRACE_SECONDS - 1);
}

VISITOR(exit_all) { _exit(argument); }

VISITOR(exec_shell) { return execl("/bin/sh", "sh", "-c", "exit 3", NULL); }

static void end_beside_visitor(visitor *end, bool from_inside)
{
	*stage = BEFORE;
	EQUAL(status_of(FORK(
		start(visit_and_go_on, NULL);
		EVENTUALLY(*stage == INSIDE);
		*stage = SENT;
		if (from_inside)
			VISIT(end, 3);
		else
			end(3);
	)), 3);
	EQUAL(*stage, DONE);
}

CASE(siblings, "exit_group and execve wait for a sibling that is in the runtime")
{
	begin();
	for (int from_inside = 0; from_inside < 2; from_inside++) {
		end_beside_visitor(exit_all, from_inside);
		end_beside_visitor(exec_shell, from_inside);
	}
}

extern const char load[], trap[];

asm(".global	load, trap\n"
    "load:	ldrb	w0, [x0]\n"
    "		ret\n"
    "trap:	brk	#1\n");

CASE(faults, "a fault in the runtime goes to its recovery, and leaves signals as they were")
{
	int empty = OK(open("/tmp", O_TMPFILE | O_RDWR, 0600));
	char *past_end = OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, empty, 0));
	char *forbidden = OK(mmap(NULL, PAGE, PROT_NONE, ANONYMOUS, -1, 0));
	char *bad[] = { NULL, forbidden, past_end, __builtin_frame_address(0) - 2 * MIB };
	sigset_t all, pending;

	OK(setrlimit(RLIMIT_STACK, &(struct rlimit){ MIB, MIB }));
	sigfillset(&all);
	OK(sigprocmask(SIG_SETMASK, &all, NULL));
	install();
	for (size_t i = 0; i < COUNT(bad); i++) {
		faulted_at = NULL;
		EQUAL(VISIT(load, bad[i]), -EFAULT);
		EQUAL(faulted_at, load);
	}
	EQUAL(VISIT(trap, 0), -EFAULT);
	EQUAL(faulted_at, trap);
	OK(sigpending(&pending));
	EXPECT(!sigismember(&pending, SIGSEGV) && !sigismember(&pending, SIGBUS));
	EQUAL(VISIT(load, map(PAGE)), 0);
	DIES_OF(SIGBUS, peek(past_end));
}

CASE(joining, "a program's image has no instance to join")
{
	FAILS(prctl(PR_BLINDFOLD_EXEC, 1), EINVAL);
}
