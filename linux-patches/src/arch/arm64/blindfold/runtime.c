// SPDX-License-Identifier: GPL-2.0
/*
 * A thread in its process's runtime may be changing what other processes share, so no signal acts
 * on it until it leaves. Only SIGKILL's patience is limited.
 */
#include "internal.h"

#include <linux/blindfold_mm.h>
#include <linux/timer.h>

#include <asm/unistd.h>

#define GRACE		(5 * HZ)

/* When a fatal signal will act in any case, or 0. It lies just before the buffer for previews. */
static unsigned long *end_of_grace(struct task_struct *task)
{
	return end_of_stack(task) + 1;
}

void blindfold_reset_grace(struct task_struct *task)
{
	*end_of_grace(task) = 0;
}

/* For a thread that has a fatal signal. The grace begins when this is first asked. */
static bool has_grace(void)
{
	unsigned long *end = end_of_grace(current);

	if (!*end)
		*end = (jiffies + GRACE) | 1;
	return time_before(jiffies, *end);
}

/* Returns whether signals must wait. If so, an interrupted call keeps its code for a restart. */
bool blindfold_hold_signals(struct pt_regs *regs)
{
	if (!blindfold_in_runtime(regs))
		return false;
	if ((fatal_signal_pending(current) && !has_grace()) ||
	    guardian(G_HOLD, current->thread.blindfold.handle, 0, 0, 0, 0).status != G_OK) {
		regs->regs[G_RUNTIME_FLAG] = 0;
		return false;
	}
	regs->regs[G_RUNTIME_FLAG] = SIGNALS_HELD;
	restore_saved_sigmask();
	return true;
}

/* The flags stay set, so that they interrupt the runtime's next calls too. */
unsigned long blindfold_held_work(struct pt_regs *regs)
{
	return regs->regs[G_RUNTIME_FLAG] == SIGNALS_HELD ? _TIF_SIGPENDING | _TIF_NOTIFY_SIGNAL : 0;
}

/* The runtime has ended a call with the code in x0. If x1 is set, it waited with the mask in x2. */
void blindfold_interrupt_call(struct pt_regs *regs)
{
	sigset_t mask;

	if (regs->regs[1]) {
		siginitset(&mask, regs->regs[2]);
		set_restore_sigmask();
		current->saved_sigmask = current->blocked;
		set_current_blocked(&mask);
	}
	/* do_signal() now sees a call that has returned this code. */
	regs->orig_x0 = 0;
	regs->syscallno = __NR_restart_syscall;
	set_thread_flag(TIF_SIGPENDING);
}

/* The thread cannot go on, so it has no use for a grace. */
void blindfold_kill(struct pt_regs *regs)
{
	regs->regs[G_RUNTIME_FLAG] = 0;
	force_sig(SIGKILL);
}

/* The runtime wants a page that there is none of. */
void blindfold_recover(struct pt_regs *regs)
{
	struct g_result result;

	do {
		result = guardian(G_RECOVER, current->thread.blindfold.handle, 0, 0, 0, 0);
	} while (result.status != G_OK && !blindfold_supply(result));
	if (result.status != G_OK && result.status != G_OUTDATED)
		blindfold_kill(regs);
}

struct hidden_kill {
	struct timer_list timer;
	struct task_struct *task;
};

static void show_kill(struct timer_list *timer)
{
	struct task_struct *task = container_of(timer, struct hidden_kill, timer)->task;
	unsigned long flags;

	spin_lock_irqsave(&task->sighand->siglock, flags);
	sigaddset(&task->pending.signal, SIGKILL);
	signal_wake_up(task, true);
	spin_unlock_irqrestore(&task->sighand->siglock, flags);
}

/*
 * Supplies a thread that has a fatal signal, if that is being held. Linux reads no page for a dying
 * task, so the signal is out of sight until this is done or the grace is over.
 */
int blindfold_supply_dying(int (*provide)(struct g_result), struct g_result result)
{
	struct hidden_kill hidden = { .task = current };
	int error;

	if (!blindfold_current() || !blindfold_in_runtime(current_pt_regs()) || !has_grace())
		return -EFAULT;
	spin_lock_irq(&current->sighand->siglock);
	sigdelset(&current->pending.signal, SIGKILL);
	spin_unlock_irq(&current->sighand->siglock);
	timer_setup_on_stack(&hidden.timer, show_kill, 0);
	mod_timer(&hidden.timer, *end_of_grace(current));

	error = provide(result);

	del_timer_sync(&hidden.timer);
	destroy_timer_on_stack(&hidden.timer);
	show_kill(&hidden.timer);
	return error;
}
