// SPDX-License-Identifier: BSD-3-Clause
/* The cost of sending a page to swap. The pages are random, so zram works as hard on them as on ciphertext. */
#include <stdint.h>
#include <sys/mman.h>

#include "window.h"

enum { PAGE = 4096, PAGES = 1024, WORDS = PAGES * PAGE / sizeof(uint64_t) };

static uint64_t next(uint64_t word)
{
	word ^= word << 13;
	word ^= word >> 7;
	return word ^ word << 17;
}

static void expect_swapped(void)
{
	FILE *status = fopen("/proc/self/status", "re");
	long kib = 0;
	char line[256];

	while (status && fgets(line, sizeof(line), status))
		sscanf(line, "VmSwap: %ld", &kib);
	if (kib * 1024 < PAGES * PAGE)
		errx(1, "only %ld KiB went to swap", kib);
	fclose(status);
}

int main(void)
{
	uint64_t *words = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (words == MAP_FAILED)
		err(1, "mmap");
	for (uint64_t i = 0, word = 1; i < WORDS; i++)
		words[i] = word = next(word);
	/* So that the call's own code is not loaded during the window */
	madvise(words, 0, MADV_PAGEOUT);

	struct sample from = open_window();

	if (madvise(words, PAGES * PAGE, MADV_PAGEOUT))
		err(1, "madvise");
	close_window("steady", PAGES, &from);

	expect_swapped();
	from = open_window();
	for (uint64_t i = 0, word = 1; i < WORDS; i++)
		if (words[i] != (word = next(word)))
			errx(1, "word %lu came back changed", i);
	close_window("return", PAGES, &from);
}
