// SPDX-License-Identifier: BSD-3-Clause
/* Many processes, threads and pages, and what happens past a limit. */
#include "paging.h"

#include <sys/resource.h>
#include <sys/stat.h>

static pthread_barrier_t *barrier;

/* 1% of RAM, 64 KiB a process and 2 KiB a thread. */
static long guardian_bytes_in_bound(void)
{
	long bytes = counter("guardian_bytes"), ram = field("/proc/meminfo", "MemTotal") << 10;

	COMPARE(bytes, <, ram / 100 + (counter("processes") << 16) + (counter("threads") << 11));
	return bytes;
}

/* All use one address, so a stale translation or a shared ASID would show another's data. */
static void take_turns(void *memory, size_t size, long seed)
{
	for (int round = 0; round < 3; round++) {
		fill(memory, size, seed + round);
		pthread_barrier_wait(barrier);
		EXPECT(holds(memory, size, seed + round));
	}
}

static void expect_others(int count)
{
	pthread_barrierattr_t attributes;

	barrier = map_shared(PAGE);
	pthread_barrierattr_init(&attributes);
	pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(barrier, &attributes, count + 1);
}

/* Returns the Guardian's memory at a time when all of them are alive. */
static long meet_others(const char *what, long count)
{
	pthread_barrier_wait(barrier);
	long bytes = guardian_bytes_in_bound();

	COMPARE_GUARDED(counter(what), >, count);
	pthread_barrier_wait(barrier);
	pthread_barrier_wait(barrier);
	return bytes;
}

static long with_processes(long count)
{
	char *memory = map(PAGE);
	pid_t children[count];

	expect_others(count);
	for (long i = 0; i < count; i++)
		children[i] = FORK(take_turns(memory, PAGE, 3 * i + 1));
	long bytes = meet_others("processes", count);

	for (long i = 0; i < count; i++)
		EQUAL(status_of(children[i]), 0);
	return bytes;
}

THREAD(take_thread_turns)
{
	static __thread uint64_t own[8];

	take_turns(own, sizeof(own), (long)argument);
	return argument;
}

static long with_threads(long count)
{
	pthread_t threads[count];
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
	expect_others(count);
	for (long i = 0; i < count; i++)
		EQUAL(pthread_create(&threads[i], &small, take_thread_turns, (void *)(3 * i + 1)), 0);
	long bytes = meet_others("threads", count);

	for (long i = 0; i < count; i++)
		EQUAL(join(threads[i]), 3 * i + 1);
	return bytes;
}

static long with_mebibytes(long count)
{
	char *memory = map(count * MIB);

	for (size_t at = 0; at < count * MIB; at += PAGE)
		fill(memory + at, 8, at + 1);
	long bytes = guardian_bytes_in_bound();

	for (size_t at = 0; at < count * MIB; at += PAGE)
		EXPECT(holds(memory + at, 8, at + 1));
	OK(munmap(memory, count * MIB));
	return bytes;
}

static double processor_seconds(void)
{
	struct rusage own, children;

	getrusage(RUSAGE_SELF, &own);
	getrusage(RUSAGE_CHILDREN, &children);
	struct timeval parts[] = { own.ru_utime, own.ru_stime, children.ru_utime, children.ru_stime };
	double sum = 0;

	for (size_t i = 0; i < COUNT(parts); i++)
		sum += parts[i].tv_sec + parts[i].tv_usec / 1e6;
	return sum;
}

/* The time is printed, not judged. */
static void expect_linear(long (*with)(long), long largest)
{
	long bytes[2];

	for (int i = 0; i < 2; i++) {
		long count = i ? largest : largest / 10, before = counter("guardian_bytes");
		double started = processor_seconds();

		bytes[i] = with(count) - before;
		printf("%ld: %ld Guardian bytes, %.2f s\n", count, bytes[i], processor_seconds() - started);
	}
	COMPARE_GUARDED(bytes[0], >, 0);
	COMPARE_GUARDED(bytes[1], <, 12 * bytes[0]);
}

CASE(processes, "500 processes run at once, in bounded Guardian memory, about ten times that of 50")
{
	expect_linear(with_processes, 500);
}

CASE(threads, "1,000 threads run at once, in bounded Guardian memory, about ten times that of 100")
{
	struct rusage usage;

	expect_linear(with_threads, 1000);
	/* Threads that wait for the Guardian must not all poll it. */
	OK(getrusage(RUSAGE_SELF, &usage));
	COMPARE(usage.ru_nvcsw, <, 60 * 1100);
}

CASE(pages, "200 MiB take bounded Guardian memory, about ten times that of 20")
{
	expect_linear(with_mebibytes, 200);
}

CASE(high_frames, NULL)
{
	char *memory = map_huge(256 * MIB);

	COMPARE(field("/proc/meminfo", "MemTotal"), >, 7 << 20);
	for (size_t at = 0; at < 256 * MIB; at += PAGE)
		fill(memory + at, 8, at + 1);
	COMPARE(frame_of(memory) * PAGE, >=, 4UL << 30);
	guardian_bytes_in_bound();
	IN_CHILD(fill(memory, MIB, 1); EXPECT(holds(memory, MIB, 1)));
	for (size_t at = 0; at < 256 * MIB; at += PAGE)
		EXPECT(holds(memory + at, 8, at + 1));
}

