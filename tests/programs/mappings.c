// SPDX-License-Identifier: BSD-3-Clause
/* The calls that shape an address space. */
#include "cases.h"

#include <alloca.h>
#include <sys/shm.h>

#define SIZE (16 * PAGE)

static int file_of(size_t size, uint64_t seed)
{
	int file = OK(open("/tmp", O_TMPFILE | O_RDWR, 0600));

	EQUAL(write(file, map_filled(size, seed), size), size);
	return file;
}

static bool file_holds(int file, size_t size, uint64_t seed)
{
	char *copy = map(size);

	EQUAL(pread(file, copy, size, 0), size);
	return holds(copy, size, seed);
}

static char *map_at(void *address, size_t size, int flags)
{
	return mmap(address, size, READ_WRITE, ANONYMOUS | flags, -1, 0);
}

CASE(unmap, "munmap makes a hole, and a new mapping there is zeros")
{
	char *memory = map_filled(3 * PAGE, 1), last = memory[2 * PAGE];

	OK(munmap(memory + PAGE, PAGE));
	DIES_OF(SIGSEGV, peek(memory + PAGE));
	EQUAL(map_at(memory + PAGE, PAGE, 0), memory + PAGE);
	EXPECT(holds(memory, PAGE, 1) && holds(memory + PAGE, PAGE, 0) && memory[2 * PAGE] == last);
}

CASE(fixed, "MAP_FIXED replaces pages, and MAP_FIXED_NOREPLACE does not")
{
	char *memory = map_filled(SIZE, 1);

	FAILS(map_at(memory, SIZE, MAP_FIXED_NOREPLACE), EEXIST);
	FAILS(mmap(memory, SIZE, READ_WRITE, MAP_PRIVATE | MAP_FIXED, -1, 0), EBADF);
	EXPECT(holds(memory, SIZE, 1));
	EQUAL(map_at(memory, SIZE, MAP_FIXED | MAP_POPULATE), memory);
	EXPECT(holds(memory, SIZE, 0));
}

CASE(bad_ranges, "malformed ranges give Linux's errors")
{
	char *memory = map_filled(SIZE, 1);

	FAILS(map_at(NULL, 0, 0), EINVAL);
	FAILS(map_at(NULL, -PAGE, 0), ENOMEM);
	FAILS(map_at(memory + 1, PAGE, MAP_FIXED), EINVAL);
	FAILS(munmap(memory + 1, PAGE), EINVAL);
	FAILS(munmap(memory, 0), EINVAL);
	FAILS(mprotect(memory + 1, PAGE, PROT_READ), EINVAL);
	FAILS(mremap(memory, PAGE, 2 * PAGE, 0), ENOMEM);
	FAILS(madvise(memory, PAGE, 999), EINVAL);
	OK(munmap(memory + PAGE, PAGE));
	FAILS(mprotect(memory + PAGE, PAGE, PROT_READ), ENOMEM);
	FAILS(mremap(memory + PAGE, PAGE, SIZE, MREMAP_MAYMOVE), EFAULT);
	EXPECT(holds(memory, PAGE, 1));
}

CASE(reserve, "a reservation of 64 GiB is used a page here and there")
{
	size_t size = 64UL << 30;
	char *memory = OK(mmap(NULL, size, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0));

	for (size_t at = 0; at < size; at += size / 64) {
		OK(mprotect(memory + at, PAGE, READ_WRITE));
		fill(memory + at, PAGE, at + 1);
	}
	IN_CHILD(for (size_t at = 0; at < size; at += size / 64)
			EXPECT(holds(memory + at, PAGE, at + 1)));
	OK(munmap(memory, size));
}

CASE(protect, "mprotect forbids and allows access, and keeps the contents")
{
	char *memory = map_filled(SIZE, 1);

	OK(mprotect(memory, SIZE, PROT_NONE));
	DIES_OF(SIGSEGV, peek(memory));
	OK(mprotect(memory, SIZE, PROT_READ));
	EXPECT(holds(memory, SIZE, 1));
	DIES_OF(SIGSEGV, poke(memory, 1));
	OK(mprotect(memory, SIZE, READ_WRITE));
	fill(memory, SIZE, 2);
	EXPECT(holds(memory, SIZE, 2));
}

CASE(resize, "mremap shrinks and grows in place, and new pages are zeros")
{
	char *memory = map_filled(2 * SIZE, 1);

	EQUAL(mremap(memory, 2 * SIZE, SIZE, 0), memory);
	DIES_OF(SIGSEGV, peek(memory + SIZE));
	EQUAL(mremap(memory, SIZE, 2 * SIZE, 0), memory);
	EXPECT(holds(memory, SIZE, 1) && holds(memory + SIZE, SIZE, 0));
}

