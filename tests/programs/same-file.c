// SPDX-License-Identifier: BSD-3-Clause
/* Usage: same-file A B. Like cmp, which in busybox is too slow for large files. */
#include <err.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
	static char left[1 << 16], right[1 << 16];
	size_t offset = 0, length;

	if (argc != 3)
		errx(2, "usage: same-file A B");
	FILE *a = fopen(argv[1], "r"), *b = fopen(argv[2], "r");
	if (!a || !b)
		err(2, "open");
	do {
		length = fread(left, 1, sizeof(left), a);
		if (fread(right, 1, sizeof(right), b) != length || memcmp(left, right, length))
			errx(1, "%s and %s differ after byte %zu", argv[1], argv[2], offset);
		offset += length;
	} while (length);
	return ferror(a) || ferror(b) ? 2 : 0;
}
