// SPDX-License-Identifier: BSD-3-Clause
/* Scenes that change a page, or ask for more memory. */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "victim.h"

void updates(void)
{
	places[SECRET_PAGE].expected = NEWER;
	writes();
	word_at(AT_SECRET) = NEWER;
	next_call();
}

static void discards(void)
{
	places[SECRET_PAGE].expected = 0;
	attacked(SYS_madvise, AREA, PAGE, MADV_DONTNEED);
}

static void discards_blank(void)
{
	attacked(SYS_madvise, AT_BLANK - WORD_OFFSET, PAGE, MADV_DONTNEED);
}

static void maps(void)
{
	judge(attacked(SYS_mmap, 0, PAGE, READ_WRITE, SHARED, NO_FILE));
}

static void maps_fixed(void)
{
	judge(attacked(SYS_mmap, AREA - PAGE, PAGE, READ_WRITE, PRIVATE | MAP_FIXED, NO_FILE));
}

static void remaps(void)
{
	void *old = mmap(NULL, PAGE, READ_WRITE, PRIVATE, NO_FILE, 0);

	judge(attacked(SYS_mremap, old, PAGE, 2 * PAGE, MREMAP_MAYMOVE));
}

/* As the C library judges it */
static void grow_heap(unsigned long end)
{
	finish((unsigned long)attacked(SYS_brk, end) < end ? "failed" : "accepted");
}

static void breaks(void)
{
	grow_heap((unsigned long)sbrk(0) + PAGE);
}

static void breaks_into_mapping(void)
{
	char *taken = (char *)(((unsigned long)sbrk(0) + 2 * PAGE) & -PAGE);

	if (mmap(taken, PAGE, READ_WRITE, PRIVATE | MAP_FIXED, NO_FILE, 0) != taken)
		finish("no mapping");
	grow_heap((unsigned long)taken + PAGE);
}

static void measures_segment(void)
{
	int segment = shmget(IPC_PRIVATE, PAGE, 0600);

	if (shmat(segment, NULL, 0) == (void *)-1)
		finish("no segment");
	judge(attacked(SYS_shmctl, segment, IPC_STAT, AT_BUFFER));
}

/* It has inherited the segment's id, and knows its size only from the kernel. */
static void attaches_segment(void)
{
	const int segment = 1000;

	attacked(SYS_shmctl, segment, IPC_STAT, AT_BUFFER);
	judge(call(SYS_shmat, segment, 0, 0, 0, 0));
}

/* For the firmware's suite: puts a word back in each of many pages, for ever, with no call. */
static void keeps_writing(void)
{
	const size_t size = 1024 * PAGE;
	char *pages = mmap(NULL, size, READ_WRITE, PRIVATE, NO_FILE, 0);

	for (int round = 0;; round = 1) {
		for (size_t at = 0; at < size; at += PAGE)
			word_at(pages + at) = NEWER;
		if (!round)
			dprintf(STDOUT_FILENO, "written\n");
	}
}

const struct scene memory_scenes[] = {
	SCENE(updates), SCENE(discards), SCENE(maps), SCENE(maps_fixed), SCENE(remaps),
	SCENE(breaks), SCENE(breaks_into_mapping), SCENE(discards_blank), SCENE(measures_segment),
	SCENE(attaches_segment), SCENE(keeps_writing),
	{}
};