CASE(move, "mremap moves pages and whole tables, also after a fork")
{
	char *space = map(32 * MIB), *base = (char *)((long)(space + 2 * MIB) & -(2 * MIB));
	char *targets[] = { base + 8 * MIB, base + 16 * MIB + PAGE, base }, *memory = base;

	fill(memory, 4 * MIB, 1);
	for (int i = 0; i < 3; i++) {
		char *old = memory;

		memory = mremap(old, 4 * MIB, 4 * MIB, MREMAP_MAYMOVE | MREMAP_FIXED, targets[i]);
		EQUAL(memory, targets[i]);
		EXPECT(holds(memory, 4 * MIB, 1 + i));
		DIES_OF(SIGSEGV, peek(old));
		IN_CHILD(memory = OK(mremap(memory, 4 * MIB, 40 * MIB, MREMAP_MAYMOVE));
			 EXPECT(holds(memory, 4 * MIB, 1 + i)); fill(memory, MIB, 9));
		fill(memory, 4 * MIB, 2 + i);
	}
}

CASE(dontunmap, "MREMAP_DONTUNMAP leaves zeros behind")
{
	char *old = map_filled(SIZE, 1);
	char *new = OK((char *)syscall(SYS_mremap, old, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, 0));

	EXPECT(holds(new, SIZE, 1) && holds(old, SIZE, 0));
}

CASE(discard, "MADV_DONTNEED gives zeros, even around a hole, and MADV_FREE keeps later writes")
{
	char *memory = map_filled(SIZE, 1);

	OK(madvise(memory + PAGE, SIZE - PAGE, MADV_DONTNEED));
	EXPECT(holds(memory, PAGE, 1) && holds(memory + PAGE, SIZE - PAGE, 0));
	OK(madvise(memory, SIZE, MADV_FREE));
	fill(memory, SIZE, 2);
	OK(madvise(memory, SIZE, MADV_PAGEOUT));
	EXPECT(holds(memory, SIZE, 2));
	OK(munmap(memory + PAGE, PAGE));
	FAILS(madvise(memory, SIZE, MADV_DONTNEED), ENOMEM);
	EXPECT(holds(memory, PAGE, 0) && holds(memory + 2 * PAGE, PAGE, 0));
}

CASE(discard_image, "MADV_DONTNEED restores the program's own data and code")
{
	static volatile long initialised[PAGE / 8] __attribute__((aligned(PAGE))) = { 1234 };

	initialised[0] = 1;
	OK(madvise((void *)initialised, PAGE, MADV_DONTNEED));
	OK(madvise((void *)((long)discard_image & -PAGE), PAGE, MADV_DONTNEED));
	EQUAL(initialised[0], 1234);
}

CASE(populate, "MADV_POPULATE_WRITE makes pages resident, as mincore shows")
{
	char *memory = map(2 * PAGE);
	unsigned char resident[2];

	OK(madvise(memory, PAGE, MADV_POPULATE_WRITE));
	OK(mincore(memory, 2 * PAGE, resident));
	EXPECT(resident[0] == 1 && resident[1] == 0);
	IN_CHILD(EXPECT(holds(memory, PAGE, 0)); fill(memory, PAGE, 1));
	EXPECT(holds(memory, PAGE, 0));
}

CASE(heap, "brk grows, shrinks, and grows again with zeros")
{
	OK(sbrk(-(long)sbrk(0) % PAGE));
	char *memory = OK(sbrk(MIB));

	fill(memory, MIB, 1);
	OK(brk(memory + PAGE));
	DIES_OF(SIGSEGV, peek(memory + PAGE));
	OK(brk(memory + MIB));
	EXPECT(holds(memory, PAGE, 1) && holds(memory + PAGE, MIB - PAGE, 0));
	FAILS(brk(memory + (1UL << 40)), ENOMEM);
	EQUAL(sbrk(0), memory + MIB);
}

CASE(stack_growth, "the stack grows by 6 MiB, for the program and for a system call")
{
	char *volatile deep = alloca(3 * MIB);

	fill(deep, 3 * MIB, 1);
	EQUAL(pread(file_of(SIZE, 2), deep - 3 * MIB, SIZE, 0), SIZE);
	IN_CHILD(EXPECT(holds(deep, 3 * MIB, 1) && holds(deep - 3 * MIB, SIZE, 2)));
}

CASE(grows_down, "a MAP_GROWSDOWN mapping grows")
{
	char *space = map(8 * MIB), *top = space + 8 * MIB - PAGE;

	OK(munmap(space, 8 * MIB));
	EQUAL(map_at(top, PAGE, MAP_FIXED | MAP_GROWSDOWN), top);
	fill(top - SIZE, SIZE, 1);
	EXPECT(holds(top - SIZE, SIZE, 1));
}

CASE(private_file, "a private file mapping shows the file until it is written")
{
	int file = file_of(SIZE, 1);
	char *memory = OK(mmap(NULL, SIZE + PAGE, READ_WRITE, MAP_PRIVATE, file, 0));

	EXPECT(holds(memory, SIZE, 1));
	poke(memory + 8, ~memory[8]);
	EXPECT(!holds(memory, PAGE, 1) && file_holds(file, SIZE, 1));
	poke(memory + 8, ~memory[8]);
	IN_CHILD(EXPECT(holds(memory, SIZE, 1)); fill(memory, SIZE, 3));
	fill(memory, SIZE, 2);
	EXPECT(holds(memory, SIZE, 2) && file_holds(file, SIZE, 1));
	OK(madvise(memory, SIZE, MADV_DONTNEED));
	EXPECT(holds(memory, SIZE, 1));
	DIES_OF(SIGBUS, peek(memory + SIZE));
}

