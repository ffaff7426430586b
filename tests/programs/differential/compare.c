// SPDX-License-Identifier: BSD-3-Clause
/*
 * Usage: differential ONE OTHER FIRST_SEED SEEDS STEPS [OPERATION...]
 *
 * Makes a script from each seed, and has two copies of this program play it. If
 * their traces differ, it shows the first step that does, and then as few steps
 * as still give a difference. Scripts leave out the named operations and families.
 * For a player that is an application, the first of those is the word "rarities".
 */
#include <stdio.h>
#include <sys/wait.h>

#include "steps.h"

static char *players[2], *traces[2], **left_out;
static int session_file;

static bool is_left_out(const struct operation *operation)
{
	for (char **name = left_out; *name; name++)
		if (!strcmp(*name, operation->name) || !strcmp(*name, operation->family))
			return true;
	return false;
}

/* A script keeps to some of the families, so that its steps meet each other's effects. */
static void compose(struct script *script, uint64_t seed, size_t length)
{
	size_t chosen[MAX_OPERATIONS], count = 0;
	bool wanted = false;

	reseed(seed);
	for (int tries = 0; count < 3; tries++) {
		if (tries == 100)
			errx(2, "too many operations are left out");
		for (size_t i = count = 0; i < operation_count; i++) {
			if (!i || strcmp(operations[i].family, operations[i - 1].family))
				wanted = one_in(2);
			if (wanted && !is_left_out(&operations[i]))
				chosen[count++] = i;
		}
	}
	for (script->length = 0; script->length < length; script->length++)
		script->steps[script->length] = (struct step){ chosen[below(count)], any() };
}

/* Gives the player's status, as waitpid does. */
static int record(int side, const struct script *script)
{
	int status;

	session->script = *script;
	session->next_step = session->trace_length = 0;

	pid_t player = MUST(vfork());

	if (!player) {
		dup2(session_file, STDIN_FILENO);
		dup2(open("/dev/null", O_RDWR), STDOUT_FILENO);
		execl(players[side], players[side], "play", NULL);
		_exit(127);
	}
	MUST(waitpid(player, &status, 0));
	trace(" status %#x\n", status);
	free(traces[side]);
	traces[side] = strdup(session->trace);
	return status;
}

static bool differs(const struct script *script)
{
	int status = record(0, script);

	if (status)
		errx(2, "%s did not finish this script:%s", players[0], traces[0]);
	record(1, script);
	return strcmp(traces[0], traces[1]);
}

/* Where the first line that differs starts, in both traces. */
static int first_difference(void)
{
	int line = 0;

	for (int at = 0; traces[0][at] == traces[1][at]; at++)
		if (traces[0][at] == '\n')
			line = at + 1;
	return line;
}

static void show_difference(void)
{
	for (int side = 0; side < 2; side++) {
		const char *line = traces[side] + first_difference();

		printf("%c %.*s\n", "<>"[side], (int)strcspn(line, "\n"), line);
	}
}

/* Drops ever shorter runs of steps, for as long as the traces still differ. */
static void shrink(struct script *script)
{
	static struct script shorter;
	size_t step = atol(traces[0] + first_difference());

	if (step)
		script->length = step;
	/* Often the last step needs no other. */
	shorter.length = 1;
	shorter.steps[0] = script->steps[script->length - 1];
	if (differs(&shorter))
		*script = shorter;
	for (size_t run = (script->length + 1) / 2; run; run /= 2)
		for (size_t at = 0; at + run <= script->length;) {
			shorter = *script;
			shorter.length -= run;
			memcpy(shorter.steps + at, script->steps + at + run, (shorter.length - at) * sizeof(struct step));
			if (differs(&shorter))
				*script = shorter;
			else
				at += run;
		}
}

static void report(long seed, struct script *script)
{
	printf("seed %ld differs:\n", seed);
	show_difference();
	shrink(script);
	if (differs(script)) {
		printf("and so does this part of it:%.*s", first_difference(), traces[0]);
		show_difference();
	} else {
		puts("but not every time");
	}
	fflush(stdout);
}

static long number(const char *name, const char *text, long most)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (*end || value < 1 || value > most)
		errx(2, "%s must be from 1 to %ld, not '%s'", name, most, text);
	return value;
}

static void check_names(void)
{
	for (char **name = left_out; *name; name++) {
		size_t i = 0;

		while (strcmp(*name, operations[i].name) && strcmp(*name, operations[i].family))
			if (++i == operation_count)
				errx(2, "there is no operation or family '%s'", *name);
	}
}

int main(int argc, char **argv)
{
	static struct script script;
	long differences = 0;

	if (argc == 2 && !strcmp(argv[1], "play"))
		play();
	if (argc < 6)
		errx(2, "usage: differential ONE OTHER FIRST_SEED SEEDS STEPS [OPERATION...]");

	long first = number("FIRST_SEED", argv[3], INT32_MAX), seeds = number("SEEDS", argv[4], INT32_MAX);
	long steps = number("STEPS", argv[5], MAX_STEPS);

	memcpy(players, argv + 1, sizeof(players));
	script.is_tame = argc > 6 && !strcmp(argv[6], "rarities");
	left_out = argv + 6 + script.is_tame;
	check_names();
	session_file = MUST(memfd_create("session", 0));
	MUST(ftruncate(session_file, sizeof(*session)));
	session = (void *)MUST(mmap(NULL, sizeof(*session), PROT_READ | PROT_WRITE, MAP_SHARED, session_file, 0));
	for (long seed = first; seed < first + seeds; seed++) {
		compose(&script, seed, steps);
		if (differs(&script)) {
			report(seed, &script);
			differences++;
		}
	}
	printf("%ld of %ld scripts differ\n", differences, seeds);
	return differences != 0;
}
