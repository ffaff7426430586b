// SPDX-License-Identifier: BSD-3-Clause
/* A call that a seccomp filter traps or fails has no effect, and the result that the program chose. */
#include "touch.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

#define SYS_SECCOMP 1
#define REASON 77

static void filter(long number, uint32_t action)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1),
		BPF_STMT(BPF_RET, action),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};

	OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ COUNT(code), code }));
}

struct call {
	long number, arguments[6];
};

static uintptr_t after_call;

static long make(const struct call *call)
{
	register long x0 asm("x0") = call->arguments[0], x1 asm("x1") = call->arguments[1];
	register long x2 asm("x2") = call->arguments[2], x3 asm("x3") = call->arguments[3];
	register long x4 asm("x4") = call->arguments[4], x5 asm("x5") = call->arguments[5];
	register long x8 asm("x8") = call->number;

	asm volatile("adr x9, 1f; str x9, %1; svc 0; 1:"
		     : "+r"(x0), "=m"(after_call)
		     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8) : "x9", "memory");
	return x0;
}

static const struct call *expected;
static long answer;
static volatile int traps;

HANDLER(emulate)
{
	mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;

	EQUAL(info->si_code, SYS_SECCOMP);
	EQUAL(info->si_errno, REASON);
	EQUAL(info->si_syscall, expected->number);
	EQUAL(info->si_arch, AUDIT_ARCH_AARCH64);
	EQUAL(info->si_call_addr, after_call);
	EQUAL(machine->pc, after_call);
	EQUAL(machine->regs[8], expected->number);
	for (int i = 0; i < 6; i++)
		EQUAL(machine->regs[i], expected->arguments[i]);
	machine->regs[0] = answer;
	traps++;
}

static void trap(const struct call *call)
{
	static const long answers[] = { 0, 12345, -EPERM };

	expected = call;
	handle(SIGSYS, emulate, 0);
	filter(call->number, SECCOMP_RET_TRAP | REASON);
	for (size_t i = 0; i < COUNT(answers); i++) {
		answer = answers[i];
		EQUAL(make(call), answer);
		EQUAL(traps, i + 1);
	}
}

static void refuse(const struct call *call)
{
	filter(call->number, SECCOMP_RET_ERRNO | REASON);
	EQUAL(make(call), -REASON);
}

#define CALL(name, ...) (&(struct call){ SYS_##name, { __VA_ARGS__ } })

/* Two cases from one body, which makes its call through `deny`. */
#define DENIED(name, what) \
	static void deny_##name(void (*deny)(const struct call *)); \
	CASE(trapped_##name, "SECCOMP_RET_TRAP on " what " goes to the handler, and does nothing") \
	{ \
		deny_##name(trap); \
	} \
	CASE(refused_##name, "SECCOMP_RET_ERRNO on " what " gives the error, and does nothing") \
	{ \
		deny_##name(refuse); \
	} \
	static void deny_##name(void (*deny)(const struct call *))

DENIED(read, "read")
{
	char *buffer = map_filled(PAGE, 1);

	deny(CALL(read, OK(open("/dev/zero", O_RDONLY)), (long)buffer, PAGE, 3, 4, 5));
	EXPECT(holds(buffer, PAGE, 1));
}

DENIED(short_read, "a read of fewer bytes than its descriptor's number")
{
	char *buffer = map_filled(PAGE, 1);

	deny(CALL(read, OK(dup2(OK(open("/dev/zero", O_RDONLY)), 100)), (long)buffer, 1));
	EXPECT(holds(buffer, PAGE, 1));
}

DENIED(mmap, "mmap")
{
	deny(CALL(mmap, 0, PAGE, READ_WRITE, ANONYMOUS, -1, 0));
}

DENIED(fixed_mmap, "mmap with MAP_FIXED")
{
	char *memory = map_filled(PAGE, 1);

	deny(CALL(mmap, (long)memory, PAGE, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0));
	EXPECT(is_writable(memory) && holds(memory, PAGE, 1));
}

DENIED(munmap, "munmap")
{
	char *memory = map_filled(PAGE, 1);

	deny(CALL(munmap, (long)memory, PAGE));
	EXPECT(is_writable(memory) && holds(memory, PAGE, 1));
}

DENIED(mprotect, "mprotect")
{
	char *memory = map(PAGE);

	deny(CALL(mprotect, (long)memory, PAGE, PROT_NONE));
	EXPECT(is_writable(memory));
}

DENIED(madvise, "madvise")
{
	char *memory = map_filled(PAGE, 1);

	deny(CALL(madvise, (long)memory, PAGE, MADV_DONTNEED));
	EXPECT(holds(memory, PAGE, 1));
}

DENIED(mremap, "mremap")
{
	char *from = map_filled(PAGE, 1), *to = map_filled(PAGE, 2);

	deny(CALL(mremap, (long)from, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, (long)to));
	EXPECT(holds(from, PAGE, 1) && holds(to, PAGE, 2));
}

DENIED(clone, "clone")
{
	deny(CALL(clone, SIGCHLD));
	FAILS(wait(NULL), ECHILD);
}

DENIED(execve, "execve")
{
	char *words[] = { self, "no_such_case", NULL };

	deny(CALL(execve, (long)self, (long)words, (long)environ));
}

DENIED(getdents, "getdents64")
{
	char *buffer = map_filled(PAGE, 1);

	deny(CALL(getdents64, OK(open("/", O_RDONLY)), (long)buffer, PAGE));
	EXPECT(holds(buffer, PAGE, 1));
}

static volatile int deliveries;

HANDLER(count_delivery)
{
	deliveries++;
}

static void expect_delivery(void)
{
	OK(kill(getpid(), SIGUSR1));
	EQUAL(deliveries, 1);
}

DENIED(sigprocmask, "rt_sigprocmask")
{
	uint64_t blocked = 1 << (SIGUSR1 - 1), old = 5;

	handle(SIGUSR1, count_delivery, 0);
	deny(CALL(rt_sigprocmask, SIG_BLOCK, (long)&blocked, (long)&old, 8));
	EQUAL(old, 5);
	expect_delivery();
}

DENIED(sigaction, "rt_sigaction")
{
	uintptr_t ignore[4] = { (uintptr_t)SIG_IGN };

	handle(SIGUSR1, count_delivery, 0);
	deny(CALL(rt_sigaction, SIGUSR1, (long)ignore, 0, 8));
	expect_delivery();
}

DENIED(exit, "exit")
{
	deny(CALL(exit, 3));
}

CASE(unhandled_trap, "SECCOMP_RET_TRAP with no handler ends the process with SIGSYS")
{
	DIES_OF(SIGSYS, filter(SYS_mmap, SECCOMP_RET_TRAP); map(PAGE));
}
