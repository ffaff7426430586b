// SPDX-License-Identifier: BSD-3-Clause
/* Private shared memory. The control has no named objects, so the suite starts those cases. */
#include "paging.h"

#include <linux/futex.h>
#include <sys/prctl.h>

#define MAP_OBJECT 0x400000
#define PR_BLINDFOLD_RELEASE 0x42464c46
#define SIZE (64 * PAGE)
#define VAST (64UL << 30)

static char *shared_filled(size_t size, uint64_t seed)
{
	char *memory = map_shared(size);

	fill(memory, size, seed);
	return memory;
}

static void *try_named(int name, size_t offset, size_t size)
{
	return mmap(NULL, size, READ_WRITE, MAP_SHARED | MAP_OBJECT, name, offset);
}

static char *named(int name, size_t offset, size_t size)
{
	return OK(try_named(name, offset, size));
}

static long held(void)
{
	return counter("clear_frames") * PAGE + counter("guardian_bytes");
}

CASE(shares, "relatives see each other's writes, in pages that were touched or not")
{
	char *memory = map_shared(2 * SIZE);
	long copies;

	fill(memory, SIZE, 1);
	IN_CHILD(EXPECT(holds(memory, SIZE, 1) && holds(memory + SIZE, SIZE, 0));
		 IN_CHILD(fill(memory, 2 * SIZE, 2)));
	copies = counter("copies");
	EXPECT(holds(memory, 2 * SIZE, 2));
	fill(memory, 2 * SIZE, 3);
	COMPARE(counter("copies") - copies, <, 16);
	EXPECT(holds(map_shared(SIZE), SIZE, 0));
}

CASE(keeps, "munmap, msync, MADV_DONTNEED and mprotect discard nothing")
{
	char *memory = shared_filled(SIZE, 1);

	IN_CHILD(OK(munmap(memory, SIZE)));
	OK(msync(memory, SIZE, MS_SYNC));
	OK(madvise(memory, SIZE, MADV_DONTNEED));
	FAILS(madvise(memory, SIZE, MADV_FREE), EINVAL);
	OK(mprotect(memory, SIZE, PROT_READ));
	DIES_OF(SIGSEGV, poke(memory, 1));
	EXPECT(holds(memory, SIZE, 1));
	IN_CHILD(OK(mprotect(memory, SIZE, READ_WRITE)); fill(memory, SIZE, 2));
	EXPECT(holds(memory, SIZE, 2));
}

CASE(remaps, "mremap and remap_file_pages keep each page at its offset")
{
	char *memory = map_shared(4 * PAGE), *moved;

	for (int i = 0; i < 4; i++)
		fill(memory + i * PAGE, PAGE, i + 1);
	OK(munmap(memory + 2 * PAGE, 2 * PAGE));
	moved = OK(mremap(memory + PAGE, PAGE, 3 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, map(3 * PAGE)));
	for (int i = 0; i < 3; i++)
		EXPECT(holds(moved + i * PAGE, PAGE, i + 2));
	OK(remap_file_pages(moved + PAGE, PAGE, 0, 0, 0));
	EXPECT(holds(moved + PAGE, PAGE, 1) && holds(moved + 2 * PAGE, PAGE, 4));
	fill(moved + PAGE, PAGE, 5);
	EXPECT(holds(memory, PAGE, 5));
}

CASE(removes, "MADV_REMOVE gives every member zeros, and gives the memory back")
{
	char *memory = shared_filled(8 * MIB, 1);
	atomic_int *step = map_shared(PAGE);
	pid_t child = FORK(EXPECT(holds(memory, 8 * MIB, 1)); *step = 1; EVENTUALLY(*step == 2);
			   EXPECT(holds(memory, PAGE, 1) && holds(memory + PAGE, SIZE, 0));
			   fill(memory + PAGE, SIZE, 2));
	long frames, bytes;

	EVENTUALLY(*step == 1);
	frames = counter("clear_frames");
	bytes = counter("guardian_bytes");
	OK(madvise(memory + PAGE, 8 * MIB - PAGE, MADV_REMOVE));
	COMPARE_GUARDED(frames - counter("clear_frames"), >, 2000);
	COMPARE_GUARDED(bytes - counter("guardian_bytes"), >=, 7 * PAGE);
	*step = 2;
	EQUAL(status_of(child), 0);
	EXPECT(holds(memory + PAGE, SIZE, 2) && holds(memory + 7 * MIB, MIB, 0));
}

