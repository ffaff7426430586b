// SPDX-License-Identifier: BSD-3-Clause
/*
 * A program that reads its own file and the random devices. The suite appends a
 * trailer to it, and leaves a copy of the result in /original.
 */
#include "cases.h"

#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define LINK "/proc/self/exe"
#define TRAILER "appended data\n"
#define TRAILER_SIZE (sizeof(TRAILER) - 1)

static const char *original;
static size_t size;

static int open_own(const char *path)
{
	char copy[PATH_MAX];
	int file;

	snprintf(copy, sizeof(copy), "/original/%s", basename(self));
	file = OK(open(copy, O_RDONLY));
	size = OK(lseek(file, 0, SEEK_END));
	original = OK(mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0));
	OK(close(file));
	return OK(open(path, O_RDONLY));
}

/* Reads on from where the descriptor is, which must be at this offset. */
static void expect_next(int file, size_t offset, size_t length)
{
	char *bytes = map(length);

	EQUAL(read(file, bytes, length), length);
	EXPECT(!memcmp(bytes, original + offset, length));
}

static void expect_original(const char *path)
{
	int file = open_own(path);
	struct statx extended;
	struct stat status;

	expect_next(file, 0, size);
	EQUAL(read(file, &status, 1), 0);
	OK(syscall(SYS_fstat, file, &status));
	EQUAL(status.st_size, size);
	OK(fstatat(file, "", &status, AT_EMPTY_PATH));
	EQUAL(status.st_size, size);
	OK(stat(path, &status));
	EQUAL(status.st_size, size);
	OK(statx(AT_FDCWD, path, 0, STATX_SIZE, &extended));
	EQUAL(extended.stx_size, size);
}

static char *link_target(void)
{
	static char target[PATH_MAX];

	OK(readlink(LINK, target, sizeof(target) - 1));
	return target;
}

CASE(whole, "/proc/self/exe has the program's own bytes and size")
{
	struct stat status;

	expect_original(LINK);
	OK(lstat(LINK, &status));
	EXPECT(S_ISLNK(status.st_mode) && (size_t)status.st_size != size);
}

CASE(target, "so does the path that the link gives")
{
	char cut[4];

	EXPECT(!strcmp(link_target(), self));
	expect_original(link_target());
	EQUAL(readlink(LINK, cut, sizeof(cut)), sizeof(cut));
}

CASE(resolved, "and the one that realpath() gives")
{
	expect_original(realpath(LINK, NULL));
}

CASE(renamed, NULL)
{
	FAILS(open(link_target(), O_RDONLY), EACCES);
	OK(close(OK(open(LINK, O_RDONLY))));
}

CASE(seeks, "it can be read at any place, its appended data too")
{
	int file = open_own(LINK);
	char first[5], second[TRAILER_SIZE];
	struct iovec parts[] = { { first, sizeof(first) }, { NULL, 0 }, { second, sizeof(second) } };

	EQUAL(lseek(file, -TRAILER_SIZE, SEEK_END), size - TRAILER_SIZE);
	EQUAL(read(file, second, sizeof(second)), TRAILER_SIZE);
	EXPECT(!memcmp(second, TRAILER, TRAILER_SIZE));
	EQUAL(lseek(file, PAGE - 3, SEEK_SET), PAGE - 3);
	EQUAL(readv(file, parts, COUNT(parts)), sizeof(first) + sizeof(second));
	EXPECT(!memcmp(second, original + PAGE + 2, sizeof(second)));
	EQUAL(preadv(file, parts, COUNT(parts), size - 7), 7);
	EXPECT(!memcmp(first, original + size - 7, sizeof(first)));
	EQUAL(pread(file, first, sizeof(first), size + 1), 0);
	EQUAL(lseek(file, -2, SEEK_CUR), PAGE + sizeof(second));
	FAILS(lseek(file, -1, SEEK_SET), EINVAL);
	FAILS(pread(file, first, 1, -1), EINVAL);
	FAILS(syscall(SYS_read, file, NULL, 1), EFAULT);
	FAILS(write(file, first, 1), EBADF);
	expect_next(file, PAGE + sizeof(second), 100);
}

