// SPDX-License-Identifier: BSD-3-Clause
/*
 * Usage: pinned SCENE
 * Programs whose pages something tries to take away while they are in a window.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "cue.h"
#include "profiler/lone-page.h"

#define PAGE	4096
#define ROUNDS	20
#define DATA	(PROT_READ | PROT_WRITE)

static atomic_bool finished;

static void *map(unsigned long address, int flags, int file)
{
	void *page = mmap((void *)address, PAGE, DATA, flags, file, 0);

	if (page == MAP_FAILED)
		err(1, "mmap");
	return page;
}

/* For the profiler's second core */
static void spin(void)
{
	volatile char *page = map(LONE_PAGE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);

	grow_stack();
	*page = 1;
	begin_watch("pins");
	for (;;)
		;
}

static void move_to_core(int core)
{
	cpu_set_t cores;

	CPU_ZERO(&cores);
	CPU_SET(core, &cores);
	if (sched_setaffinity(0, sizeof(cores), &cores))
		err(1, "sched_setaffinity");
}

static void *count_up(void *counter)
{
	long own = 0;

	move_to_core(1);
	while (!finished)
		if (atomic_fetch_add((atomic_long *)counter, 1) != own++)
			errx(1, "a write was lost");
	return NULL;
}

/* Linux itself ages, evicts, write-protects and replaces the page of a thread that is running. */
static void crowd(void)
{
	atomic_long *counter = map(0, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	pthread_t thread;
	int status;

	/* Linux can evict a new page only from the core that first touched it. */
	move_to_core(0);
	*counter = 0;
	if (pthread_create(&thread, NULL, count_up, counter))
		errx(1, "pthread_create");
	for (int step = 0; step < 4 * ROUNDS; step++) {
		for (long seen = *counter; *counter == seen;)
			;
		if (step % 4 < 2 && madvise(counter, PAGE, step % 4 ? MADV_PAGEOUT : MADV_COLD))
			err(1, "madvise");
		if (step % 4 == 2 && mprotect(counter, PAGE, DATA))
			err(1, "mprotect");
		if (step % 4 != 3)
			continue;
		if (!fork()) {
			long copy = *counter;

			usleep(1000);
			_exit(*counter != copy);
		}
		if (wait(&status) < 0 || status)
			errx(1, "the child's copy changed, or it failed");
	}
	finished = true;
	pthread_join(thread, NULL);
}

static void truncate_mapped_file(bool in_child)
{
	int file = memfd_create("short-lived", 0);

	if (ftruncate(file, PAGE))
		err(1, "ftruncate");
	*(volatile char *)map(0, MAP_SHARED, file) = 1;
	if (in_child && fork())
		wait(NULL);
	else if (ftruncate(file, 0))
		err(1, "ftruncate");
}

/* The window's own pages come straight back, and the rest stay in swap until they are read. */
static void swap(void)
{
	static _Alignas(PAGE) volatile long pages[512][PAGE / sizeof(long)];

	move_to_core(0);
	for (int round = 1; round <= 3; round++)
		for (int page = 0; page < 512; page++) {
			if (pages[page][0] != page * (round - 1))
				errx(1, "a page changed");
			pages[page][0] = page * round;
			if (page % 100 == 0 && madvise((void *)pages, sizeof(pages), MADV_PAGEOUT))
				err(1, "madvise");
		}
}

/* Linux protects the page before it meets the hole, and then fails. */
static void half_protect(void)
{
	volatile char *page = map(LONE_PAGE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);

	*page = 1;
	if (!mprotect((void *)page, 2 * PAGE, PROT_READ))
		errx(1, "mprotect missed the hole");
	if (*page != 1)
		errx(1, "the page changed");
}

int main(int count, char **words)
{
	const char *scene = count == 2 ? words[1] : "";

	if (!strcmp(scene, "spin"))
		spin();
	else if (!strcmp(scene, "crowd"))
		crowd();
	else if (!strcmp(scene, "swap"))
		swap();
	else if (!strcmp(scene, "truncate"))
		truncate_mapped_file(false);
	else if (!strcmp(scene, "truncate_in_child"))
		truncate_mapped_file(true);
	else if (!strcmp(scene, "half_protect"))
		half_protect();
	else
		errx(2, "usage: pinned SCENE");
}
