// SPDX-License-Identifier: BSD-3-Clause
/*
 * Usage: tree FOLDER FIRST_SEED SEEDS STEPS
 * Makes random calls on a few names under FOLDER, as root and as other users, and prints each
 * result. An application's scratch folder must print what a tmpfs does.
 */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define ONE_OF(...) ((long[]){ __VA_ARGS__ }[below(COUNT(((long[]){ __VA_ARGS__ })))])
#define MAYBE(odds, flag) (below(odds) ? 0 : (flag))
#define CALL(name, ...) report(#name, syscall(SYS_##name, __VA_ARGS__))

enum { PAGE = 4096, FIRST_FILE = 3, FILES = 6, BUFFER = 3 * PAGE };

static unsigned char buffer[BUFFER];

static long below(long limit)
{
	return random() % limit;
}

static long report(const char *name, long result)
{
	printf(" %s = %s", name, result < 0 ? strerrorname_np(errno) : "");
	if (result >= 0)
		printf("%ld", result);
	return result;
}

static void print_digest(const unsigned char *bytes, long size)
{
	uint32_t digest = 0;

	for (long at = 0; at < size; at++)
		digest = digest * 31 + bytes[at];
	printf(" %08x", digest);
}

/* It never leads above the folder, even through links. */
static const char *some_path(void)
{
	static const char *const paths[] = {
		"a", "b", "c", "d", "a", "b", "a/a", "a/b", "b/a", "a/a/a", "a/", "c/", "./b", "a/.", "a//b",
	};
	const char *path = paths[below(COUNT(paths))];

	printf(" [%s]", path);
	return path;
}

static int some_file(void)
{
	int file = FIRST_FILE + below(FILES);

	printf(" <%d>", file);
	return file;
}

static long some_offset(void)
{
	return ONE_OF(0, 1, 100, PAGE - 1, PAGE, PAGE + 1, 2 * PAGE, 5 * PAGE + 7, 600 * PAGE);
}

static long some_size(void)
{
	return ONE_OF(0, 1, 100, PAGE, PAGE + 1, BUFFER);
}

static void print_status(long result, const struct stat *it)
{
	if (!result)
		printf(" %o %d:%d links %d size %ld", it->st_mode, it->st_uid, it->st_gid,
		       (int)it->st_nlink, it->st_size);
}

static void open_file(void)
{
	int flags = ONE_OF(O_RDONLY, O_WRONLY, O_RDWR, O_RDWR) | O_NONBLOCK | MAYBE(5, O_TRUNC) |
		    MAYBE(6, O_APPEND) | MAYBE(6, O_NOFOLLOW) |
		    ONE_OF(0, 0, O_CREAT, O_CREAT, O_CREAT | O_EXCL, O_DIRECTORY, O_PATH, O_TMPFILE);
	const char *path = some_path();

	close(some_file());
	printf(" %o", flags);
	CALL(openat, AT_FDCWD, path, flags, ONE_OF(0666, 0600, 0444, 0755));
}

static void change_names(void)
{
	const char *path = some_path();

	switch (below(8)) {
	case 0:
	case 1:
		CALL(mkdirat, AT_FDCWD, path, ONE_OF(0777, 01777, 0755, 0700));
		break;
	case 2:
		CALL(symlinkat, some_path(), AT_FDCWD, path);
		break;
	case 3:
		CALL(linkat, AT_FDCWD, path, AT_FDCWD, some_path(), MAYBE(2, AT_SYMLINK_FOLLOW));
		break;
	case 4:
	case 5:
		CALL(unlinkat, AT_FDCWD, path, MAYBE(2, AT_REMOVEDIR));
		break;
	default:
		CALL(renameat2, AT_FDCWD, path, AT_FDCWD, some_path(),
		     ONE_OF(0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE));
	}
}

static void change_attributes(void)
{
	switch (below(5)) {
	case 0:
		CALL(fchmodat, AT_FDCWD, some_path(), ONE_OF(0777, 02777, 01777, 0755, 0640, 0));
		break;
	case 1:
		CALL(fchownat, AT_FDCWD, some_path(), ONE_OF(-1, 1, 2), ONE_OF(-1, 0, 2), 0);
		break;
	case 2:
		CALL(truncate, some_path(), some_offset());
		break;
	case 3:
		CALL(umask, ONE_OF(0, 022, 077));
		break;
	default:
		CALL(setresuid, -1, 0, -1);
		CALL(setresuid, -1, ONE_OF(0, 0, 1, 2), -1);
	}
}

