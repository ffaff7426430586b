// SPDX-License-Identifier: BSD-3-Clause
/* Threads, thread-local storage and futexes. */
#include "cases.h"

#include <linux/futex.h>
#include <sched.h>
#include <semaphore.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static atomic_int sleeper;
static uint32_t words[2];
static long total;

static long futex(uint32_t *word, int operation, long a, long b, uint32_t *other, long c)
{
	return syscall(SYS_futex, word, operation, a, b, other, c);
}

static void run_four(void *(*function)(void *))
{
	pthread_t threads[4];

	pthread_barrier_init(&barrier, NULL, 4);
	for (long i = 0; i < 4; i++)
		threads[i] = start(function, (void *)i);
	for (long i = 0; i < 4; i++)
		EQUAL(join(threads[i]), i);
}

/* The function stores its id in `sleeper`, and then waits on a futex. */
static pthread_t start_sleeper(void *(*function)(void *), void *argument)
{
	sleeper = 0;
	pthread_t thread = start(function, argument);

	EVENTUALLY(sleeper);
	await_call(sleeper, SYS_futex);
	return thread;
}

static void make_mutex(pthread_mutex_t *lock, int protocol, int robust, int shared)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, protocol);
	pthread_mutexattr_setrobust(&attributes, robust);
	pthread_mutexattr_setpshared(&attributes, shared);
	EQUAL(pthread_mutex_init(lock, &attributes), 0);
}

THREAD(count)
{
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < 1000; i++) {
		EQUAL(pthread_mutex_lock(&mutex), 0);
		long seen = *(volatile long *)&total;

		if (i % 16 == 0)
			sched_yield();
		total = seen + 1;
		EQUAL(pthread_mutex_unlock(&mutex), 0);
	}
	return argument;
}

CASE(contention, "four threads count under a mutex")
{
	run_four(count);
	EQUAL(total, 4000);
}

CASE(pi_contention, "four threads count under a priority-inheriting mutex")
{
	make_mutex(&mutex, PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_STALLED, PTHREAD_PROCESS_PRIVATE);
	contention();
}

static __thread volatile long local = 42;

THREAD(keep_local)
{
	EQUAL(local, 42);
	local = (long)argument;
	for (int i = 0; i < 50; i++) {
		pthread_barrier_wait(&barrier);
		EQUAL(local, argument);
	}
	return argument;
}

CASE(tls, "each thread keeps its own thread-local variables")
{
	run_four(keep_local);
	EQUAL(local, 42);
}

static void clean_up(UNUSED void *argument)
{
	total++;
}

THREAD(leave)
{
	pthread_cleanup_push(clean_up, NULL);
	pthread_exit(argument);
	pthread_cleanup_pop(0);
}

CASE(exit_and_join, "200 threads unwind through pthread_exit, and are joined")
{
	for (long i = 0; i < 200; i++)
		EQUAL(join(start(leave, (void *)i)), i);
	EQUAL(total, 200);
}

THREAD(wait_for_ever)
{
	sem_t never;

	sem_init(&never, 0, 0);
	sleeper = gettid();
	pthread_cleanup_push(clean_up, NULL);
	while (sem_wait(&never))
		;
	pthread_cleanup_pop(0);
	return NULL;
}

CASE(cancel, "a sleeping thread is cancelled")
{
	pthread_t thread = start_sleeper(wait_for_ever, NULL);

	EQUAL(pthread_cancel(thread), 0);
	EQUAL(join(thread), PTHREAD_CANCELED);
	EQUAL(total, 1);
}

THREAD(outlive)
{
	join((pthread_t)argument);
	exit(7);
}

CASE(leader_exits, "a thread joins the first thread, and outlives it")
{
	EQUAL(status_of(FORK(start(outlive, (void *)pthread_self()); pthread_exit(NULL))), 7);
}

THREAD(spin)
{
	for (;;)
		sleeper++;
	return NULL;
}

CASE(exit_group, "exit ends threads that spin and threads that sleep")
{
	for (int i = 0; i < 5; i++)
		EQUAL(status_of(FORK(start_sleeper(wait_for_ever, NULL); start(spin, NULL);
				     start(spin, NULL); usleep(10000); exit(9))), 9);
}

CASE(set_ids, "setresuid reaches every thread")
{
	start_sleeper(wait_for_ever, NULL);
	OK(setresuid(1234, 0, 0));
	EQUAL(field(proc_path(sleeper, "status"), "Uid"), 1234);
}

