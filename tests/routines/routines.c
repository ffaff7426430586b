// SPDX-License-Identifier: BSD-3-Clause
/* The copies and fills that are written in assembly, against loops of bytes. mk/test.mk renames them. */
#define ORDINARY true
#include "../programs/cases.h"

void *el3_memcpy(void *to, const void *from, size_t length);
void *el3_memmove(void *to, const void *from, size_t length);
void *el3_memset(void *to, int byte, size_t length);
void *el0_memset(void *to, int byte, size_t length);

/* The longest takes two turns of the widest loop, and then every smaller piece. */
#define LENGTHS		384
#define ALIGNMENTS	16
#define MARGIN		160

static unsigned char before[3 * LENGTHS + 2 * MARGIN], after[sizeof(before)], wanted[sizeof(before)];

static void shuffle(void)
{
	srandom(1);
	for (size_t at = 0; at < sizeof(before); at++)
		before[at] = random();
}

static void begin(void)
{
	memcpy(after, before, sizeof(before));
	memcpy(wanted, before, sizeof(before));
}

static void expect_copy(typeof(el3_memcpy) copy, size_t to, size_t from, size_t length)
{
	begin();
	for (size_t at = 0; at < length; at++)
		wanted[to + at] = before[from + at];
	if (copy(after + to, after + from, length) != after + to || memcmp(after, wanted, sizeof(after)))
		FAIL("%zu bytes from %zu to %zu", length, from, to);
}

static void expect_fills(typeof(el3_memset) fill)
{
	shuffle();
	for (size_t length = 0; length < LENGTHS; length++)
		for (size_t to = MARGIN; to < MARGIN + ALIGNMENTS; to++) {
			begin();
			for (size_t at = 0; at < length; at++)
				wanted[to + at] = 0xa5;
			if (fill(after + to, 0x1234a5, length) != after + to ||
			    memcmp(after, wanted, sizeof(after)))
				FAIL("%zu bytes at %zu", length, to);
		}
}

CASE(copies, "the Guardian's memcpy copies each length at each alignment, and no more")
{
	shuffle();
	for (size_t length = 0; length < LENGTHS; length++)
		for (size_t to = 0; to < ALIGNMENTS; to++)
			expect_copy(el3_memcpy, MARGIN + to, 2 * LENGTHS + 3 * to, length);
}

CASE(moves, "its memmove does so too, however the two overlap")
{
	shuffle();
	for (size_t length = 0; length < LENGTHS; length++)
		for (size_t to = 0; to <= 2 * MARGIN; to++)
			expect_copy(el3_memmove, to, MARGIN, length);
}

CASE(fills, "its memset fills each length with the lowest byte, and no more")
{
	expect_fills(el3_memset);
}

CASE(fills_at_el0, "so does that of the trampolines and the runtime")
{
	expect_fills(el0_memset);
}
