// SPDX-License-Identifier: BSD-3-Clause
/* Usage: reread FILE COUNT: opens, reads and closes a file that has been read before. Byte N of it is N mod 251. */
#include "window.h"

#define PERIOD 251

static unsigned char piece[64 << 10];

/* Checks every stride-th byte, and returns the file's length. */
static long read_whole(const char *path, long stride)
{
	int file = open(path, O_RDONLY);
	long length = 0, got;

	if (file < 0)
		err(1, "%s", path);
	for (; (got = read(file, piece, sizeof(piece))) > 0; length += got)
		for (long at = got - 1; at >= 0; at -= stride)
			if (piece[at] != (length + at) % PERIOD)
				errx(1, "byte %ld is wrong", length + at);
	if (got < 0 || close(file))
		err(1, "%s", path);
	return length;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: reread FILE COUNT");

	long count = positive(argv[2]), length = read_whole(argv[1], 1);
	struct sample from = open_window();

	for (long i = 0; i < count; i++)
		if (read_whole(argv[1], sizeof(piece)) != length)
			errx(1, "the file's length changed");
	close_window("steady", count, &from);
	printf("%ld bytes\n", length);
}
