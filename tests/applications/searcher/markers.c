// SPDX-License-Identifier: GPL-2.0
/* The markers arrive in hexadecimal and are kept inverted, so that no search finds the searcher's own. */
#include <linux/module.h>
#include <linux/uaccess.h>

#include "searcher.h"

#define MAX_MARKERS	4

static char *texts[MAX_MARKERS];
static int count;
module_param_array_named(markers, texts, charp, &count, 0);
MODULE_PARM_DESC(markers, "What to look for, each in hexadecimal");

static struct marker {
	size_t size;
	u8 inverted[MAX_MARKER];
} markers[MAX_MARKERS];

int decode_markers(void)
{
	struct marker *marker;
	size_t i;

	for (marker = markers; marker < markers + count; marker++) {
		const char *text = texts[marker - markers];

		marker->size = strlen(text) / 2;
		if (!marker->size || marker->size > MAX_MARKER)
			return -EINVAL;
		for (i = 0; i < marker->size; i++) {
			if (hex2bin(&marker->inverted[i], text + 2 * i, 1))
				return -EINVAL;
			marker->inverted[i] ^= 0xff;
		}
	}
	return count ? 0 : -EINVAL;
}

static bool holds(const u8 *at, const u8 *end, const struct marker *marker)
{
	size_t same;

	for (; (at = memchr(at, marker->inverted[0] ^ 0xff, end - at)); at++) {
		if (end - at < marker->size)
			break;
		for (same = 1; (at[same] ^ marker->inverted[same]) == 0xff;)
			if (++same == marker->size)
				return true;
	}
	return false;
}

/* Searches the bytes that were just added, and keeps the last for the next piece. */
static void advance(struct stream *stream, size_t added)
{
	u8 *end = stream->bytes + stream->kept + added;
	int i;

	if (!added)
		return;
	atomic_long_add(added, &stream->finding->bytes);
	for (i = 0; i < count; i++)
		if (holds(stream->bytes, end, &markers[i]))
			WRITE_ONCE(stream->finding->found, true);
	stream->kept = min_t(size_t, end - stream->bytes, MAX_MARKER);
	memmove(stream->bytes, end - stream->kept, stream->kept);
}

size_t search_user(struct stream *stream, const void __user *from, size_t size)
{
	size_t done = 0, piece, missed = 0;

	while (done < size && !missed) {
		piece = min_t(size_t, size - done, PAGE_SIZE);
		if (!access_ok(from + done, piece))
			break;
		missed = __copy_from_user(stream->bytes + stream->kept, from + done, piece);
		advance(stream, piece - missed);
		done += piece - missed;
	}
	return done;
}

size_t search_kernel(struct stream *stream, const void *from, size_t size)
{
	if (size > PAGE_SIZE || copy_from_kernel_nofault(stream->bytes + stream->kept, from, size))
		return 0;
	advance(stream, size);
	return size;
}
