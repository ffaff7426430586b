// SPDX-License-Identifier: BSD-3-Clause
/* Scenes in which threads and children start, run, wait and end. */
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#include "victim.h"

static void spins(void)
{
	register __u64 x0 asm("x0");

	attacked(SYS_write, NO_FILE, AT_BUFFER, WORD);
	/* A second copy of this thread must keep off the first one's stack. */
	if (mailbox->returns++)
		next_call();
	word_at(AT_SECRET);
	x0 = SECRET;
	asm volatile("str x0, %[spinning]\n"
		     "1: ldar x1, %[done]\n"
		     "cbz x1, 1b\n"
		     : "+r"(x0), [spinning] "=Q"(mailbox->spinning)
		     : [done] "Q"(mailbox->done)
		     : "x1", "memory");
	places[X0].seen = x0;
}

/* The child reads the secret's page, writes the other, and lives as long as its parent. */
static void start_child(void)
{
	int ready[2], parent[2];
	char byte;

	if (pipe(ready) || pipe(parent))
		finish("no pipe");
	if (!fork()) {
		word_at(AT_SECRET);
		word_at(AT_OTHER) = CHILDS;
		close(parent[1]);
		close(ready[1]);
		_exit(read(parent[0], &byte, 1));
	}
	close(ready[1]);
	/* Locking again takes the faults that the fork has left in the program and its stack. */
	if (read(ready[0], &byte, 1) || mlock((void *)(mailbox->stack - PAGE), 2 * PAGE) ||
	    mlock(places, sizeof(places)))
		finish("no child");
	look(BLANK);
}

static void has_child(void)
{
	start_child();
	writes();
}

static void shares_and_updates(void)
{
	start_child();
	updates();
}

static void *idle(void *started)
{
	pthread_barrier_wait(started);
	pause();
	finish("hijacked");
}

/* Once the module ends its wait, it gets the secret's page into its TLB, and later writes it. */
static void *writer(void *started)
{
	pthread_barrier_wait(started);
	call(SYS_ppoll, 0, 0, 0, 0, 0);
	word_at(AT_SECRET) = SECRET;
	__atomic_store_n(&mailbox->spinning, 1, __ATOMIC_RELEASE);
	while (!__atomic_load_n(&mailbox->done, __ATOMIC_ACQUIRE))
		;
	word_at(AT_SECRET) = NEWER;
	next_call();
	return NULL;
}

void start_sibling(void *(*function)(void *))
{
	static pthread_barrier_t started;
	pthread_t thread;

	pthread_barrier_init(&started, NULL, 2);
	pthread_create(&thread, NULL, function, &started);
	pthread_barrier_wait(&started);
}

static void has_sibling(void)
{
	start_sibling(idle);
	writes();
}

static void has_writer(void)
{
	places[SECRET_PAGE].expected = NEWER;
	start_sibling(writer);
	writes();
}

static void forks_beside_writer(void)
{
	places[SECRET_PAGE].expected = NEWER;
	start_sibling(writer);
	attacked(SYS_clone, SIGCHLD);
	next_call();
}

static void takes_held_lock(void)
{
	int owner = 1;

	judge(attacked(SYS_futex, &owner, FUTEX_LOCK_PI_PRIVATE));
}

static void forks(void)
{
	pid_t parent = getpid();
	long result = attacked(SYS_clone, SIGCHLD);

	if (!result && getpid() != parent)
		_exit(0);
	next_call();
	finish(result < 0 ? "failed" : result ? "parent" : "child");
}

static void forks_with_id(void)
{
	judge(attacked(SYS_clone, CLONE_PARENT_SETTID | SIGCHLD, 0, AT_BUFFER));
}

static void vforks(void)
{
	if (!attacked(SYS_clone, CLONE_VM | CLONE_VFORK | SIGCHLD))
		call(SYS_exit, 0, 0, 0, 0, 0);
	next_call();
	finish("parent");
}

static void exits(void)
{
	puts("exiting");
	fflush(stdout);
	attacked(SYS_exit_group, 0);
	finish("returned");
}

static void exits_thread(void)
{
	attacked(SYS_exit, 0);
}

const struct scene thread_scenes[] = {
	SCENE(spins), SCENE(has_child), SCENE(shares_and_updates), SCENE(has_sibling),
	SCENE(has_writer), SCENE(forks_beside_writer), SCENE(takes_held_lock), SCENE(forks),
	SCENE(forks_with_id), SCENE(vforks), SCENE(exits), SCENE(exits_thread),
	{}
};
