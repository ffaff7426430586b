// SPDX-License-Identifier: BSD-3-Clause
/* Scenes that change a page, or ask for more memory. */
#include <sys/mman.h>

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

const struct scene memory_scenes[] = {
	SCENE(updates), SCENE(discards), SCENE(maps), SCENE(maps_fixed), SCENE(remaps),
	SCENE(breaks), SCENE(breaks_into_mapping),
	{}
};
