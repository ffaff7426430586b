// SPDX-License-Identifier: GPL-2.0
/* A sensitive process's epoll data is a token, which the Guardian turns back into the real data. */
#include "internal.h"

#include <linux/blindfold_mm.h>
#include <linux/eventpoll.h>

u64 blindfold_current_family(void)
{
	return current->mm->context.blindfold->family;
}

void blindfold_forget_event(u64 family, u64 token)
{
	guardian(G_FORGET_EVENT, family, token, 0, 0, 0);
}

/*
 * Returns -ENOENT for an event that the process cannot be told of: it comes from a stranger's
 * registration, or from one that another thread is removing.
 */
int blindfold_put_event(u64 family, __poll_t events, u64 token, struct epoll_event __user *to)
{
	u64 event[] = { (__force u32)events, token };
	struct g_result put;

	if (family != blindfold_current_family())
		return -ENOENT;
	blindfold_drop_preview();
	do {
		put = guardian(G_MOVE_UMEM, current->thread.blindfold.handle, G_WRITE, (u64)to,
			       (u64)event, sizeof(event));
		if (put.status == G_OK)
			return 0;
	} while (!blindfold_supply(put));
	return put.status == G_UNKNOWN_TOKEN ? -ENOENT : -EFAULT;
}
