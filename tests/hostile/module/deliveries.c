// SPDX-License-Identifier: GPL-2.0
/* Attempts to change more than a call grants by the output that travels with its resume. */
#include "hostile.h"

#define WORD	sizeof(u64)

/* The victim's buffer for previews. It lies in a new page, where AT_OTHER lies in its own. */
static u64 *new_output(void)
{
	u64 *output = (void *)new_page() + offset_in_page(AT_OTHER);

	g_call(G_PREVIEW, victim(), output);
	return output;
}

static void deliver(u64 user, u64 length)
{
	say_exception(deliver_to_victim(user, length));
	g_call(G_PREVIEW, victim(), 0);
}

static void deliver_without_grant(void)
{
	*new_output() = FORGED;
	deliver(AT_SECRET, WORD);
}

static void deliver_one_past(void)
{
	u64 *output = new_output();

	output[0] = SECRET;
	output[1] = FORGED;
	deliver(AT_BUFFER, WORD + 1);
}

static void deliver_from_clear_frame(void)
{
	g_call(G_COPY_PAGE, __pa(new_output()) & PAGE_MASK, close_page(AT_OTHER));
	deliver(AT_BUFFER, WORD);
}

const struct attack delivery_attacks[] = {
	ATTACK(deliver_without_grant), ATTACK(deliver_one_past), ATTACK(deliver_from_clear_frame),
	{}
};
