// SPDX-License-Identifier: GPL-2.0
/* Calls about the secret's frame, while a thread on another core is about to write it. */
#include "hostile.h"

static u64 writer;
static struct excursion writers_end;

static void run_writer(void)
{
	writers_end = run_thread(writer, 0);
}

/* Returns a frame that can be taken without emptying every TLB. */
static void *start_writer(void)
{
	void *frame = new_page();

	g_call(G_FREE_VMA, __pa(new_table()));
	writer = handle_of(asleep(next_thread(current)));
	start_on_other_core(run_writer);
	wait_for(&mailbox->spinning);
	return frame;
}

static void let_it_write(void)
{
	/* The thread writes once it sees this. */
	smp_store_release(&mailbox->done, 1);
	wait_for_other_core();
	restore_guards();
	say_exception(writers_end);
}

static void race_seal(void)
{
	void *seal = start_writer();

	say_status(g_call(G_SEAL, close_page(AT_SECRET), seal).status);
	let_it_write();
	say_read(phys_to_virt(behind(AT_SECRET)));
}

static void race_copy(void)
{
	void *old = start_writer();

	say_status(g_call(G_COPY_PAGE, __pa(old), close_page(AT_SECRET)).status);
	let_it_write();
	show_frame(AT_SECRET, __pa(old));
}

/* Here it is the fork that must close the entry. */
static void race_fork(void)
{
	u64 *root = new_page();
	void *old;

	give_heap(__pa(root));
	old = start_writer();
	say_status(g_call(G_FORK, victim(), __pa(root)).status);
	g_call(G_COPY_PAGE, __pa(old), frame_behind(AT_SECRET));
	let_it_write();
	g_call(G_FREE_VMA, __pa(root));
	run_thread(victim(), -EAGAIN);
	show_frame(AT_SECRET, __pa(old));
}

const struct attack race_attacks[] = {
	ATTACK(race_seal), ATTACK(race_copy), ATTACK(race_fork),
	{}
};
