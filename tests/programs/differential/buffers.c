// SPDX-License-Identifier: BSD-3-Clause
/* The memory that calls are given. After the scratch pages come a read-only page, and then nothing. */
#include "steps.h"

#define READ_ONLY (SCRATCH + SCRATCH_SIZE)
#define UNMAPPED (READ_ONLY + PAGE)

static unsigned char *const scratch = (unsigned char *)SCRATCH;
static uint64_t original[SCRATCH_SIZE / 8];
static long used;
static bool disregarded;

void map_scratch(void)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;

	MUST(mmap(scratch, SCRATCH_SIZE, PROT_READ | PROT_WRITE, flags, -1, 0));
	MUST(mmap((void *)READ_ONLY, PAGE, PROT_READ, flags, -1, 0));
	for (size_t i = 0; i < COUNT(original); i++)
		original[i] = any();
	memcpy(scratch, original, SCRATCH_SIZE);
}

void refill_scratch(void)
{
	used = 0;
	disregarded = false;
	if (memcmp(scratch, original, SCRATCH_SIZE))
		memcpy(scratch, original, SCRATCH_SIZE);
}

void disregard_scratch(void)
{
	disregarded = true;
}

void trace_scratch(void)
{
	const unsigned char *before = (const unsigned char *)original;
	long first = 0, end = SCRATCH_SIZE;

	if (disregarded || !memcmp(scratch, before, SCRATCH_SIZE))
		return;
	while (scratch[first] == before[first])
		first++;
	while (scratch[end - 1] == before[end - 1])
		end--;
	trace(" wrote %ld..%ld ", first, end);
	trace_bytes(scratch + first, end - first);
}

long some_size(void)
{
	return one_in(6) ? below(PAGE + 1000) : below(40);
}

long buffer(long size)
{
	long start = used + below(one_in(4) ? PAGE : 16);

	if (RARITY(one_in(16), false) || start + size > SCRATCH_SIZE) {
		long bad = ONE_OF(0, UNMAPPED, READ_ONLY, READ_ONLY - size / 2, UNMAPPED - size / 2);

		/* A call can fault at the edge, and still succeed with what it had moved before. */
		if (bad >= SCRATCH && bad < SCRATCH + SCRATCH_SIZE)
			disregard_scratch();
		return bad;
	}
	if (RARITY(one_in(16), false))
		return ARENA + below(ARENA_PAGES * PAGE);
	used = start + size;
	return SCRATCH + start;
}

long pointer(const void *argument)
{
	return RARITY(one_in(24), false) ? ONE_OF(0, UNMAPPED) : (long)argument;
}

long some_pieces(struct iovec *pieces)
{
	long count = below(MAX_PIECES + 1);

	trace(" [");
	for (long i = 0; i < count; i++) {
		long size = some_size(), start = buffer(size);

		pieces[i] = (struct iovec){ (void *)start, size };
		trace_value(start);
		trace(":%ld%s", size, i + 1 < count ? " " : "");
	}
	trace("]");
	return count;
}