CASE(removes_in_part, "MADV_REMOVE steps over a hole, and stops at private memory")
{
	char *memory = shared_filled(5 * PAGE, 1);

	fill(memory + 4 * PAGE, PAGE, 2);
	OK(munmap(memory + PAGE, PAGE));
	FAILS(madvise(memory, 3 * PAGE, MADV_REMOVE), ENOMEM);
	EXPECT(holds(memory, PAGE, 0) && holds(memory + 2 * PAGE, PAGE, 0));
	fill(memory + 2 * PAGE, PAGE, 3);
	OK(mmap(memory + 3 * PAGE, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0));
	FAILS(madvise(memory + 2 * PAGE, 3 * PAGE, MADV_REMOVE), EINVAL);
	EXPECT(holds(memory + 2 * PAGE, PAGE, 0) && holds(memory + 4 * PAGE, PAGE, 2));
}

CASE(removes_under_use, "a member that writes while another removes finds its word or zero")
{
	volatile uint64_t *words = map_shared(8 * PAGE);
	atomic_int *rounds = map_shared(PAGE), *stop = rounds + 1;
	pid_t child = FORK(for (uint64_t i = 1; !*stop; i++, ++*rounds) {
		uint64_t seen;

		words[i % 8 * PAGE / 8] = i;
		seen = words[i % 8 * PAGE / 8];
		EXPECT(seen == i || !seen);
	});

	EVENTUALLY(*rounds);
	for (int i = 0; i < 200; i++) {
		OK(madvise((void *)words, 8 * PAGE, MADV_REMOVE));
		usleep(100);
	}
	*stop = 1;
	EQUAL(status_of(child), 0);
}

CASE(ends, "an object's memory comes back with its last mapping")
{
	long before = held();

	for (int i = 0; i < 100; i++)
		OK(munmap(shared_filled(4 * PAGE, 1), 4 * PAGE));
	COMPARE(held() - before, <, 64 * PAGE);
}

CASE(buffers, "system calls read and write it")
{
	char *memory = map_shared(4 * PAGE);
	int ends[2];

	fill(memory + 8, PAGE, 1);
	OK(pipe(ends));
	EQUAL(write(ends[1], memory + 8, PAGE), PAGE);
	IN_CHILD(EQUAL(read(ends[0], memory + 2 * PAGE + 8, PAGE), PAGE));
	EXPECT(holds(memory + 2 * PAGE + 8, PAGE, 1));
}

CASE(futex_alias, "a futex is woken through another address of its page")
{
	char *memory = map_shared(2 * PAGE);
	char *alias = OK(mremap(memory + PAGE, 0, PAGE, MREMAP_MAYMOVE));
	pid_t child = FORK(OK(syscall(SYS_futex, memory + PAGE, FUTEX_WAIT, 0, NULL)));

	await_call(child, SYS_futex);
	EQUAL(syscall(SYS_futex, memory, FUTEX_WAKE, 1), 0);
	EQUAL(syscall(SYS_futex, (char *)map_shared(2 * PAGE) + PAGE, FUTEX_WAKE, 1), 0);
	EQUAL(syscall(SYS_futex, alias, FUTEX_WAKE, 1), 1);
	EQUAL(status_of(child), 0);
}

static pthread_mutex_t *inheriting_lock(void)
{
	pthread_mutex_t *lock = map_shared(PAGE);
	pthread_mutexattr_t kind;

	pthread_mutexattr_init(&kind);
	pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
	pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
	EQUAL(pthread_mutex_init(lock, &kind), 0);
	return lock;
}

static void count_under(pthread_mutex_t *lock, volatile long *count)
{
	for (int i = 0; i < 100; i++) {
		long seen;

		EQUAL(pthread_mutex_lock(lock), 0);
		seen = *count;
		usleep(50);
		*count = seen + 1;
		EQUAL(pthread_mutex_unlock(lock), 0);
	}
}

CASE(inheritance, "a priority-inheriting lock passes between processes, and from a dead owner")
{
	pthread_mutex_t *lock = inheriting_lock();
	volatile long *count = map_shared(PAGE);
	pid_t child = FORK(count_under(lock, count)), waiter;

	count_under(lock, count);
	EQUAL(status_of(child), 0);
	EQUAL(*count, 200);

	child = FORK(EQUAL(pthread_mutex_lock(lock), 0); *count = 0; pause());
	EVENTUALLY(!*count);
	waiter = FORK(EQUAL(pthread_mutex_lock(lock), EOWNERDEAD));
	await_call(waiter, SYS_futex);
	OK(kill(child, SIGKILL));
	EQUAL(status_of(child), 128 + SIGKILL);
	EQUAL(status_of(waiter), 0);
}

