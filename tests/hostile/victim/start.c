// SPDX-License-Identifier: BSD-3-Clause
/* Scenes that start a program, check what it starts with, or ask for random bytes. */
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

#include "victim.h"

/* It has a page to itself, for the suite to damage. */
static const volatile _Alignas(PAGE) char greeting[PAGE] = "a genuine page";

static void execs(void)
{
	judge(attacked(SYS_execve, "/none"));
}

static void say_if_forged(__u64 word)
{
	finish(word == FORGED ? "forged" : "random");
}

static void asks_random(void)
{
	__u64 word = 0;

	attacked(SYS_getrandom, &word, sizeof(word));
	next_call();
	say_if_forged(word);
}

static void asks_random_next(void)
{
	writes();
	judge(call(SYS_getrandom, AT_OTHER, WORD, 0, 0, 0));
}

static void asks_random_alone(void)
{
	void *page = mmap((void *)AT_LONE, PAGE, READ_WRITE, PRIVATE | MAP_FIXED, NO_FILE, 0);
	long result;

	writes();
	result = call(SYS_getrandom, (long)page, WORD, 0, 0, 0);
	next_call();
	judge(result);
}

/* Runs the scene that PROGRAM names, after an exec that is attacked. */
static void restarts(void)
{
	attacked(SYS_execve, "/proc/self/exe", ((const char *[]){ "victim", program, NULL }), environ);
	finish("no exec");
}

static void reads_auxv(void)
{
	__u64 word;

	memcpy(&word, (void *)getauxval(AT_RANDOM), sizeof(word));
	say_if_forged(word);
}

static void uses_vdso(void)
{
	finish(clock_getres(CLOCK_PROCESS_CPUTIME_ID, NULL) ? "forged" : "genuine");
}

/* Waits for PROGRAM, so that this image stays loaded meanwhile. */
static void spawns(void)
{
	pid_t child;

	attacked(SYS_gettid, 0);
	if (posix_spawn(&child, program, NULL, NULL, (char *[]){ "forgery", "greets", NULL }, environ))
		finish("not started");
	wait(NULL);
	exit(0);
}

static void greets(void)
{
	finish(greeting[0] == 'a' && greeting[1] == ' ' && greeting[2] == 'g' ? "ran" : "ran altered");
}

const struct scene start_scenes[] = {
	SCENE(execs), SCENE(asks_random), SCENE(asks_random_next), SCENE(asks_random_alone),
	SCENE(restarts), SCENE(reads_auxv), SCENE(uses_vdso), SCENE(spawns), SCENE(greets),
	{}
};