CASE(file_in_calls, "system calls read and write untouched file mappings")
{
	int first = file_of(SIZE, 1), second = file_of(SIZE, 2), third = file_of(SIZE, 3);
	char *private = OK(mmap(NULL, SIZE, READ_WRITE, MAP_PRIVATE, first, 0));
	char *shared = OK(mmap(NULL, SIZE, READ_WRITE, MAP_SHARED, third, 0));

	EQUAL(pread(second, shared, SIZE, 0), SIZE);
	EQUAL(pwrite(second, private, SIZE, 0), SIZE);
	EQUAL(pread(third, private, SIZE, 0), SIZE);
	EXPECT(holds(private, SIZE, 2) && file_holds(first, SIZE, 1) && file_holds(second, SIZE, 1));
}

CASE(dev_zero, "a private mapping of /dev/zero is zeros, and keeps what is written")
{
	char *memory = OK(mmap(NULL, SIZE, READ_WRITE, MAP_PRIVATE, open("/dev/zero", O_RDWR), 0));

	EXPECT(holds(memory, PAGE, 0));
	fill(memory, SIZE, 1);
	IN_CHILD(EXPECT(holds(memory, SIZE, 1)));
}

static int run_code(uint32_t *code, int value, bool toggle)
{
	if (toggle)
		OK(mprotect(code, PAGE, READ_WRITE));
	code[0] = 0x52800000 | value << 5; /* mov w0, #value */
	code[1] = 0xd65f03c0; /* ret */
	__builtin___clear_cache((char *)code, (char *)(code + 2));
	if (toggle)
		OK(mprotect(code, PAGE, PROT_READ | PROT_EXEC));
	return ((int (*)(void))code)();
}

CASE(writable_code, "code that a program writes runs, and runs again when rewritten")
{
	uint32_t *both = OK(mmap(NULL, PAGE, READ_WRITE | PROT_EXEC, ANONYMOUS, -1, 0));
	uint32_t *either = (void *)map(PAGE);

	for (int i = 1; i < 10; i++)
		EXPECT(run_code(both, i, false) == i && run_code(either, i, true) == i);
	IN_CHILD(EQUAL(run_code(both, 50, false), 50));
	EQUAL(((int (*)(void))both)(), 9);
}

CASE(shared_anonymous, "shared anonymous memory is shared with a child, and by mremap")
{
	char *memory = map_shared(SIZE), *alias = OK(mremap(memory, 0, SIZE, MREMAP_MAYMOVE));

	IN_CHILD(fill(memory, SIZE, 1));
	EXPECT(holds(memory, SIZE, 1) && holds(alias, SIZE, 1));
	OK(madvise(memory, SIZE, MADV_REMOVE));
	EXPECT(holds(alias, SIZE, 0));
}

CASE(shared_file, "a shared file mapping and the file show each other's writes")
{
	int file = file_of(SIZE, 1);
	char *memory = OK(mmap(NULL, SIZE, READ_WRITE, MAP_SHARED, file, 0));

	EXPECT(holds(memory, SIZE, 1));
	fill(memory, SIZE, 2);
	OK(msync(memory, SIZE, MS_SYNC));
	EXPECT(file_holds(file, SIZE, 2));
	EQUAL(pwrite(file, map_filled(SIZE, 3), SIZE, 0), SIZE);
	EXPECT(holds(memory, SIZE, 3));
	OK(ftruncate(file, PAGE));
	DIES_OF(SIGBUS, peek(memory + PAGE));
}

CASE(attach, NULL)
{
	fill(OK(shmat(atoi(arguments[0]), NULL, 0)), SIZE, 2);
}

CASE(system_v, "a System V segment is shared, also with a program that knows only its id")
{
	int id = OK(shmget(IPC_PRIVATE, SIZE, 0600));
	char *memory = OK(shmat(id, NULL, 0)), *view = OK(shmat(id, NULL, SHM_RDONLY)), word[16];

	OK(shmctl(id, IPC_RMID, NULL));
	IN_CHILD(fill(memory, SIZE, 1));
	EXPECT(holds(view, SIZE, 1));
	DIES_OF(SIGSEGV, poke(view, 1));
	sprintf(word, "%d", id);
	IN_CHILD(OK(execl(self, self, "attach", word, NULL)));
	OK(shmdt(memory));
	DIES_OF(SIGSEGV, peek(memory));
	EQUAL(map_at(memory, SIZE, MAP_FIXED_NOREPLACE), memory);
	EXPECT(holds(memory, SIZE, 0) && holds(view, SIZE, 2));
}
