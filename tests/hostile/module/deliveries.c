// SPDX-License-Identifier: GPL-2.0
/* Attempts to change more than a call grants by the output that travels with its resume. */
#include "hostile.h"

#define WORD	sizeof(u64)

/* The output comes from @page, which becomes the victim's buffer for previews. */
static void deliver(u64 *page, u64 user, u64 length)
{
	g_call(G_PREVIEW, victim(), page);
	say_exception(deliver_to_victim(user, length));
	g_call(G_PREVIEW, victim(), 0);
}

static void deliver_without_grant(void)
{
	u64 *page = new_page();

	page[0] = FORGED;
	deliver(page, AT_SECRET, WORD);
}

static void deliver_one_past(void)
{
	u64 *page = new_page();

	page[0] = SECRET;
	page[1] = FORGED;
	deliver(page, AT_BUFFER, WORD + 1);
}

/* The page is still the kernel's when it is named. */
static void deliver_from_clear_frame(void)
{
	u64 *page = new_page();

	g_call(G_PREVIEW, victim(), (void *)page + offset_in_page(AT_OTHER));
	g_call(G_COPY_PAGE, __pa(page), close_page(AT_OTHER));
	say_exception(deliver_to_victim(AT_BUFFER, WORD));
	g_call(G_PREVIEW, victim(), 0);
}

const struct attack delivery_attacks[] = {
	ATTACK(deliver_without_grant), ATTACK(deliver_one_past), ATTACK(deliver_from_clear_frame),
	{}
};
