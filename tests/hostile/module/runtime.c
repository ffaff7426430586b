// SPDX-License-Identifier: GPL-2.0
/* Attacks on a thread in its runtime, and on files that the kernel does not serve. */
#include "hostile.h"

#define FORGED_PID	12345

static void signal_runtime(void)
{
	kernel_siginfo_t info = { .si_signo = SIGUSR1, .si_code = SI_USER };

	say_status(g_call(G_PROC_SIGNAL, victim(), G_RETURN, 0, &info).status);
}

static void fail_interrupted_call(void)
{
	say_exception(run_victim());
	call_result = -EIO;
}

static void deny_private_page(void)
{
	say_exception(run_without_page(AT_OTHER));
	say_status(g_call(G_RECOVER, victim()).status);
}

static void share_runtime_stack(void)
{
	say_exception(run_thread(handle_of(asleep(next_thread(current))), 0));
}

static void end_beside_visitor(void)
{
	asleep(next_thread(current));
	if (say_status(g_call(G_THREAD_EXIT, victim(), G_EXIT_PROCESS).status))
		send_sig(SIGKILL, current, 1);
}

static void end_vfork_in_runtime(void)
{
	u64 child = fork_victim(NULL).value;

	say_exception(run_thread(child, 0));
	say_exception(run_thread(victim(), FORGED_PID));
	g_call(G_THREAD_EXIT, child, G_EXIT_FORGET);
}

/* The victim's next call reads a word. If that comes here, it gets a forgery. */
static void forge_contents(void)
{
	u64 word = FORGED;

	run_victim();
	if (say_moved(victim(), G_WRITE, AT_BUFFER, &word, sizeof(word)))
		call_result = sizeof(word);
}

const struct attack runtime_attacks[] = {
	ATTACK(signal_runtime), ATTACK(fail_interrupted_call), ATTACK(deny_private_page),
	ATTACK(share_runtime_stack), ATTACK(end_beside_visitor), ATTACK(end_vfork_in_runtime),
	ATTACK(forge_contents),
	{}
};
