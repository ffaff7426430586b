// SPDX-License-Identifier: BSD-3-Clause
/* Steps that change and inspect the arena's mappings. */
#include <setjmp.h>
#include <sys/shm.h>

#include "steps.h"

#define FAMILY "memory"
#define READ_WRITE (PROT_READ | PROT_WRITE)

static sigjmp_buf after_fault;
static volatile bool probing;

/* A fault as a letter: nothing there, no right, or past the end of a file. */
static void on_fault(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (!probing)
		abort();
	probing = false;
	siglongjmp(after_fault, number == SIGBUS ? 'B' : info->si_code == SEGV_MAPERR ? '-' : 'n');
}

/* Adds to a byte, or with 0 only reads it. Gives the fault's letter, or 0. */
static int probe(long address, int amount)
{
	volatile char *byte = (char *)address;
	int fault = sigsetjmp(after_fault, 0);

	if (fault)
		return fault;
	probing = true;

	char value = *byte;

	if (amount)
		*byte = value + amount;
	probing = false;
	return 0;
}

void map_arena(void)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER };

	MUST(sigaction(SIGSEGV, &action, NULL));
	MUST(sigaction(SIGBUS, &action, NULL));
	MUST(mmap((void *)ARENA, ARENA_PAGES * PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
	for (long page = 0; page < ARENA_PAGES; page += 2)
		probe(ARENA + page * PAGE, page + 1);
}

static void trace_page(long page)
{
	int fault = probe(page, 0);

	if (fault)
		trace(" %c", fault);
	else
		trace(" %c%x", probe(page, 256) ? 'r' : 'w', digest((void *)page, PAGE) % 65521);
}

void trace_arena(void)
{
	for (long page = 0; page < ARENA_PAGES; page++)
		trace_page(ARENA + page * PAGE);
}

static long some_page(void)
{
	return ARENA + below(ARENA_PAGES) * PAGE;
}

static long some_start(void)
{
	return some_page() + MAYBE(30, 8);
}

static long some_length(void)
{
	return one_in(30) ? 0 : (1 + below(5)) * PAGE - MAYBE(8, 100);
}

static long some_protection(void)
{
	return ONE_OF(PROT_NONE, PROT_READ, PROT_WRITE, READ_WRITE, READ_WRITE, READ_WRITE) | MAYBE(40, 0x4000);
}

/* Linux chose this address, so no later step can name it. */
static void inspect_if_elsewhere(long start, long length)
{
	if (start == -1 || (start >= ARENA && start < SCRATCH))
		return;
	for (long offset = 0; offset < length; offset += PAGE)
		trace_page(start + offset);
	MUST(munmap((void *)start, length));
}

static void map_some(long flags, long file, long offset)
{
	long length = some_length();

	flags |= ONE_OF(MAP_PRIVATE, MAP_PRIVATE, MAP_SHARED) | MAYBE(6, MAP_POPULATE) | MAYBE(8, MAP_NORESERVE);
	flags |= ONE_OF(MAP_FIXED, MAP_FIXED, MAP_FIXED, MAP_FIXED_NOREPLACE, 0);
	inspect_if_elsewhere(CALL(mmap, some_start(), length, some_protection(), flags, file, offset), length);
}

OPERATION(mmap)
{
	map_some(MAP_ANONYMOUS, -1, 0);
}

OPERATION(mmap_file)
{
	map_some(0, some_file(one_in(4) ? ANY_KIND : REGULAR), below(3) * PAGE + MAYBE(30, 1));
}

OPERATION(munmap)
{
	CALL(munmap, some_start(), some_length());
}

OPERATION(mprotect)
{
	CALL(mprotect, some_start(), some_length(), some_protection());
}

OPERATION(mremap)
{
	long old = some_length(), new = one_in(3) ? old : some_length();
	long flags = ONE_OF(0, MREMAP_MAYMOVE, MREMAP_MAYMOVE | MREMAP_FIXED) | MAYBE(8, MREMAP_DONTUNMAP);

	inspect_if_elsewhere(CALL(mremap, some_start(), old, new, flags, some_start()), new);
}

/* Not MADV_FREE, after which Linux may keep the contents or not. */
OPERATION(madvise)
{
	CALL(madvise, some_start(), some_length(),
	     ONE_OF(MADV_DONTNEED, MADV_DONTNEED, MADV_DONTNEED_LOCKED, MADV_REMOVE, MADV_WILLNEED, MADV_RANDOM,
		    MADV_DONTFORK, MADV_DOFORK, MADV_WIPEONFORK, MADV_KEEPONFORK, MADV_DONTDUMP, MADV_COLD,
		    MADV_PAGEOUT, MADV_POPULATE_READ, MADV_POPULATE_WRITE, 99));
}

OPERATION(mlock)
{
	if (one_in(3))
		CALL(munlock, some_start(), some_length());
	else
		CALL(mlock2, some_start(), some_length(), MAYBE(3, MLOCK_ONFAULT));
}

OPERATION(msync)
{
	CALL(msync, some_start(), some_length(), ONE_OF(MS_SYNC, MS_ASYNC, MS_INVALIDATE));
}

OPERATION(shmat)
{
	long size = (1 + below(3)) * PAGE, segment = MUST(shmget(IPC_PRIVATE, size, 0600));
	long start = some_start(), flags = MAYBE(2, SHM_REMAP) | MAYBE(4, SHM_RDONLY) | MAYBE(4, SHM_RND);

	trace(" %ld bytes at arena+%#lx, flags %#lx", size, start - ARENA, flags);
	trace(" = %s", shmat(segment, (void *)start, flags) == MAP_FAILED ? strerrorname_np(errno) : "0");
	MUST(shmctl(segment, IPC_RMID, NULL));
}

OPERATION(shmdt)
{
	CALL(shmdt, some_start());
}

OPERATION(store)
{
	long address = some_page() + below(PAGE);

	trace(" arena+%#lx", address - ARENA);
	trace(" %c", probe(address, 1 + below(255)) ?: 'w');
}

OPERATION(survey)
{
	trace_arena();
}
