// SPDX-License-Identifier: GPL-2.0
/* The Guardian's memory: what a process needs is charged to its cgroup, and comes back wiped. */
#include "internal.h"

#define FRAMES_AT_ONCE		8
#define SPARE_FRAMES		32
/* The smallest block in which the Guardian finds room for a step of its work */
#define MIN_HEAP_ORDER		3
#define MAX_HEAP_ORDER		ilog2(G_MAX_GIFT)
/* What the allocator keeps of a block for itself */
#define HEAP_OVERHEAD		256

static int donate(enum g_gift gift, gfp_t gfp, unsigned int order, u64 owner)
{
	struct page *page = alloc_pages(GFP_KERNEL_ACCOUNT | gfp | __GFP_NOWARN, order);
	u64 status;

	if (!page)
		return -ENOMEM;
	status = guardian(G_DONATE, gift, page_to_phys(page), 1 << order, owner, 0).status;
	if (WARN_ON_ONCE(status != G_OK)) {
		__free_pages(page, order);
		return -ENOMEM;
	}
	return 0;
}

/* Gives a block that holds @bytes. If that is easy, it is twice the size of the last. */
int blindfold_donate_heap(struct blindfold_space *space, u64 bytes)
{
	unsigned int needed = max(get_order(bytes + HEAP_OVERHEAD), MIN_HEAP_ORDER);
	unsigned int order = min_t(unsigned int, READ_ONCE(space->heap_order) + 1, MAX_HEAP_ORDER);
	u64 root = root_of(space->mm);

	if (needed > MAX_HEAP_ORDER)
		return -ENOMEM;
	if (order <= needed || donate(G_GIFT_HEAP, __GFP_NORETRY, order, root)) {
		order = needed;
		if (donate(G_GIFT_HEAP, order > PAGE_ALLOC_COSTLY_ORDER ? __GFP_RETRY_MAYFAIL : 0,
			   order, root))
			return -ENOMEM;
	}
	WRITE_ONCE(space->heap_order, order);
	return 0;
}

int blindfold_donate_object_heap(u64 family)
{
	return donate(G_GIFT_OBJECT_HEAP, 0, MIN_HEAP_ORDER, family);
}

/* Succeeds if it could give any. */
int blindfold_donate_frames(u64 wanted)
{
	u64 given = 0;

	while (given < max_t(u64, wanted, FRAMES_AT_ONCE) && !donate(G_GIFT_FRAMES, 0, 0, 0))
		given++;
	return given ? 0 : -ENOMEM;
}

void blindfold_take_back_heap(void)
{
	struct g_result block;

	while ((block = guardian(G_RECLAIM_HEAP, 0, 0, 0, 0, 0)).status == G_OK)
		__free_pages(pfn_to_page(PHYS_PFN(block.value)), ilog2(block.address));
}

/* With no spare frame, the Guardian first unloads the images that no process runs. */
bool blindfold_take_back_frame(void)
{
	struct g_result frame = guardian(G_RECLAIM, 0, 0, 0, 0, 0);

	if (frame.status == G_OK)
		__free_page(pfn_to_page(PHYS_PFN(frame.value)));
	return frame.status == G_OK;
}

void blindfold_take_back_spares(u64 keep)
{
	while (guardian(G_COUNT, G_SPARE_FRAMES, 0, 0, 0, 0).value > keep &&
	       blindfold_take_back_frame())
		;
}

/* Follows the end of something that the Guardian had memory for. */
void blindfold_take_back_surplus(void)
{
	blindfold_take_back_heap();
	blindfold_take_back_spares(SPARE_FRAMES);
}
