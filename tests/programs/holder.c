// SPDX-License-Identifier: BSD-3-Clause
/*
 * Usage: holder exit|crash|hold
 *
 * Fills memory of each kind, checks it, prints where its marker is, and then
 * exits, faults or waits for a signal.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SIZE (4 * 4096)

static char data[SIZE] = { 1 };
static char marker[] = "a-marker-in-private-memory";

static void fill_and_check(volatile char *memory)
{
	if (!memory || memory == MAP_FAILED)
		exit(3);
	for (int i = 0; i < SIZE; i += 64)
		memory[i] = i / 64;
	for (int i = 0; i < SIZE; i += 64)
		if (memory[i] != (char)(i / 64))
			exit(4);
}

int main(int argc, char **argv)
{
	char stack[SIZE] = { 0 };

	if (argc != 2)
		return 2;
	fill_and_check(data);
	fill_and_check(stack);
	fill_and_check(malloc(SIZE));
	fill_and_check(mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	marker[0] = 'A';
	printf("ready %lu\n", (unsigned long)marker);
	fflush(stdout);
	if (!strcmp(argv[1], "crash"))
		*(volatile char *)mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
	if (!strcmp(argv[1], "hold"))
		pause();
	return 0;
}
