// SPDX-License-Identifier: BSD-3-Clause
/* The image cache, seen through a table in this program's own image. */
#include "paging.h"

#define PAGES 512
#define SIZE (PAGES * PAGE)

/* Page n of the table holds the word n + 1, again and again. */
extern char table[];
asm(".pushsection .rodata\n"
    ".balign 4096\n"
    "table:\n"
    ".rept 512\n"
    ".fill 512, 8, (. - table) / 4096 + 1\n"
    ".endr\n"
    ".popsection");

static char data[2 * PAGE] = { [PAGE] = 1 };

static bool table_is_intact(void)
{
	for (size_t at = 0; at < SIZE; at += PAGE / 4 + 8)
		if (*(volatile uint64_t *)(table + at) != at / PAGE + 1)
			return false;
	return true;
}

static void start_afresh(const char *name, const char *argument)
{
	IN_CHILD(OK(execl(self, self, name, argument, NULL)));
}

static void empty_the_cache(void)
{
	EVENTUALLY(!madvise(table, SIZE, MADV_DONTNEED) && try_set("/proc/sys/vm/drop_caches", 3) &&
		   counter("image_pages") < PAGES / 2);
}

/* Where the table lies in the adapted file. */
static size_t table_offset(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	size_t start, end, offset;
	char path[256], own[256] = "";

	do
		EQUAL(fscanf(maps, "%zx-%zx %*s %zx %*s %*s%255[^\n]", &start, &end, &offset, path), 4);
	while (end <= (size_t)table);
	fclose(maps);
	OK(readlink("/proc/self/exe", own, sizeof(own) - 1));
	EXPECT(strstr(path, own));
	return offset + (size_t)table - start;
}

CASE(check, NULL)
{
	EXPECT(table_is_intact());
	EQUAL(peek(data + PAGE), 1);
}

CASE(offset, NULL)
{
	printf("%zu\n", table_offset());
}

CASE(has_frame, NULL)
{
	long clear = counter("clear_frames");

	check();
	EQUAL(frame_of(table), atol(arguments[0]));
	COMPARE(counter("clear_frames") - clear, <, PAGES / 4);
}

CASE(same_frames, "two processes, each started afresh, have the same frames")
{
	char frame[24];

	check();
	EXPECT(frame_of(table));
	sprintf(frame, "%lu", frame_of(table));
	start_afresh("has_frame", frame);
}

CASE(writes, "a write to data, or after mprotect, stays in its process")
{
	check();
	poke(data + PAGE, 2);
	OK(mprotect(table, PAGE, READ_WRITE));
	poke(table, 9);
	start_afresh("check", NULL);
	IN_CHILD(EQUAL(peek(table), 9); poke(table, 10));
	EXPECT(peek(table) == 9 && peek(data + PAGE) == 2);
	OK(madvise(table, PAGE, MADV_DONTNEED));
	EXPECT(table_is_intact());
}

CASE(own_file, "the adapted file still reads as ciphertext, and a cached page is not readable")
{
	int file = OK(open("/proc/thread-self/exe", O_RDONLY));
	char stored[PAGE];

	check();
	EQUAL(pread(file, stored, PAGE, table_offset()), PAGE);
	EXPECT(memcmp(stored, table, PAGE));
	for (int flags = MAP_SHARED; flags <= MAP_PRIVATE; flags++)
		EQUAL(memcmp(OK(mmap(NULL, PAGE, PROT_READ, flags, file, table_offset())), stored, PAGE), 0);
	FAILS(pread(OK(open("/proc/self/mem", O_RDONLY)), stored, 8, (size_t)table), EIO);
}

CASE(page_out_shared, "a cached page is dropped, not sealed, and is decrypted again when needed")
{
	long seals = counter("seals");

	check();
	/* A page that another core has just added may not be on its list yet. */
	EVENTUALLY(!madvise(table, SIZE, MADV_PAGEOUT) && count_pages(table, SIZE, PRESENT) < PAGES / 8);
	long opens = counter("image_pages");

	check();
	COMPARE(counter("image_pages") - opens, >, PAGES * 7 / 8);
	EQUAL(counter("seals"), seals);
}

CASE(pressure, "memory pressure takes cached pages that are mapped, but not locked ones")
{
	check();
	OK(mlock(table, SIZE / 8));
	while (count_pages(table, SIZE, PRESENT) > PAGES / 2)
		OK(mlock(map(64 * PAGE), 64 * PAGE));
	EQUAL(count_pages(table, SIZE / 8, PRESENT), PAGES / 8);
	check();
}

CASE(cgroup, "cached pages are charged to a cgroup, and reclaimed at its limit")
{
	empty_the_cache();
	enter_cgroup();
	check();
	EVENTUALLY(field("memory.current", "") > (long)SIZE * 7 / 8);
	SET("memory.max", SIZE / 2);
	for (int i = 0; i < 2; i++)
		check();
	COMPARE(count_pages(table, SIZE, PRESENT), <, PAGES / 2);
}

THREAD(keep_checking)
{
	while (!writers.stop)
		check();
	return NULL;
}

CASE(moves, "cached pages migrate between nodes, and are dropped, under readers")
{
	pthread_t reader = start(keep_checking, NULL);
	long copies = counter("copies");

	check();
	move_there_and_back(table, SIZE / 4);
	COMPARE(counter("copies") - copies, >=, PAGES / 2);
	for (int i = 0; i < 5; i++) {
		OK(madvise(table, SIZE / 4, MADV_PAGEOUT));
		check();
	}
	writers.stop = true;
	join(reader);
}