CASE(wait_errors, "a futex wait compares its word, and times out")
{
	struct timespec brief = { .tv_nsec = 1000000 };

	words[0] = 5;
	FAILS(futex(words, FUTEX_WAIT_PRIVATE, 4, 0, NULL, 0), EAGAIN);
	FAILS(futex(words, FUTEX_WAIT_PRIVATE, 5, (long)&brief, NULL, 0), ETIMEDOUT);
	FAILS(futex(words, FUTEX_WAIT, 5, (long)&brief, NULL, 0), ETIMEDOUT);
	FAILS(futex((void *)map(PAGE), FUTEX_WAIT, 0, (long)&brief, NULL, 0), ETIMEDOUT);
}

THREAD(wait_on)
{
	sleeper = gettid();
	return (void *)futex(argument, FUTEX_WAIT, *(uint32_t *)argument, 0, NULL, 0);
}

CASE(wake_op, "FUTEX_WAKE_OP computes each operation, and wakes by its comparison")
{
	static const uint32_t steps[][3] = {
		{ FUTEX_OP_SET, 12, 12 }, { FUTEX_OP_ADD, 5, 17 }, { FUTEX_OP_ADD, 0xfff, 16 },
		{ FUTEX_OP_OR, 3, 19 }, { FUTEX_OP_ANDN, 2, 17 }, { FUTEX_OP_XOR, 9, 24 },
		{ FUTEX_OP_OR | FUTEX_OP_OPARG_SHIFT, 8, 280 },
	};
	uint32_t *untouched = (void *)map(PAGE);

	for (size_t i = 0; i < COUNT(steps); i++) {
		EQUAL(futex(words, FUTEX_WAKE_OP, 1, 1, untouched,
			    FUTEX_OP(steps[i][0], steps[i][1], FUTEX_OP_CMP_EQ, 0)), 0);
		EQUAL(*untouched, steps[i][2]);
	}
	pthread_t thread = start_sleeper(wait_on, untouched);
	long add_if_281 = FUTEX_OP(FUTEX_OP_ADD, 1, FUTEX_OP_CMP_EQ, 281);

	EQUAL(futex(words, FUTEX_WAKE_OP, 1, 1, untouched, add_if_281), 0);
	EQUAL(futex(words, FUTEX_WAKE_OP, 1, 1, untouched, add_if_281), 1);
	EQUAL(join(thread), 0);
}

CASE(requeue, "FUTEX_CMP_REQUEUE moves a waiter to another word")
{
	pthread_t thread = start_sleeper(wait_on, words);

	FAILS(futex(words, FUTEX_CMP_REQUEUE, 0, 1, words + 1, 1), EAGAIN);
	EQUAL(futex(words, FUTEX_CMP_REQUEUE, 0, 1, words + 1, 0), 1);
	EQUAL(futex(words, FUTEX_WAKE, 1, 0, NULL, 0), 0);
	EQUAL(futex(words + 1, FUTEX_WAKE, 1, 0, NULL, 0), 1);
	EQUAL(join(thread), 0);
}

THREAD(lock_pi)
{
	sleeper = gettid();
	OK(futex(words + 1, FUTEX_LOCK_PI, 0, 0, NULL, 0));
	EQUAL(words[1] & FUTEX_TID_MASK, gettid());
	return (void *)futex(words + 1, FUTEX_UNLOCK_PI, 0, 0, NULL, 0);
}

CASE(pi_handover, "a PI futex names its owner, and passes to its waiter")
{
	OK(futex(words + 1, FUTEX_TRYLOCK_PI, 0, 0, NULL, 0));
	EQUAL(words[1], gettid());
	FAILS(futex(words + 1, FUTEX_LOCK_PI, 0, 0, NULL, 0), EDEADLK);
	pthread_t thread = start_sleeper(lock_pi, NULL);

	EQUAL(words[1], gettid() | FUTEX_WAITERS);
	OK(futex(words + 1, FUTEX_UNLOCK_PI, 0, 0, NULL, 0));
	EQUAL(join(thread), 0);
	EQUAL(words[1], 0);
}

THREAD(wait_for_pi)
{
	sleeper = gettid();
	OK(futex(words, FUTEX_WAIT_REQUEUE_PI, 0, 0, words + 1, 0));
	EQUAL(words[1] & FUTEX_TID_MASK, gettid());
	return (void *)futex(words + 1, FUTEX_UNLOCK_PI, 0, 0, NULL, 0);
}

static void requeue_to_pi(bool held)
{
	pthread_t thread = start_sleeper(wait_for_pi, NULL);

	words[1] = held ? gettid() : 0;
	EQUAL(futex(words, FUTEX_CMP_REQUEUE_PI, 1, 1, words + 1, 0), 1);
	if (held)
		OK(futex(words + 1, FUTEX_UNLOCK_PI, 0, 0, NULL, 0));
	EQUAL(join(thread), 0);
	EQUAL(words[1], 0);
}

