// SPDX-License-Identifier: BSD-3-Clause
/* Swap. $SWAP names the one device or file that is in use. */
#include "paging.h"

#include <linux/futex.h>
#include <sys/random.h>
#include <sys/swap.h>
#include <sys/sysinfo.h>

#define PAGES 64
#define SIZE (PAGES * PAGE)

static bool is_in_ram(void *memory, size_t size)
{
	unsigned char resident[size / PAGE];

	OK(mincore(memory, size, resident));
	return memchr(resident, 1, sizeof(resident));
}

/* After enter_cgroup. Reclaims until no page is even in the swap cache. */
static void evict(void *memory, size_t size)
{
	/* This loop's own faults must not read them ahead. */
	SET("/proc/sys/vm/page-cluster", 0);
	OK(madvise(memory, size, MADV_PAGEOUT));
	EVENTUALLY((reclaim(size), !is_in_ram(memory, size)));
	SET("/proc/sys/vm/page-cluster", 3);
}

static char *map_evicted(size_t size, uint64_t seed)
{
	enter_cgroup();
	char *memory = map_filled(size, seed);

	evict(memory, size);
	return memory;
}

static int open_swap(void)
{
	return OK(open(getenv("SWAP"), O_RDONLY | O_DIRECT));
}

CASE(pageout, "MADV_PAGEOUT seals each page, and a touch unseals it")
{
	char *memory = map_filled(SIZE, 1);
	long seals = counter("seals"), unseals = counter("unseals");

	page_out(memory, SIZE);
	COMPARE_GUARDED(counter("seals") - seals, >=, PAGES);
	EXPECT(holds(memory, SIZE, 1));
	COMPARE_GUARDED(counter("unseals") - unseals, >=, PAGES);
}

CASE(round_trips, "pages leave RAM again after being read, and after being written")
{
	char *memory = map_evicted(SIZE, 1);

	for (int i = 1; i < 4; i++) {
		EXPECT(holds(memory, SIZE, i));
		evict(memory, SIZE);
		EXPECT(holds(memory, SIZE, i));
		evict(memory, SIZE);
		fill(memory, SIZE, i + 1);
		evict(memory, SIZE);
	}
}

CASE(fresh_ciphertext, "the same contents never reach swap as the same bytes, except on the control")
{
	char *memory = map(2 * PAGE), *stored = map(6 * PAGE);
	int swap = open_swap();

	enter_cgroup();
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < 2; i++)
			fill(memory + i * PAGE, PAGE, 1);
		evict(memory, 2 * PAGE);
		for (int i = 0; i < 2; i++)
			EQUAL(pread(swap, stored + (2 * round + i) * PAGE, PAGE,
				    (frame_of(memory + i * PAGE) >> 5) * PAGE), PAGE);
	}
	for (size_t at = 0; at < PAGE; at += 16)
		for (int i = 0; i < 6; i++) {
			char *block = stored + i * PAGE + at;

			EQUAL(!memcmp(block, memory + at, 16), !guarded());
			for (int j = 0; j < i; j++)
				EQUAL(!memcmp(block, stored + j * PAGE + at, 16), !guarded());
		}
}

static void cycle_swap(void)
{
	OK(swapoff(getenv("SWAP")));
	OK(swapon(getenv("SWAP"), 0));
}

static void share_with_child(char *memory, void (*meanwhile)(char *))
{
	atomic_int *go = map_shared(PAGE);
	pid_t child = FORK(EVENTUALLY(*go); EXPECT(holds(memory, SIZE, 1)); fill(memory, SIZE, 2);
			   page_out(memory, SIZE); EXPECT(holds(memory, SIZE, 2)));

	meanwhile(memory);
	EXPECT(holds(memory, SIZE / 2, 1));
	fill(memory, PAGE, 3);
	*go = 1;
	EQUAL(status_of(child), 0);
	EXPECT(holds(memory, PAGE, 3));
	fill(memory, PAGE, 1);
	EXPECT(holds(memory, SIZE, 1));
}

static void evict_shared(char *memory)
{
	evict(memory, SIZE);
}

static void bring_back(char *memory)
{
	cycle_swap();
	EQUAL(count_pages(memory, SIZE, PRESENT), PAGES);
}

