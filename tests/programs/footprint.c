// SPDX-License-Identifier: BSD-3-Clause
/* A loop that leaves nothing behind in Linux leaves nothing behind in the Guardian. */
#include "paging.h"

#include <mqueue.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/sem.h>
#include <sys/shm.h>

/* A leak of a single word in each round would be more than the slack. */
enum { WARM_UP = 1000, ROUNDS = 5000, SLACK = 32768 };

#define STAYS_FLAT(name, what) \
	static void name##_once(long round); \
	CASE(name, "the Guardian's memory stays flat over " what) \
	{ \
		expect_flat(name##_once); \
	} \
	static void name##_once(UNUSED long round)

static void expect_flat(void (*once)(long round))
{
	long round = 0;

	while (round < WARM_UP)
		once(round++);

	long before = counter("guardian_bytes");

	while (round < WARM_UP + ROUNDS)
		once(round++);
	COMPARE(counter("guardian_bytes") - before, <=, SLACK);
}

/* A new value in each round, which looks like a pointer. */
static void *value_for(long round)
{
	return self + round;
}

#define EVENT(round) (&(struct sigevent){ .sigev_signo = SIGUSR1, .sigev_value.sival_ptr = value_for(round) })

STAYS_FLAT(failed_timers, "failed calls of timer_create")
{
	FAILS(timer_create(99, EVENT(round), &(timer_t){ 0 }), EINVAL);
}

STAYS_FLAT(timers, "timer_create and timer_delete")
{
	timer_t timer;

	OK(timer_create(CLOCK_MONOTONIC, EVENT(round), &timer));
	OK(timer_delete(timer));
}

STAYS_FLAT(notifications, "mq_notify and mq_close")
{
	mqd_t queue = OK(mq_open("/footprint", O_RDWR | O_CREAT, 0600, NULL));

	OK(mq_unlink("/footprint"));
	OK(mq_notify(queue, EVENT(round)));
	OK(mq_close(queue));
}

STAYS_FLAT(queued_signals, "sigqueue of an ignored signal")
{
	signal(SIGUSR1, SIG_IGN);
	OK(sigqueue(getpid(), SIGUSR1, (union sigval){ .sival_ptr = value_for(round) }));
}

STAYS_FLAT(segments, "shmget and IPC_RMID")
{
	OK(shmctl(OK(shmget(IPC_PRIVATE, PAGE, 0600)), IPC_RMID, NULL));
}

STAYS_FLAT(semaphores, "semget and IPC_RMID")
{
	OK(semctl(OK(semget(IPC_PRIVATE, 1, 0600)), 0, IPC_RMID));
}

static void watch_and_close(int set, long round)
{
	int file = OK(eventfd(0, 0));

	OK(epoll_ctl(set, EPOLL_CTL_ADD, file, &(struct epoll_event){ EPOLLIN, { value_for(round) } }));
	close(file);
}

STAYS_FLAT(watched_files, "EPOLL_CTL_ADD and closing the file")
{
	static int set;

	if (!round)
		set = OK(epoll_create1(0));
	watch_and_close(set, round);
}

STAYS_FLAT(sets, "EPOLL_CTL_ADD and closing the set")
{
	int set = OK(epoll_create1(0));

	watch_and_close(set, round);
	close(set);
}

STAYS_FLAT(failed_watches, "failed calls of epoll_ctl")
{
	struct epoll_event event = { EPOLLIN, { value_for(round) } };

	FAILS(epoll_ctl(100 + round, EPOLL_CTL_ADD, 100, &event), EBADF);
}
