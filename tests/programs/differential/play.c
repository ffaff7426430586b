// SPDX-License-Identifier: BSD-3-Clause
/* Plays a script, a line of trace for each step. */
#include <sys/wait.h>

#include "steps.h"

#define FAMILY "processes"

enum { PATIENCE_SECONDS = 60, MAX_DEPTH = 2 };

struct operation operations[MAX_OPERATIONS];
size_t operation_count;

static int depth;

static _Noreturn void finish(void)
{
	trace(" at exit:");
	trace_arena();
	trace_signals();
	_exit(0);
}

/* The child takes the next steps, and the parent those that are left when it ends. */
OPERATION(fork)
{
	if (depth == MAX_DEPTH)
		return;

	pid_t child = MUST(fork());
	int status;

	if (!child) {
		depth++;
		alarm(PATIENCE_SECONDS);
		return;
	}
	MUST(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)));
	trace(" status %#x", status);
}

OPERATION(exit)
{
	if (depth)
		finish();
}

void play(void)
{
	session = (void *)MUST(mmap(NULL, sizeof(*session), PROT_READ | PROT_WRITE, MAP_SHARED, 0, 0));
	alarm(PATIENCE_SECONDS);
	reseed(0);
	map_scratch();
	map_arena();
	open_first_files();
	handle_first_signals();
	while (session->next_step < session->script.length) {
		struct step step = session->script.steps[session->next_step++];

		trace("\n%zu %s:", session->next_step, operations[step.operation].name);
		reseed(step.seed);
		refill_scratch();
		operations[step.operation].run();
		trace_scratch();
	}
	trace("\nend");
	finish();
}
