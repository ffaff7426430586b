// SPDX-License-Identifier: BSD-3-Clause
/* Scenes with a runtime, whose one call runs the function that it is given. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>

#include "victim.h"

#define SYS_visit 1000
#define ERESTARTSYS 512L

#define visit(function, argument) syscall(SYS_visit, argument, function)

extern const char runtime_entry[] __attribute__((visibility("hidden")));

asm(".global runtime_entry\n"
    "runtime_entry: blr x1\n"
    "mov x1, #0\n"
    "svc #9\n");

static void recover(void)
{
	next_call();
	finish("recovered");
}

static void install(void)
{
	static _Alignas(16) char stack[8 * PAGE];
	struct {
		const void *handler, *recovery, *stack;
		char passed[64];
	} runtime = { runtime_entry, recover, stack + sizeof(stack), {} };
	register void *x0 asm("x0");

	memset(runtime.passed, -1, sizeof(runtime.passed));
	x0 = &runtime;
	asm volatile("svc #8" : "+r"(x0) : : "memory");
}

static void handler(int signal)
{
	(void)signal;
	finish("handled");
}

static long write_and_look(long result)
{
	attacked(SYS_write, NO_FILE, AT_BUFFER, WORD);
	look(BLANK);
	return result;
}

static void visits(void)
{
	signal(SIGUSR1, handler);
	install();
	visit(write_and_look, 0);
}

static void is_interrupted(void)
{
	install();
	visit(write_and_look, -ERESTARTSYS);
	finish(errno == EINTR ? "interrupted" : "failed");
}

/* Two threads that run this on one stack keep their words in one place. */
static void keep(__u64 value)
{
	volatile __u64 word = value;

	if (value == SECRET)
		attacked(SYS_write, NO_FILE, AT_BUFFER, WORD);
	else
		next_call();
	finish(name_of(word));
}

static void wait_for_ever(void)
{
	call(SYS_ppoll, 0, 0, 0, 0, 0);
}

static void *visit_when_woken(void *started)
{
	pthread_barrier_wait(started);
	wait_for_ever();
	visit(keep, OTHER);
	return NULL;
}

static void visits_beside_sibling(void)
{
	install();
	start_sibling(visit_when_woken);
	visit(keep, SECRET);
}

static void *wait_inside(void *started)
{
	pthread_barrier_wait(started);
	visit(wait_for_ever, 0);
	return NULL;
}

static void has_visiting_sibling(void)
{
	install();
	start_sibling(wait_inside);
	writes();
}

static void call_again(void)
{
	next_call();
}

static void vforks_visitor(void)
{
	install();
	if (!attacked(SYS_clone, CLONE_VM | CLONE_VFORK | SIGCHLD))
		visit(call_again, 0);
	next_call();
	finish("parent");
}

static void asks_after_thread(void)
{
	register __u64 x0 asm("x0");
	__u64 answer;

	attacked(SYS_write, NO_FILE, AT_BUFFER, WORD);
	x0 = mailbox->thread;
	asm volatile("svc #11" : "+r"(x0));
	answer = x0;
	next_call();
	finish(answer ? "kin" : "stranger");
}

const struct scene runtime_scenes[] = {
	SCENE(visits), SCENE(is_interrupted), SCENE(visits_beside_sibling),
	SCENE(has_visiting_sibling), SCENE(vforks_visitor), SCENE(asks_after_thread),
	{}
};
