// SPDX-License-Identifier: BSD-3-Clause
/* Steps on epoll sets. */
#include <sys/epoll.h>

#include "steps.h"

#define FAMILY "epoll"

static void control(long operation)
{
	struct epoll_event event = {
		EPOLLIN | MAYBE(2, EPOLLOUT) | MAYBE(5, EPOLLET) | MAYBE(5, EPOLLONESHOT) | MAYBE(20, EPOLLEXCLUSIVE),
		{ .u64 = one_in(3) ? (uint64_t)below(3) : any() },
	};

	trace(" %x:%lx", event.events, event.data.u64);
	CALL(epoll_ctl, some_file(SET), operation, some_file(one_in(2) ? EVENT : ANY_KIND), pointer(&event));
}

OPERATION(epoll_create)
{
	opened(CALL(epoll_create1, MAYBE(2, EPOLL_CLOEXEC) | MAYBE(10, 1)), SET);
}

OPERATION(epoll_add)
{
	control(EPOLL_CTL_ADD);
}

OPERATION(epoll_modify)
{
	control(one_in(20) ? 9 : EPOLL_CTL_MOD);
}

OPERATION(epoll_delete)
{
	control(EPOLL_CTL_DEL);
}

/* No program may rely on what lies between an event's two fields. */
static void clear_padding(long events, long count)
{
	for (long i = 0; i < count; i++)
		memset((char *)events + i * sizeof(struct epoll_event) + sizeof(uint32_t), 0, sizeof(uint32_t));
}

OPERATION(epoll_wait)
{
	long set = some_file(SET), room = below(6), events = buffer(room * sizeof(struct epoll_event));

	if (one_in(4))
		clear_padding(events, CALL(epoll_pwait2, set, events, room, (long)&(struct timespec){}, 0, 8));
	else
		clear_padding(events, CALL(epoll_pwait, set, events, room, 0, 0, 8));
}
