// SPDX-License-Identifier: BSD-3-Clause
/*
 * Usage: marked VALUE
 *
 * Starts each of many private pages with the value, and prints the first one's
 * address. Then prints that page's first word for each byte of input.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define PAGES 4096
#define PAGE_WORDS 512

int main(int argc, char **argv)
{
	volatile uint64_t (*pages)[PAGE_WORDS] = mmap(NULL, PAGES * sizeof(*pages),
		PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (argc != 2 || pages == MAP_FAILED)
		return 2;
	for (int i = 0; i < PAGES; i++)
		pages[i][0] = strtoull(argv[1], NULL, 0);
	setlinebuf(stdout);
	printf("%p\n", (void *)pages);
	while (getchar() != EOF)
		printf("0x%lx\n", pages[0][0]);
	return 0;
}
