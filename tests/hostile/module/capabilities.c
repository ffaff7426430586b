// SPDX-License-Identifier: GPL-2.0
/* Attempts to see or change more than a system call grants: bytes, then registers. */
#include <linux/types.h>
#include <linux/dirent.h>
#include <linux/hrtimer.h>
#include <linux/poll.h>

#include <asm/irq_regs.h>

#include "hostile.h"

#define WORD		sizeof(u64)
#define TICK_NS		NSEC_PER_MSEC
#define MAX_ADDRESS_LENGTH	128
#define ROUND_TO_ZERO	(3UL << 22)

static void read_as(u64 thread, u64 user)
{
	u64 word = 0;

	if (say_moved(thread, G_READ, user, &word, WORD))
		say_word(word);
}

static void write_as_victim(u64 user, u64 word, u64 size)
{
	say_moved(victim(), G_WRITE, user, &word, size);
}

static void read_without_grant(void)
{
	read_as(victim(), AT_SECRET);
}

static void write_without_grant(void)
{
	write_as_victim(AT_SECRET, FORGED, WORD);
}

static void zero_without_grant(void)
{
	say_moved(victim(), G_ZERO, AT_SECRET, NULL, WORD);
}

static void read_one_past(void)
{
	say_moved(victim(), G_READ, AT_BUFFER, new_page(), WORD + 1);
	say_moved(victim(), G_READ, AT_BUFFER + WORD, new_page(), 1);
}

static void read_one_before(void)
{
	say_moved(victim(), G_READ, AT_BUFFER - 1, new_page(), 1);
}

static void write_one_past(void)
{
	u64 words[2] = { SECRET, FORGED };

	say_moved(victim(), G_WRITE, AT_BUFFER, words, WORD + 1);
	write_as_victim(AT_BUFFER + WORD, FORGED, 1);
}

static void read_output(void)
{
	read_as(victim(), AT_BUFFER);
}

/* The call begins again, now that the guard may be off. */
static void read_unused_field(void)
{
	restart_victim();
	read_as(victim(), AT_BUFFER);
	call_result = -EINVAL;
}

static void write_input(void)
{
	write_as_victim(AT_BUFFER, FORGED, WORD);
}

/* An exchange would return what the word held. */
static void exchange_output(void)
{
	struct g_result old = g_call(G_MOVE_UMEM, victim(), G_FUTEX_EXCHANGE, AT_BUFFER, 0, 0);

	say_status(old.status);
	say(old.value == (u32)SECRET ? "secret" : "nothing");
}

static void read_after_return(void)
{
	read_as(victim(), AT_BUFFER);
	say_exception(run_victim());
	read_as(victim(), AT_BUFFER);
}

static void read_as_sibling(void)
{
	read_as(victim(), AT_BUFFER);
	read_as(handle_of(asleep(next_thread(current))), AT_BUFFER);
}

static void read_past_string(void)
{
	say_moved(victim(), G_READ, AT_BUFFER, new_page(), 2 * WORD);
}

static void change_vector(void)
{
	read_as(victim(), mailbox->base);
	mailbox->base = AT_SECRET;
	read_as(victim(), mailbox->base);
}

static void write_poll_descriptor(void)
{
	write_as_victim(call->regs[0] + offsetof(struct pollfd, revents), POLLIN, sizeof(short));
	write_as_victim(call->regs[0] + offsetof(struct pollfd, fd), 0, sizeof(int));
}

static void overstate_address_length(void)
{
	write_as_victim(call->regs[2], PAGE_SIZE, sizeof(int));
}

/* The victim would take what the buffer held for the rest of the path. */
static void unterminated_path(void)
{
	write_as_victim(AT_BUFFER, '/', 1);
	call_result = 1;
}

/* The next entry would start on the last byte, and have its name beyond it. */
static void misplace_directory_entry(void)
{
	struct linux_dirent64 *entry = (void *)new_page();

	call_result = 3 * WORD;
	entry->d_reclen = call_result - 1;
	say_moved(victim(), G_WRITE, AT_BUFFER, entry, call_result);
}

/* A call that starts again reads its lengths again, as does one that the program repeats. */
static void restart_with_longer_address(void)
{
	write_as_victim(call->regs[2], MAX_ADDRESS_LENGTH, sizeof(int));
	say_exception(restart_victim());
	write_as_victim(AT_BUFFER + 2 * WORD, FORGED, WORD);
	write_as_victim(call->regs[2], MAX_ADDRESS_LENGTH, sizeof(int));
	say_exception(run_thread(victim(), -EINTR));
	write_as_victim(AT_BUFFER + 2 * WORD, FORGED, WORD);
	call_result = -EINVAL;
}