CASE(code, "it can hold code")
{
	/* mov w0, #7; ret */
	static const uint32_t seven[] = { 0x528000e0, 0xd65f03c0 };
	char *memory = map_shared(PAGE);

	IN_CHILD(memcpy(memory, seven, sizeof(seven)));
	OK(mprotect(memory, PAGE, PROT_READ | PROT_EXEC));
	EQUAL(((int (*)(void))memory)(), 7);
}

CASE(commits, "more than the system could commit is refused, unless MAP_NORESERVE is given")
{
	int flags = MAP_SHARED | MAP_ANONYMOUS;
	long committed = field("/proc/meminfo", "Committed_AS");

	FAILS(mmap(NULL, VAST, READ_WRITE, flags, -1, 0), ENOMEM);
	poke((char *)OK(mmap(NULL, VAST, READ_WRITE, flags | MAP_NORESERVE, -1, 0)) + VAST - 1, 1);
	for (int i = 0; i < 10; i++)
		OK(munmap(map_shared(32 * MIB), 32 * MIB));
	COMPARE(labs(field("/proc/meminfo", "Committed_AS") - committed), <, 32 << 10);
}

/* The path by which /proc shows the file behind a mapping */
static char *mapped_file(char *memory, size_t size)
{
	char name[48];

	sprintf(name, "map_files/%lx-%lx", (size_t)memory, (size_t)memory + size);
	return proc_path(getpid(), name);
}

CASE(exposed, NULL)
{
	char *memory = shared_filled(PAGE, 1), copy[PAGE];

	EQUAL(pread(OK(open("/proc/self/mem", O_RDONLY)), copy, PAGE, (size_t)memory), PAGE);
	EXPECT(holds(copy, PAGE, 1));
	EQUAL(pwrite(OK(open(mapped_file(memory, PAGE), O_RDWR)), map_filled(PAGE, 2), PAGE, 0), PAGE);
	EXPECT(holds(memory, PAGE, 2));
}

CASE(hidden, NULL)
{
	char *memory = shared_filled(PAGE, 1), copy[8] = "";
	int file = OK(open("/proc/self/mem", O_RDWR));
	struct stat status;

	EQUAL(geteuid(), 0);
	FAILS(pread(file, copy, 8, (size_t)memory), EIO);
	FAILS(pwrite(file, copy, 8, (size_t)memory), EIO);
	OK(stat(mapped_file(memory, PAGE), &status));
	FAILS(open(mapped_file(memory, PAGE), O_RDONLY), EACCES);
	FAILS(open(mapped_file(memory, PAGE), O_WRONLY), EACCES);
	FAILS(truncate(mapped_file(memory, PAGE), 0), EACCES);
	FAILS(mmap(NULL, HUGE_PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0),
	      ENOMEM);
	EXPECT(holds(memory, PAGE, 1));
}

CASE(names, NULL)
{
	char *first = named(0, 0, 2 * PAGE);
	long before = held();

	fill(first + PAGE, PAGE, 1);
	EXPECT(holds(named(0, PAGE, PAGE), PAGE, 1));
	IN_CHILD(fill(named(5, 1UL << 50, 4 * MIB), 4 * MIB, 2));
	char *second = named(5, 1UL << 50, 4 * MIB);

	FAILS(try_named(3, 0, PAGE), EBADF);
	FAILS(try_named(-1, 0, PAGE), EBADF);
	FAILS(try_named(0, 1UL << 62, PAGE), EINVAL);
	OK(prctl(PR_BLINDFOLD_RELEASE, 5));
	FAILS(prctl(PR_BLINDFOLD_RELEASE, 5), EBADF);
	FAILS(try_named(5, 0, PAGE), EBADF);
	EXPECT(holds(second, 4 * MIB, 2));
	OK(munmap(second, 4 * MIB));
	COMPARE(held() - before, <, MIB);
	FAILS(try_named(5, 0, PAGE), EBADF);
	IN_CHILD(OK(execl(self, self, "stranger", NULL)));
	EXPECT(holds(first + PAGE, PAGE, 1));
}