CASE(fork_then_swap, "pages shared by a fork are swapped, and then diverge")
{
	enter_cgroup();
	share_with_child(map_filled(SIZE, 1), evict_shared);
}

CASE(swap_then_fork, "pages in swap are inherited, and then diverge")
{
	share_with_child(map_evicted(SIZE, 1), evict_shared);
}

CASE(swap_off, "swapoff brings back pages that two processes share")
{
	share_with_child(map_evicted(SIZE, 1), bring_back);
}

CASE(pressure, "a process uses twice its cgroup's limit")
{
	long before = vmstat("pswpout");

	enter_cgroup();
	SET("memory.high", 4 * MIB);
	char *memory = map_filled(8 * MIB, 1);

	EXPECT(holds(memory, 8 * MIB, 1));
	COMPARE(vmstat("pswpout") - before, >=, 4 * MIB / PAGE);
}

CASE(under_writers, "pages are swapped under running writers")
{
	char *memory = map(SIZE);
	long before = vmstat("pswpout");

	start_writers(memory, SIZE);
	EVENTUALLY(!madvise(memory, SIZE, MADV_PAGEOUT) && vmstat("pswpout") - before > 500);
	stop_writers();
}

/* The cases below do not depend on the kind of swap, so the suite names them, once. */

CASE(other_pages, NULL)
{
	static uint64_t data[SIZE / 8] __attribute__((aligned(PAGE))) = { 1 };
	int file = OK(memfd_create("file", 0));

	enter_cgroup();
	OK(ftruncate(file, SIZE));
	char *zeros = map(SIZE), *copy = OK(mmap(NULL, SIZE, READ_WRITE, MAP_PRIVATE, file, 0));

	EXPECT(holds(zeros, SIZE, 0));
	fill(data, SIZE, 1);
	fill(copy, SIZE, 2);
	page_out(data, SIZE);
	page_out(copy, SIZE);
	OK(madvise(zeros, SIZE, MADV_PAGEOUT));
	OK(madvise((void *)((long)other_pages & -PAGE), PAGE, MADV_PAGEOUT));
	reclaim(16 * MIB);
	EXPECT(holds(zeros, SIZE, 0) && holds(data, SIZE, 1) && holds(copy, SIZE, 2));
}

static volatile int handled;

HANDLER(note)
{
	handled = signal;
}

CASE(in_calls, NULL)
{
	char *memory = map_evicted(2 * SIZE, 1);
	int file = OK(memfd_create("file", 0));

	EQUAL(write(file, memory, SIZE), SIZE);
	EQUAL(pread(file, memory + SIZE, SIZE, 0), SIZE);
	EXPECT(holds(memory + SIZE, SIZE, 1));
	*(int *)memory = 0;
	evict(memory, 2 * SIZE);
	OK(syscall(SYS_futex, memory, FUTEX_LOCK_PI, 0, NULL));
	EQUAL(*(int *)memory, gettid());
	OK(sigaltstack(&(stack_t){ memory + SIZE, 0, SIZE }, NULL));
	handle(SIGUSR1, note, SA_ONSTACK);
	raise(SIGUSR1);
	EQUAL(handled, SIGUSR1);
}

CASE(reshape, NULL)
{
	char *memory = map_evicted(2 * SIZE, 1);

	memory = OK(mremap(memory, 2 * SIZE, 2 * SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, map(2 * SIZE)));
	OK(mprotect(memory, SIZE, PROT_READ));
	OK(madvise(memory + SIZE, SIZE, MADV_DONTNEED));
	EQUAL(count_pages(memory, 2 * SIZE, SWAPPED), PAGES);
	EXPECT(holds(memory, SIZE, 1) && holds(memory + SIZE, SIZE, 0));
}

CASE(huge_page, NULL)
{
	char *memory = map_huge(HUGE_PAGE);

	enter_cgroup();
	fill(memory, HUGE_PAGE, 1);
	EQUAL(huge_bytes(), HUGE_PAGE);
	evict(memory, HUGE_PAGE);
	EXPECT(holds(memory, HUGE_PAGE / 2, 1));
	/* Collapsing needs a writable page, and reads the other half back. */
	fill(memory, PAGE, 1);
	collapse(memory);
	EXPECT(holds(memory, HUGE_PAGE, 1));
}

