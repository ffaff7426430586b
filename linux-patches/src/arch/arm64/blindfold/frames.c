// SPDX-License-Identifier: GPL-2.0
/* What the kernel can no longer do itself: load a root, and copy or wipe clear text. */
#include "internal.h"

#include <asm/mmu_context.h>

static_assert(BLINDFOLD_FREES <= G_MAX_BATCH);

void blindfold_unload_root(void)
{
	guardian(G_SWITCH_MM, 0, 0, 0, 0, 0);
}

void blindfold_switch_mm(struct mm_struct *mm)
{
	u64 root = blindfold_mm(mm) ? 0 : root_of(mm);
	u64 status = guardian(G_SWITCH_MM, root, ASID(mm), 0, 0, 0).status;

	/* The last process's tables must not stay in place. */
	if (WARN_ONCE(status != G_OK, "blindfold: root refused (%#llx)\n", status))
		blindfold_unload_root();
}

/*
 * Turns an ordinary tree back into plain memory. While another core has it loaded the Guardian
 * declines, and the tree is then taken apart call by call.
 */
void blindfold_free_root(struct mm_struct *mm)
{
	if (frame_kind(PHYS_PFN(root_of(mm))) == G_TABLE)
		guardian(G_FREE_VMA, root_of(mm), 0, 0, 0, 0);
}

void blindfold_free_pages(struct page *page, unsigned long count)
{
	unsigned long pfn = page_to_pfn(page), end = pfn + count;

	do {
		if (unlikely(frame_kind(pfn) == G_CLEAR))
			WARN_ON_ONCE(guardian(G_FREE_VMA, PFN_PHYS(pfn), 0, 0, 0, 0).status);
	} while (++pfn < end);
}

/* What the Guardian leaves of a list, that function finds. */
void blindfold_free_now(struct blindfold_frees *frees)
{
	if (frees->count)
		guardian(G_FREE_FRAMES, (u64)frees->frames, frees->count, 0, 0, 0);
	frees->count = 0;
}

void blindfold_free_soon(struct blindfold_frees *frees, struct page *page)
{
	if (frame_kind(page_to_pfn(page)) != G_CLEAR)
		return;
	frees->frames[frees->count++] = page_to_phys(page);
	if (frees->count == BLINDFOLD_FREES)
		blindfold_free_now(frees);
}

/*
 * Returns false if the kernel can copy the page itself. It cannot tell while the page is @mapped
 * in a sensitive process, where a touch on another core may hide it.
 */
bool blindfold_copy_page(struct page *to, struct page *from, bool mapped)
{
	if (!mapped && frame_kind(page_to_pfn(from)) != G_CLEAR &&
	    frame_kind(page_to_pfn(to)) != G_CLEAR)
		return false;
	WARN_ON_ONCE(guardian(G_COPY_PAGE, page_to_phys(to), page_to_phys(from), 0, 0, 0).status);
	return true;
}