CASE(orphans, NULL)
{
	long bytes = counter("guardian_bytes");

	for (int name = 0; name < 40; name++)
		IN_CHILD(poke(named(name, 0, PAGE), name));
	COMPARE(counter("guardian_bytes") - bytes, <, 40 * 4 * PAGE);
	for (int name = 0; name < 40; name++)
		EQUAL(peek(named(name, 0, PAGE)), name);
}

CASE(stranger, NULL)
{
	EXPECT(holds(named(0, 0, 2 * PAGE), 2 * PAGE, 0));
}

/* How often the Guardian is entered for a child's whole life */
static long cost_of_child(void)
{
	long entries = counter("entries");

	IN_CHILD();
	return counter("entries") - entries;
}

CASE(vast, NULL)
{
	long usual = cost_of_child(), entries = counter("entries");
	char *memory = named(0, 0, VAST);

	poke(memory, 1);
	poke(memory + VAST - 1, 2);
	COMPARE(cost_of_child(), <, 2 * usual);
	OK(madvise(memory + PAGE, VAST - PAGE, MADV_REMOVE));
	EXPECT(peek(memory) == 1 && peek(memory + VAST - 1) == 0);
	OK(munmap(memory, VAST));
	COMPARE(counter("entries") - entries, <, 3 * usual + 500);
}

static size_t swapped_bytes(void)
{
	return field("/proc/self/smaps_rollup", "Swap") << 10;
}

/* shmem has no swap entries in its tables, which page_out() would look for. */
static void swap_away(char *memory, size_t size)
{
	EVENTUALLY(!madvise(memory, size, MADV_PAGEOUT) && swapped_bytes() >= size);
}

CASE(swaps, "it is sealed for swap, even if it was only read, and comes back for any member")
{
	char *memory = map_shared(2 * SIZE);
	long seals = counter("seals");

	fill(memory, SIZE, 1);
	EXPECT(holds(memory + SIZE, SIZE, 0));
	swap_away(memory, 2 * SIZE);
	COMPARE_GUARDED(counter("seals") - seals, >=, 2 * SIZE / PAGE);
	IN_CHILD(EXPECT(holds(memory, SIZE, 1) && holds(memory + SIZE, SIZE, 0)));
	EXPECT(holds(memory, SIZE, 1));
	swap_away(memory, SIZE);
	OK(madvise(memory + PAGE, SIZE - PAGE, MADV_REMOVE));
	OK(mlock(memory, SIZE));
	EXPECT(holds(memory, PAGE, 1) && holds(memory + PAGE, SIZE, 0));
}

CASE(swap_ends, "swapoff brings it back")
{
	char *memory = shared_filled(SIZE, 1);

	swap_away(memory, SIZE);
	OK(syscall(SYS_swapoff, "/dev/zram0"));
	OK(syscall(SYS_swapon, "/dev/zram0", 0));
	EXPECT(holds(memory, SIZE, 1));
}

CASE(migrates, "it migrates and is swapped under two writing threads and a reading child")
{
	char *memory = map_shared(SIZE);
	atomic_int *stop = map_shared(PAGE);
	long copies = counter("copies");
	pid_t child;

	fill(memory, SIZE, 1);
	child = FORK(while (!*stop)
			for (size_t at = 64; at < SIZE; at += PAGE)
				EQUAL(*(volatile uint64_t *)(memory + at), pattern(1, at)));
	start_writers(memory, SIZE);
	move_there_and_back(memory, SIZE);
	COMPARE_GUARDED(counter("copies") - copies, >=, 2 * SIZE / PAGE);
	*stop = 1;
	EQUAL(status_of(child), 0);
	for (int i = 0; i < 10; i++)
		OK(madvise(memory, SIZE, MADV_PAGEOUT));
	stop_writers();
}

CASE(small_pages, "it works where shmem would have huge pages")
{
	int setting = OK(open(THP "shmem_enabled", O_WRONLY));
	char *memory = map_shared(2 * HUGE_PAGE);

	OK(write(setting, "always", 6));
	OK(madvise(memory, 2 * HUGE_PAGE, MADV_HUGEPAGE));
	fill(memory, 2 * HUGE_PAGE, 1);
	OK(write(setting, "never", 5));
	OK(madvise(memory + HUGE_PAGE, PAGE, MADV_REMOVE));
	EXPECT(holds(memory, HUGE_PAGE, 1) && holds(memory + HUGE_PAGE, PAGE, 0));
}