static int by_name(const struct dirent **one, const struct dirent **other)
{
	return strcmp((*one)->d_name, (*other)->d_name);
}

static void look(void)
{
	struct dirent **entries;
	struct stat status;
	long count;

	switch (below(5)) {
	case 0:
		print_status(CALL(newfstatat, AT_FDCWD, some_path(), &status,
				  MAYBE(2, AT_SYMLINK_NOFOLLOW)), &status);
		break;
	case 1:
		print_status(CALL(fstat, some_file(), &status), &status);
		break;
	case 2:
		print_digest(buffer, CALL(readlinkat, AT_FDCWD, some_path(), buffer, 64));
		break;
	case 3:
		CALL(faccessat2, AT_FDCWD, some_path(), below(8), MAYBE(2, AT_EACCESS));
		break;
	default:
		count = report("scandir", scandir(some_path(), &entries, NULL, by_name));
		for (long i = 0; i < count; i++)
			printf(" %s:%d", entries[i]->d_name, entries[i]->d_type);
	}
}

/* Reads and writes the start of a file through a mapping, as far as the file goes. */
static void map(int file)
{
	int protection = PROT_READ | MAYBE(2, PROT_WRITE);
	unsigned char *memory = mmap(NULL, BUFFER, protection, ONE_OF(MAP_SHARED, MAP_PRIVATE), file, 0);
	struct stat status;

	if (report("mmap", memory == MAP_FAILED ? -1 : 0) || fstat(file, &status))
		return;
	print_digest(memory, status.st_size < BUFFER ? status.st_size : BUFFER);
	if (protection & PROT_WRITE && status.st_size)
		memory[0]++;
	munmap(memory, BUFFER);
}

static void use_contents(void)
{
	int file = some_file();
	struct stat status;

	/* A folder's positions are each file system's own. */
	if (!fstat(file, &status) && S_ISDIR(status.st_mode))
		return;
	memset(buffer, 1 + below(255), sizeof(buffer));
	switch (below(9)) {
	case 0:
		print_digest(buffer, CALL(read, file, buffer, some_size()));
		break;
	case 1:
		print_digest(buffer, CALL(pread64, file, buffer, some_size(), some_offset()));
		break;
	case 2:
	case 3:
		CALL(write, file, buffer, some_size());
		break;
	case 4:
		CALL(pwrite64, file, buffer, some_size(), some_offset());
		break;
	case 5:
		CALL(lseek, file, some_offset() * ONE_OF(1, 1, -1), below(3));
		break;
	case 6:
		CALL(ftruncate, file, some_offset());
		break;
	case 7:
		CALL(fallocate, file, MAYBE(2, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE),
		     some_offset(), some_size());
		break;
	default:
		map(file);
	}
}

static void lock(void)
{
	struct flock record = {
		.l_type = ONE_OF(F_RDLCK, F_WRLCK, F_UNLCK), .l_start = below(8), .l_len = below(6),
	};

	if (!below(3))
		CALL(flock, some_file(), ONE_OF(LOCK_SH, LOCK_EX, LOCK_UN) | LOCK_NB);
	else if (below(3))
		CALL(fcntl, some_file(), ONE_OF(F_SETLK, F_OFD_SETLK), &record);
	else if (record.l_type != F_UNLCK && !CALL(fcntl, some_file(), F_OFD_GETLK, &record))
		printf(" %d", record.l_type == F_UNLCK);
}

static void play(const char *folder, long seed, long steps)
{
	static void (*const kinds[])(void) = {
		open_file, open_file, change_names, change_names, change_attributes, look, look,
		use_contents, use_contents, use_contents, lock,
	};
	char path[256];

	snprintf(path, sizeof(path), "%s/%ld", folder, seed);
	umask(0);
	if (close_range(FIRST_FILE, ~0U, 0) || seteuid(0) || mkdir(path, 0777) || chdir(path))
		err(2, "%s", path);
	srandom(seed);
	for (long step = 0; step < steps; step++) {
		printf("%ld.%ld:", seed, step);
		kinds[below(COUNT(kinds))]();
		printf("\n");
	}
}

int main(int argc, char **argv)
{
	if (argc != 5)
		errx(2, "usage: tree FOLDER FIRST_SEED SEEDS STEPS");
	for (long seed = atol(argv[2]); seed < atol(argv[2]) + atol(argv[3]); seed++)
		play(argv[1], seed, atol(argv[4]));
}
