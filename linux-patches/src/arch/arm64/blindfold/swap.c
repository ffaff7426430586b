// SPDX-License-Identifier: GPL-2.0
/* Sealing pages on their way to swap. The kernel keeps each one's seal until its slot is freed. */
#include "internal.h"

#include <linux/pagemap.h>
#include <linux/slab.h>
#include <linux/swap.h>
#include <linux/swapops.h>
#include <linux/xarray.h>

#define GFP_SEAL	(GFP_NOIO | __GFP_NOWARN)

/* By swap entry */
static DEFINE_XARRAY(seals);

/* The record is stored first: a page that was sealed without one would be lost. */
static int seal_one(struct page *page, unsigned long swap_entry)
{
	struct g_seal *seal = xa_load(&seals, swap_entry);

	if (!seal) {
		/* Aligned to its size, so within one page, as the Guardian requires */
		seal = kzalloc(sizeof(*seal), GFP_SEAL);
		if (!seal || xa_is_err(xa_store(&seals, swap_entry, seal, GFP_SEAL))) {
			kfree(seal);
			return -ENOMEM;
		}
	}
	return guardian(G_SEAL, page_to_phys(page), (u64)seal, 0, 0, 0).status ? -EBUSY : 0;
}

/* The page is locked and unmapped. If it is ciphertext already, it keeps its record. */
int blindfold_seal(struct page *page)
{
	int i, error = 0;

	for (i = 0; i < thp_nr_pages(page) && !error; i++)
		if (frame_kind(page_to_pfn(page + i)) == G_CLEAR)
			error = seal_one(page + i, page_private(page) + i);
	return error;
}

/*
 * The page is locked, and about to be mapped. Once it is, it can be hidden at any time, so a write
 * must have finished even if it was never sealed. If unsealing fails, its owner stops at the page.
 */
void blindfold_unseal(struct page *page, unsigned long swap_entry)
{
	struct g_seal *seal;

	wait_on_page_writeback(page);
	seal = xa_load(&seals, swap_entry);
	if (seal && PageUptodate(page))
		guardian(G_UNSEAL, page_to_phys(page), (u64)seal, 0, 0, 0);
}

void blindfold_free_slot(int type, pgoff_t offset)
{
	if (!xa_empty(&seals))
		kfree(xa_erase(&seals, swp_entry(type, offset).val));
}