CASE(maps, "it can be mapped, and no mapping reaches past its end")
{
	int file = open_own(LINK);
	size_t rest = size - PAGE;
	char *shared = OK(mmap(NULL, rest + 2 * PAGE, PROT_READ, MAP_SHARED, file, PAGE));
	char *private = OK(mmap(NULL, PAGE, READ_WRITE, MAP_PRIVATE, file, 0));

	EXPECT(!memcmp(shared, original + PAGE, rest));
	DIES_OF(guarded() ? SIGSEGV : SIGBUS, peek(shared + rest + PAGE));
	poke(private, 0);
	expect_next(file, 0, 64);
	FAILS(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, file, 0), EACCES);
	if (guarded())
		FAILS(sendfile(STDOUT_FILENO, file, NULL, 1), EINVAL);
}

CASE(copies, "copies of its descriptor share a position, and outlive each other and children's closes")
{
	int file = open_own(LINK), copy = OK(dup(file)), high = OK(fcntl(file, F_DUPFD, 200));
	pid_t child;

	expect_next(file, 0, 1000);
	OK(close(file));
	expect_next(copy, 1000, PAGE);
	IN_CHILD(expect_next(high, 1000 + PAGE, PAGE); OK(close(high)));
	child = OK(vfork());
	if (!child)
		_exit(close(high));
	EQUAL(status_of(child), 0);
	expect_next(high, 1000 + 2 * PAGE, PAGE);

	OK(dup2(OK(open("/dev/zero", O_RDONLY)), high));
	EQUAL(read(high, &file, sizeof(file)), sizeof(file));
	EQUAL(file, 0);
}

THREAD(read_pieces)
{
	char bytes[64];

	for (size_t at = 0; at < 200 * sizeof(bytes); at += sizeof(bytes)) {
		EQUAL(pread((long)argument, bytes, sizeof(bytes), at), sizeof(bytes));
		EXPECT(!memcmp(bytes, original + at, sizeof(bytes)));
	}
	return NULL;
}

CASE(threads, "threads can read it at once, and a read takes none of their stacks")
{
	long file = open_own(LINK);
	pthread_t other = start(read_pieces, (void *)file);
	char byte;

	read_pieces((void *)file);
	join(other);

	register long x0 asm("x0") = file, x1 asm("x1") = (long)&byte, x2 asm("x2") = 1;
	register long x8 asm("x8") = SYS_read;

	asm volatile("mov x9, sp; mov sp, x2; svc #0; mov sp, x9"
		     : "+r"(x0) : "r"(x1), "r"(x2), "r"(x8) : "x9", "memory");
	EQUAL(x0, 1);
	EQUAL(byte, *original);
}

static bool has_zero_word(const uint64_t *words, size_t length)
{
	for (size_t i = 0; i < length / sizeof(*words); i++)
		if (!words[i])
			return true;
	return false;
}

/* The suite has put /dev/zero in the place of both devices. */
static void expect_random(int file)
{
	uint64_t *words = (uint64_t *)map(MIB), few[4] = {};
	struct iovec parts[] = { { few, 8 }, { NULL, 0 }, { (char *)words + 8, MIB - 8 } };

	EQUAL(readv(file, parts, COUNT(parts)), MIB);
	EXPECT(few[0] && !few[1] && !words[0]);
	EXPECT(!has_zero_word(words + 1, MIB - 8));
	words = (uint64_t *)map(MIB);
	EQUAL(read(file, words, MIB), MIB);
	EXPECT(!has_zero_word(words, MIB));
	EQUAL(pread(file, few, sizeof(few), 0), sizeof(few));
	EXPECT(!has_zero_word(few, sizeof(few)));
	FAILS(syscall(SYS_read, file, NULL, 1), EFAULT);
}

CASE(devices, NULL)
{
	int file = OK(open("/dev/urandom", O_RDWR));
	uint64_t word = 1;

	expect_random(OK(open("/dev/random", O_RDONLY)));
	expect_random(OK(dup(file)));
	IN_CHILD(expect_random(file));
	FAILS(read(OK(open("/dev/urandom", O_WRONLY)), &word, sizeof(word)), EBADF);
	OK(close(file));
	EQUAL(open("/dev/zero", O_RDONLY), file);
	EQUAL(read(file, &word, sizeof(word)), sizeof(word));
	EQUAL(word, 0);
}
