// SPDX-License-Identifier: GPL-2.0
/* A sensitive process's epoll data is a token, which the Guardian turns back into the real data. */
#include "internal.h"

#include <linux/blindfold_mm.h>
#include <linux/eventpoll.h>

struct event {
	u64 events, token;
};

/*
 * Events wait in the thread's preview buffer, to share an entry. Three registers that are zero at
 * each entry say how many do, where the first goes, and how many the Guardian has not taken.
 */
#define KEPT		13
#define KEPT_FOR	14
#define DROPPED		15
#define MAX_KEPT	(G_PREVIEW_SIZE / sizeof(struct event))

u64 blindfold_current_family(void)
{
	return current->mm->context.blindfold->family;
}

void blindfold_forget_event(u64 family, u64 token)
{
	guardian(G_FORGET_EVENT, family, token, 0, 0, 0);
}

static struct g_result put_events(u64 to, const struct event *first, u64 count)
{
	return blindfold_write_some((void __user *)to, first, count * sizeof(*first));
}

static void send_kept(struct pt_regs *regs)
{
	const struct event *next = preview_of(current);
	const struct event *end = next + min_t(u64, regs->regs[KEPT], MAX_KEPT);

	while (next < end) {
		u64 size = put_events(regs->regs[KEPT_FOR], next, end - next).value;

		regs->regs[KEPT_FOR] += size;
		regs->regs[DROPPED] += !size;
		next += size / sizeof(*next) ?: 1;
	}
	regs->regs[KEPT] = 0;
}

/* The events after one that was dropped move up. */
static u64 place_of(struct pt_regs *regs, struct epoll_event __user *to)
{
	return (u64)(to - regs->regs[DROPPED]);
}

/* An event in the same page as the first that waits needs no look at the tables. */
static bool may_keep(struct pt_regs *regs, u64 place)
{
	u64 last = place + sizeof(struct event) - 1;

	return (regs->regs[KEPT] && !((last ^ regs->regs[KEPT_FOR]) & PAGE_MASK)) ||
	       blindfold_is_writable(place, sizeof(struct event));
}

/*
 * Returns -ENOENT for an event that the process cannot be told of: it comes from a stranger's
 * registration, or from one that another thread is removing.
 */
int blindfold_put_event(u64 family, __poll_t events, u64 token, struct epoll_event __user *to)
{
	struct event event = { (__force u32)events, token }, *kept = preview_of(current);
	struct pt_regs *regs = current_pt_regs();
	u64 status;

	if (family != blindfold_current_family())
		return -ENOENT;
	blindfold_drop_preview();
	if (regs->regs[KEPT] >= MAX_KEPT)
		send_kept(regs);
	if (may_keep(regs, place_of(regs, to))) {
		if (!regs->regs[KEPT])
			regs->regs[KEPT_FOR] = place_of(regs, to);
		kept[regs->regs[KEPT]++] = event;
		return 0;
	}
	send_kept(regs);
	status = put_events(place_of(regs, to), &event, 1).status;
	return status == G_OK ? 0 : status == G_UNKNOWN_TOKEN ? -ENOENT : -EFAULT;
}

/* Ends a scan, under the set's lock. Returns how many of its events did not arrive after all. */
int blindfold_end_events(void)
{
	struct pt_regs *regs = current_pt_regs();
	int dropped;

	send_kept(regs);
	dropped = regs->regs[DROPPED];
	regs->regs[DROPPED] = 0;
	return dropped;
}