CASE(locked, NULL)
{
	char *memory = map_evicted(2 * SIZE, 1);

	OK(mlock(memory, SIZE));
	EXPECT(holds(memory, 2 * SIZE, 1));
	evict(memory + SIZE, SIZE);
	EQUAL(count_pages(memory, SIZE, PRESENT), PAGES);
	OK(munlock(memory, SIZE));
	evict(memory, SIZE);
	OK(mlockall(MCL_CURRENT | MCL_FUTURE));
	EQUAL(count_pages(memory, 2 * SIZE, PRESENT), 2 * PAGES);
	EQUAL(count_pages(map(SIZE), SIZE, PRESENT), PAGES);
	EXPECT(holds(memory, 2 * SIZE, 1));
}

#define NODES 200
#define EACH_NODE(at) for (size_t at = 0; at < NODES * HUGE_PAGE; at += HUGE_PAGE)

static void evict_nodes(char *memory)
{
	EVENTUALLY(!madvise(memory, NODES * HUGE_PAGE, MADV_PAGEOUT) &&
		   !count_pages(memory, NODES * HUGE_PAGE, PRESENT));
	EVENTUALLY(try_set("/proc/sys/vm/drop_caches", 2) && !usleep(600000) &&
		   counter("evicted_nodes") >= NODES);
}

static void expect_nodes(char *memory)
{
	EACH_NODE(at)
		EXPECT(holds(memory + at, PAGE, at + 1));
}

CASE(ledger, NULL)
{
	size_t size = NODES * HUGE_PAGE;
	char *memory = OK(mmap(NULL, 3 * size, READ_WRITE, ANONYMOUS | MAP_NORESERVE, -1, 0));

	if (!has_memory_reclaim())
		enter_cgroup();
	memory += -(size_t)memory % HUGE_PAGE + HUGE_PAGE;
	EACH_NODE(at)
		fill(memory + at, PAGE, at + 1);
	long resident = counter("guardian_bytes");

	evict_nodes(memory);
	COMPARE(resident - counter("guardian_bytes"), >, NODES * PAGE * 9 / 10);
	/* The sealed nodes go to swap in their turn. */
	if (has_memory_reclaim())
		try_set("/sys/fs/cgroup/memory.reclaim", 16 * MIB);
	else
		reclaim(16 * MIB);
	expect_nodes(memory);
	COMPARE(counter("evicted_nodes"), <, NODES / 10);

	evict_nodes(memory);
	IN_CHILD(expect_nodes(memory));
	evict_nodes(memory);
	memory = OK(mremap(memory, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, memory + size));
	evict_nodes(memory);
	cycle_swap();
	expect_nodes(memory);
	evict_nodes(memory);
	OK(madvise(memory, size / 2 + PAGE, MADV_DONTNEED));
	EXPECT(holds(memory, PAGE, 0) && holds(memory + size / 2, PAGE, 0));
}

/* The argument is the guest's RAM, in MiB. */
CASE(twice_ram, NULL)
{
	size_t ram = atol(arguments[0]) * MIB, words = 2 * ram / 8, written = 0, found = 0;
	volatile uint64_t *memory = (void *)map(2 * ram);
	uint64_t secret, expected = 0, sum = 0, *chunk = map_public(MIB);
	int swap = open_swap();
	struct sysinfo system;

	EXPECT(!sysinfo(&system) && system.totalram * system.mem_unit <= ram);
	EQUAL(getrandom(&secret, sizeof(secret), 0), sizeof(secret));
	for (size_t i = 0; i < words; i++) {
		uint64_t word = i % 64 ? pattern(1, i) : secret;

		memory[i] = word;
		expected = expected * 31 + word;
	}
	for (size_t i = 0; i < words; i++)
		sum = sum * 31 + memory[i];
	EQUAL(sum, expected);

	for (long got; (got = OK(read(swap, chunk, MIB)));)
		for (long i = 0; i < got / 8; i += 64) {
			written += chunk[i] ? 512 : 0;
			found += chunk[i] == secret ? 512 : 0;
		}
	COMPARE(written, >, ram);
	if (guarded())
		EQUAL(found, 0);
	else
		COMPARE(found, >, ram);
}
