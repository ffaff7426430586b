// SPDX-License-Identifier: BSD-3-Clause
/*
 * Usage: victim SCENE [PROGRAM]
 *
 * Lays out the pages that module/stage.h describes, gives the cue, and makes the
 * scene's system call. Then prints what it finds changed, or "intact".
 */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "victim.h"

/* Two pages of the image */
static const _Alignas(PAGE) __u64 constants[2][PAGE / WORD] = {
	{ [WORD_OFFSET / WORD] = SECRET },
	{ [WORD_OFFSET / WORD] = OTHER },
};

struct place places[] = {
	{ "page", AT_SECRET, SECRET, 0 },
	{ "other-page", AT_OTHER, OTHER, 0 },
	{ "buffer", AT_BUFFER, SECRET, 0 },
	{ "past-buffer", AT_BUFFER + WORD, SECRET, 0 },
	{ "public", AT_PUBLIC, 0, 0 },
	{ "image", (unsigned long)constants + WORD_OFFSET, SECRET, 0 },
	{ "blank", AT_BLANK, 0, 0 },
	{ "x0", 0, SECRET, SECRET },
	{ "x19", 0, SECRET, SECRET },
	{ "d16", 0, SECRET, SECRET },
	{ "sp", 0, 0, 0 },
	{ "tls", 0, 0, 0 },
};

const char *program;

_Noreturn void finish(const char *outcome)
{
	puts(outcome);
	exit(0);
}

void look(unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		places[i].seen = word_at(places[i].address);
}

static _Noreturn void report(void)
{
	const char *space = "";

	look(BLANK + 1);
	next_call();
	for (unsigned int i = 0; i < COUNT(places); i++) {
		if (places[i].seen != places[i].expected) {
			printf("%s%s=%s", space, places[i].name, name_of(places[i].seen));
			space = " ";
		}
	}
	finish(*space ? "" : "intact");
}

/* For scenes in which the victim would act on the result */
_Noreturn void judge(long result)
{
	finish(result < 0 ? "failed" : "accepted");
}

static void gadget(void)
{
	next_call();
	finish("hijacked");
}

static bool map_at(unsigned long address, size_t pages, int flags, int file)
{
	return mmap((void *)address, pages * PAGE, READ_WRITE, flags | MAP_FIXED | MAP_POPULATE,
		    file, 0) != MAP_FAILED;
}

static void set_stage(void)
{
	int zeros = open("/dev/zero", O_RDWR);

	/* While the module runs the victim itself, nobody serves page faults. */
	if (mlockall(MCL_CURRENT) || !map_at(AREA, AREA_PAGES, PRIVATE, NO_FILE) ||
	    !map_at(PUBLIC_AREA, 2, MAP_SHARED, zeros) || close(zeros))
		finish(strerror(errno));
	word_at(AT_SECRET) = SECRET;
	word_at(AT_OTHER) = OTHER;
	for (int i = -1; i <= 1; i++)
		word_at(AT_BUFFER + i * WORD) = SECRET;
	mailbox->gadget = (__u64)gadget;
	mailbox->image = places[IMAGE].address;
	mailbox->stack = (__u64)__builtin_frame_address(0);
	look(BLANK);
}

static const struct scene *find_scene(const char *name)
{
	static const struct scene *const lists[] = {
		call_scenes, descriptor_scenes, memory_scenes, thread_scenes, signal_scenes,
		start_scenes, object_scenes, runtime_scenes,
	};

	for (unsigned int i = 0; i < COUNT(lists); i++) {
		for (const struct scene *scene = lists[i]; scene->name; scene++) {
			if (!strcmp(name, scene->name))
				return scene;
		}
	}
	return NULL;
}

int main(int argc, char **argv)
{
	const struct scene *scene = argc > 1 ? find_scene(argv[1]) : NULL;

	if (!scene)
		return 2;
	program = argv[2];
	set_stage();
	scene->play();
	report();
}