CASE(requeue_pi_free, "FUTEX_CMP_REQUEUE_PI gives a waiter a free lock")
{
	requeue_to_pi(false);
}

CASE(requeue_pi_held, "FUTEX_CMP_REQUEUE_PI queues a waiter on a held lock")
{
	requeue_to_pi(true);
}

THREAD(die_holding)
{
	EQUAL(pthread_mutex_lock(&mutex), 0);
	sleeper = 1;
	if (argument)
		EVENTUALLY(*(volatile int *)&mutex.__data.__lock & FUTEX_WAITERS);
	return NULL;
}

static void recover(pthread_mutex_t *lock)
{
	EQUAL(pthread_mutex_lock(lock), EOWNERDEAD);
	EQUAL(pthread_mutex_consistent(lock), 0);
	EQUAL(pthread_mutex_unlock(lock), 0);
}

static void survive_thread(int protocol)
{
	make_mutex(&mutex, protocol, PTHREAD_MUTEX_ROBUST, PTHREAD_PROCESS_PRIVATE);
	join(start(die_holding, NULL));
	recover(&mutex);
	sleeper = 0;
	start(die_holding, "until there is a waiter");
	EVENTUALLY(sleeper);
	recover(&mutex);
}

CASE(robust, "a robust mutex reports a thread's death, with or without a waiter")
{
	survive_thread(PTHREAD_PRIO_NONE);
}

CASE(robust_pi, "so does one that inherits priority")
{
	survive_thread(PTHREAD_PRIO_INHERIT);
}

CASE(robust_shared, "a shared robust mutex reports an exit, an exec, a crash and a kill")
{
	pthread_mutex_t *lock = map_shared(PAGE);

	for (int pi = 0; pi < 2; pi++) {
		make_mutex(lock, pi ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE,
			   PTHREAD_MUTEX_ROBUST, PTHREAD_PROCESS_SHARED);
		IN_CHILD(pthread_mutex_lock(lock));
		recover(lock);
		IN_CHILD(pthread_mutex_lock(lock); OK(execlp("true", "true", NULL)));
		recover(lock);
		DIES_OF(SIGTRAP, pthread_mutex_lock(lock); __builtin_trap());
		recover(lock);

		pid_t parent = getpid(), child = FORK(pthread_mutex_lock(lock); start(spin, NULL);
			await_call(parent, SYS_futex); raise(SIGKILL));

		EVENTUALLY(*(volatile int *)&lock->__data.__lock);
		recover(lock);
		EQUAL(status_of(child), 128 + SIGKILL);
	}
}

CASE(shared_futex, "two processes take turns through semaphores in shared memory")
{
	struct { sem_t ping, pong; long turns; } *shared = map_shared(PAGE);

	sem_init(&shared->ping, 1, 0);
	sem_init(&shared->pong, 1, 0);
	pid_t child = FORK(for (int i = 0; i < 100; i++) {
		OK(sem_wait(&shared->ping));
		shared->turns++;
		OK(sem_post(&shared->pong));
	});

	for (int i = 1; i <= 100; i++) {
		OK(sem_post(&shared->ping));
		OK(sem_wait(&shared->pong));
		EQUAL(shared->turns, i);
	}
	EQUAL(status_of(child), 0);
}

THREAD(remap)
{
	for (long i = 1; i <= 100; i++) {
		char *memory = map(4 * PAGE);

		EXPECT(holds(memory, 4 * PAGE, 0));
		fill(memory, 4 * PAGE, i);
		OK(mprotect(memory, 4 * PAGE, PROT_READ));
		memory = OK(mremap(memory, 4 * PAGE, 64 * PAGE, MREMAP_MAYMOVE));
		EXPECT(holds(memory, 4 * PAGE, i));
		OK(munmap(memory, 64 * PAGE));
	}
	return argument;
}

CASE(concurrent_maps, "four threads map, protect, move and unmap at once")
{
	run_four(remap);
}

static atomic_long *untouched;

THREAD(touch_all)
{
	pthread_barrier_wait(&barrier);
	for (size_t page = 0; page < 256; page++)
		untouched[page * PAGE / 8]++;
	return argument;
}

CASE(concurrent_faults, "four threads first touch the same pages at once")
{
	untouched = (void *)map(256 * PAGE);
	run_four(touch_all);
	for (size_t page = 0; page < 256; page++)
		EQUAL(untouched[page * PAGE / 8], 4);
}