enum { MAPPINGS = 60000 };

static long guardian_holds(void)
{
	return counter("guardian_bytes") + counter("spare_frames") * PAGE;
}

static void split_into_mappings(char *memory)
{
	for (size_t page = 0; page < MAPPINGS; page += 2)
		OK(mprotect(memory + page * PAGE, PAGE, PROT_READ));
}

CASE(large_exit, NULL)
{
	long before = guardian_holds();

	IN_CHILD({
		char *memory = map(1024 * MIB);

		for (size_t at = 0; at < 1024 * MIB; at += PAGE)
			poke(memory + at, 1);
		split_into_mappings(memory);
		COMPARE_GUARDED(guardian_holds() - before, >, 4 * MIB);
	});
	COMPARE(guardian_holds() - before, <=, MIB);
}

#define CGROUP "/sys/fs/cgroup/charged"

/* Less Linux's own record of each mapping */
static long cgroup_charge(void)
{
	return field(CGROUP "/memory.current", "") - field(CGROUP "/memory.stat", "slab");
}

CASE(charged, "the Guardian's record of a process is charged to its cgroup")
{
	EQUAL(write(OK(open("/sys/fs/cgroup/cgroup.subtree_control", O_WRONLY)), "+memory", 7), 7);
	OK(mkdir(CGROUP, 0755));
	EQUAL(write(OK(open(CGROUP "/cgroup.procs", O_WRONLY)), "0", 1), 1);

	long held = guardian_holds(), charge = cgroup_charge();

	split_into_mappings(map(MAPPINGS * PAGE));
	COMPARE_GUARDED(guardian_holds() - held, >, 2 * MIB);
	/* Linux adds up a cgroup's figures in batches. */
	COMPARE_GUARDED(cgroup_charge() - charge, >, guardian_holds() - held - MIB);
}

THREAD(sleep_for_ever)
{
	pause();
	return NULL;
}

CASE(task_limit, "past the limit on tasks, pthread_create and fork give EAGAIN")
{
	pthread_t thread;

	OK(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 20, 20 }));
	OK(setuid(4322));
	for (int i = 1; i < 20; i++)
		start(sleep_for_ever, NULL);
	EQUAL(pthread_create(&thread, NULL, sleep_for_ever, NULL), EAGAIN);
	FAILS(fork(), EAGAIN);
	COMPARE_GUARDED(field("/proc/self/status", "Threads"), ==, counter("threads"));
}

CASE(space_limit, "past RLIMIT_AS, mmap, mremap and brk give ENOMEM")
{
	char *memory = map_filled(MIB, 1);

	OK(setrlimit(RLIMIT_AS, &(struct rlimit){ 128 * MIB, 128 * MIB }));
	FAILS(mmap(NULL, 128 * MIB, READ_WRITE, ANONYMOUS, -1, 0), ENOMEM);
	FAILS(mremap(memory, MIB, 128 * MIB, MREMAP_MAYMOVE), ENOMEM);
	FAILS(sbrk(128 * MIB), ENOMEM);
	EXPECT(holds(memory, MIB, 1) && holds(map_filled(MIB, 2), MIB, 2));
}

CASE(mapping_limit, "past the limit on mappings, mprotect and munmap give ENOMEM and lose nothing")
{
	long usual = field("/proc/sys/vm/max_map_count", "");
	char *memory = map_filled(16 * MIB, 1), *next = memory + PAGE;

	SET("/proc/sys/vm/max_map_count", 1000);
	while (!mprotect(next, PAGE, PROT_READ))
		next += 2 * PAGE;
	int protecting = errno, unmapping = munmap(next + 4 * PAGE, PAGE) ? errno : 0;

	SET("/proc/sys/vm/max_map_count", usual);
	EXPECT(protecting == ENOMEM && unmapping == ENOMEM && holds(memory, 16 * MIB, 1));
	fill(next, 8 * PAGE, 2);
}

CASE(commit_limit, "a fork that would overcommit gives ENOMEM")
{
	char *memory = map_filled(MIB, 1);

	map((field("/proc/meminfo", "CommitLimit") << 10) * 2 / 3);
	SET("/proc/sys/vm/overcommit_memory", 2);
	pid_t child = fork();
	int error = errno;

	SET("/proc/sys/vm/overcommit_memory", 0);
	EXPECT(child == -1 && error == ENOMEM && holds(memory, MIB, 1));
	fill(memory, MIB, 2);
	IN_CHILD(EXPECT(holds(memory, MIB, 2)));
}

/* Its exit reads the robust list, from memory that its own munmap is changing. */
CASE(killed_in_steps, "a process that is killed during a long munmap ends")
{
	char *memory = map(MAPPINGS * PAGE);
	atomic_int *begun = map_shared(PAGE);

	split_into_mappings(memory);
	for (int round = 1; round <= 4; round++) {
		pid_t child = FORK({
			OK(syscall(SYS_set_robust_list, memory, 3 * sizeof(long)));
			*begun = round;
			OK(munmap(memory, MAPPINGS * PAGE));
			pause();
		});

		EVENTUALLY(*begun == round);
		usleep(round * round * 20000);
		OK(kill(child, SIGKILL));
		EQUAL(status_of(child), 128 + SIGKILL);
	}
}