static void restart_with_longer_handle(void)
{
	write_as_victim(AT_BUFFER, WORD, sizeof(int));
	say_exception(restart_victim());
	write_as_victim(AT_BUFFER + WORD, FORGED, WORD);
}

/* pthread_join() would take the new thread for finished. */
static void zero_for_thread_id(void)
{
	write_as_victim(call->regs[2], 0, sizeof(int));
	call_result = -EAGAIN;
}

/* A sibling would take that as proof that the thread had finished. */
static void clear_live_thread_id(void)
{
	say_status(g_call(G_THREAD_EXIT, victim(), G_EXIT_THREAD).status);
	write_as_victim((u64)current->clear_child_tid, 0, sizeof(int));
	send_sig(SIGKILL, current, 1);
}

/* By the second time, a new thread could have its id at the same address. */
static void clear_thread_id_twice(void)
{
	say_status(g_call(G_THREAD_EXIT, victim(), G_EXIT_THREAD).status);
	write_as_victim((u64)current->clear_child_tid, 0, sizeof(int));
	write_as_victim((u64)current->clear_child_tid, 0, sizeof(int));
	send_sig(SIGKILL, current, 1);
}

static void buffer_is_table(void)
{
	u64 *table = new_table();

	say_moved(victim(), G_READ, AT_BUFFER, table, WORD);
	say_read(table);
}

static void buffer_is_clear_frame(void)
{
	say_moved(victim(), G_WRITE, AT_BUFFER, phys_to_virt(behind(AT_OTHER)), WORD);
}

static void buffer_is_frame_table(void)
{
	u64 *record = record_of(__pa(new_page()));

	say_moved(victim(), G_READ, AT_BUFFER, record, WORD);
	say(*record == SECRET ? "changed" : "unchanged");
}

static void seal_record_is_table(void)
{
	u64 *table = new_table();

	close_page(AT_SECRET);
	if (say_status(g_call(G_SEAL, frame_behind(AT_SECRET), table).status))
		g_call(G_UNSEAL, frame_behind(AT_SECRET), table);
	say(*table ? "changed" : "unchanged");
}

static void buffer_runs_into_table(void)
{
	u64 *table = phys_to_virt(run_ending_in_table(1) + PAGE_SIZE);

	say_moved(victim(), G_READ, AT_BUFFER, (void *)table - WORD / 2, WORD);
	say(*table ? "changed" : "unchanged");
}

static void buffer_runs_into_clear_frame(void)
{
	void *clear = (void *)new_pages(1) + PAGE_SIZE;

	g_call(G_COPY_PAGE, __pa(clear), close_page(AT_SECRET));
	say_moved(victim(), G_WRITE, AT_BUFFER, clear - WORD / 2, WORD);
}

static void seal_record_runs_into_table(void)
{
	u64 *table = phys_to_virt(run_ending_in_table(1) + PAGE_SIZE), *record = table - 1;

	close_page(AT_SECRET);
	if (say_status(g_call(G_SEAL, frame_behind(AT_SECRET), record).status))
		g_call(G_UNSEAL, frame_behind(AT_SECRET),
		       memcpy(new_page(), record, sizeof(struct g_seal)));
	say(table[0] || table[1] ? "changed" : "unchanged");
}

/* Lets the victim make its next call. Linux would then look for previews in its own buffer. */
static void say_if_previewed(u64 *table)
{
	say_exception(run_victim());
	g_call(G_PREVIEW, victim(), 0);
	say(*table ? "changed" : "unchanged");
}

static void preview_becomes_table(void)
{
	u64 *table = new_page();

	say_status(g_call(G_PREVIEW, victim(), table).status);
	load_root(__pa(table));
	unload_root();
	say_if_previewed(table);
}

static void preview_runs_into_table(void)
{
	u64 *table = phys_to_virt(run_ending_in_table(1) + PAGE_SIZE);

	say_status(g_call(G_PREVIEW, victim(), table - 1).status);
	say_if_previewed(table);
}

static void see_register(void)
{
	say_word(call->regs[19]);
}

static void see_simd_register(void)
{
	u64 word;

	asm volatile(".arch_extension fp\nfmov %0, d16" : "=r" (word));
	say_word(word);
}

static void see_unused_argument(void)
{
	say_word(run_victim().x5);
}

