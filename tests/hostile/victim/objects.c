// SPDX-License-Identifier: BSD-3-Clause
/* Scenes in which the secret's page is private shared memory. A second address stands for a member. */
#include <fcntl.h>
#include <linux/futex.h>
#include <spawn.h>
#include <sys/mman.h>

#include "victim.h"

#define MAP_OBJECT 0x400000
#define NAMED (MAP_SHARED | MAP_OBJECT | MAP_FIXED)
#define OTHER_AREA (AREA + PAGE)
/* More ledger than the Guardian frees in a step, with a node for each MiB */
#define LARGE_MIB 64

static char *map_object(unsigned long address, size_t size, int flags)
{
	char *memory = mmap((void *)address, size, READ_WRITE, flags, 0, 0);

	if (memory == MAP_FAILED)
		finish("no object");
	return memory;
}

static void share_secret(int flags)
{
	map_object(AREA, PAGE, flags | MAP_FIXED);
	word_at(AT_SECRET) = SECRET;
}

/* The other page becomes the secret's too. */
static void share_twice(__u64 expected)
{
	share_secret(SHARED);
	if (mremap((void *)AREA, 0, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, OTHER_AREA) == MAP_FAILED)
		finish("no alias");
	word_at(AT_OTHER);
	places[OTHER_PAGE].expected = expected;
}

static void has_object(void)
{
	share_secret(SHARED);
	writes();
}

static void updates_object(void)
{
	share_secret(SHARED);
	updates();
}

static void updates_beside_reader(void)
{
	share_twice(NEWER);
	places[SECRET_PAGE].expected = NEWER;
	writes();
	word_at(AT_OTHER);
	word_at(AT_SECRET) = NEWER;
	next_call();
}

/* It reads a blank private page, and then writes a blank one of an object. */
static void fills_object(void)
{
	map_object(OTHER_AREA, PAGE, SHARED | MAP_FIXED | MAP_POPULATE);
	writes();
	word_at(AT_BLANK);
	word_at(AT_OTHER) = OTHER;
	next_call();
}

/* For the next scene: another instance with an object of the same name, until its input ends */
static void is_neighbour(void)
{
	char byte;

	share_secret(NAMED);
	word_at(AT_SECRET) = CHILDS;
	close(STDOUT_FILENO);
	_exit(read(STDIN_FILENO, &byte, 1));
}

static void has_neighbour(void)
{
	char *arguments[] = { "victim", "is_neighbour", NULL }, byte;
	posix_spawn_file_actions_t files;
	int ready[2], alive[2];

	if (pipe2(ready, O_CLOEXEC) || pipe2(alive, O_CLOEXEC) ||
	    posix_spawn_file_actions_init(&files) ||
	    posix_spawn_file_actions_adddup2(&files, alive[0], STDIN_FILENO) ||
	    posix_spawn_file_actions_adddup2(&files, ready[1], STDOUT_FILENO) ||
	    posix_spawn(NULL, "/proc/self/exe", &files, NULL, arguments, NULL) ||
	    close(ready[1]) || read(ready[0], &byte, 1))
		finish("no neighbour");
	share_secret(NAMED);
	writes();
}

static void has_large_object(void)
{
	char *memory = map_object(0, LARGE_MIB << 20, NAMED & ~MAP_FIXED);

	for (size_t at = 0; at < LARGE_MIB; at++)
		word_at(memory + (at << 20)) = OTHER;
	share_secret(NAMED);
	writes();
}

static void maps_object_again(void)
{
	share_secret(NAMED);
	writes();
	if (call(SYS_mmap, AREA, PAGE, READ_WRITE, NAMED, 0) < 0) {
		next_call();
		finish("failed");
	}
}

static void remove_secret(void)
{
	places[SECRET_PAGE].expected = 0;
	attacked(SYS_madvise, AREA, PAGE, MADV_REMOVE);
}

static void removes(void)
{
	map_object(AREA, 2 * PAGE, SHARED | MAP_FIXED);
	word_at(AT_SECRET) = SECRET;
	word_at(AT_OTHER) = OTHER;
	remove_secret();
}

static void removes_beside_reader(void)
{
	share_twice(0);
	remove_secret();
}

static void takes_shared_lock(void)
{
	share_secret(SHARED);
	word_at(AREA) = 1;
	judge(attacked(SYS_futex, AREA, FUTEX_LOCK_PI));
}

const struct scene object_scenes[] = {
	SCENE(has_object), SCENE(updates_object), SCENE(updates_beside_reader),
	SCENE(fills_object), SCENE(is_neighbour), SCENE(has_neighbour), SCENE(has_large_object),
	SCENE(maps_object_again), SCENE(removes), SCENE(removes_beside_reader),
	SCENE(takes_shared_lock),
	{}
};
