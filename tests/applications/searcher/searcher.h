/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SEARCHER_H
#define SEARCHER_H

#include <linux/atomic.h>
#include <linux/mm.h>

#define MAX_MARKER	64

/* The outcome of searching one place */
struct finding {
	atomic_long_t bytes;
	bool found;
};

/* Bytes that arrive in pieces. A marker may straddle two. */
struct stream {
	struct finding *finding;
	size_t kept;
	u8 bytes[MAX_MARKER + PAGE_SIZE];
};

int decode_markers(void);
/* Both return how many of the bytes could be read. */
size_t search_user(struct stream *stream, const void __user *from, size_t size);
size_t search_kernel(struct stream *stream, const void *from, size_t size);

void search_ram(struct stream *stream);

extern struct finding in_calls;
int intercept_calls(void);
void watch_own_group(void);

#endif