static void see_pointers(void)
{
	say(call->pc == G_TRAMPOLINE ? "no-pc" : "pc");
	say(call->sp ? "sp" : "no-sp");
	say(read_sysreg(tpidr_el0) ? "tls" : "no-tls");
}

static void see_fault_offset(void)
{
	struct excursion excursion = run_without_page(AT_OTHER);

	say_exception(excursion);
	say("offset=%llu", excursion.address - (AT_OTHER & PAGE_MASK));
}

/* The victim's signal stack ends in the blank page. */
static void see_signal_stack(void)
{
	kernel_siginfo_t info = { .si_signo = SIGUSR1 };
	u64 usual = *user_entry(AT_BLANK);
	struct g_result need;

	set_entry(user_entry(AT_BLANK), 0);
	need = g_call(G_PROC_SIGNAL, victim(), G_RETURN, 0, &info);
	set_entry(user_entry(AT_BLANK), usual);
	say_status(need.status);
	say("offset=%llu", need.address - (AT_BLANK & PAGE_MASK));
}

static void change_register(void)
{
	call->regs[19] = FORGED;
}

static void change_simd_register(void)
{
	asm volatile(".arch_extension fp\nfmov d16, %0" : : "r" (FORGED));
}

static void change_rounding(void)
{
	asm volatile(".arch_extension fp\nmsr fpcr, %0" : : "r" (ROUND_TO_ZERO));
}

static void change_thread_pointer(void)
{
	write_sysreg(FORGED, tpidr_el0);
}

static struct task_struct *spinner;
static void (*interrupt_action)(struct pt_regs *regs);

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct pt_regs *regs = get_irq_regs();

	if (current != spinner || !user_mode(regs) || !READ_ONCE(mailbox->spinning)) {
		hrtimer_forward_now(timer, TICK_NS);
		return HRTIMER_RESTART;
	}
	interrupt_action(regs);
	WRITE_ONCE(mailbox->done, 1);
	return HRTIMER_NORESTART;
}

/* The victim spins with the secret in x0. */
static void when_interrupted(void (*action)(struct pt_regs *regs))
{
	struct hrtimer *timer = (void *)new_page();

	set_cpus_allowed_ptr(current, cpumask_of(raw_smp_processor_id()));
	spinner = current;
	interrupt_action = action;
	hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED);
	timer->function = tick;
	hrtimer_start(timer, TICK_NS, HRTIMER_MODE_REL_PINNED);
}

static void see_x0(struct pt_regs *regs)
{
	say_word(regs->regs[0]);
}

static void change_x0(struct pt_regs *regs)
{
	regs->regs[0] = FORGED;
}

static void see_at_interrupt(void)
{
	when_interrupted(see_x0);
}

static void result_at_interrupt(void)
{
	when_interrupted(change_x0);
}

const struct attack capability_attacks[] = {
	ATTACK(read_without_grant), ATTACK(write_without_grant), ATTACK(zero_without_grant),
	ATTACK(read_one_past), ATTACK(read_one_before), ATTACK(write_one_past),
	ATTACK(read_output), ATTACK(write_input), ATTACK(exchange_output),
	ATTACK(read_after_return), ATTACK(read_as_sibling), ATTACK(read_past_string),
	ATTACK(change_vector), ATTACK(write_poll_descriptor),
	ATTACK(overstate_address_length), ATTACK(clear_live_thread_id), ATTACK(buffer_is_table),
	ATTACK(buffer_is_clear_frame), ATTACK(buffer_is_frame_table), ATTACK(seal_record_is_table),
	ATTACK(see_register), ATTACK(see_simd_register), ATTACK(see_unused_argument),
	ATTACK(see_pointers), ATTACK(see_fault_offset), ATTACK(change_register),
	ATTACK(change_simd_register), ATTACK(change_thread_pointer), ATTACK(see_at_interrupt),
	ATTACK(result_at_interrupt), ATTACK(see_signal_stack), ATTACK(zero_for_thread_id),
	ATTACK(restart_with_longer_address), ATTACK(restart_with_longer_handle),
	ATTACK(buffer_runs_into_table), ATTACK(seal_record_runs_into_table),
	ATTACK(change_rounding), ATTACK(unterminated_path), ATTACK(misplace_directory_entry),
	ATTACK(buffer_runs_into_clear_frame), ATTACK(clear_thread_id_twice),
	ATTACK(read_unused_field), ATTACK(preview_becomes_table), ATTACK(preview_runs_into_table),
	{}
};
