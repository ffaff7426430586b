// SPDX-License-Identifier: GPL-2.0
/* User access for a sensitive thread: the Guardian moves what the system call grants. */
#include "debug.h"

#include <linux/uaccess.h>

#define SCAN_CHUNK	256

static noinline int supply(u64 status, u64 address)
{
	struct g_result result = { .status = status, .address = address };

	if (faulthandler_disabled() || irqs_disabled())
		return blindfold_supply_atomic(result);
	return blindfold_supply(result);
}

/* Moves at least one byte, and the value says how many. After a failure that is 0. */
static __always_inline struct g_result move_now(enum g_move how, const void __user *user,
						const void *kernel, unsigned long size)
{
	struct g_result moved;

	do {
		moved = guardian(G_MOVE_UMEM, current->thread.blindfold.handle, how, (u64)user,
				 (u64)kernel, size);
	} while (moved.status != G_OK && !supply(moved.status, moved.address));
	return moved;
}

struct g_result blindfold_write_some(void __user *to, const void *from, unsigned long size)
{
	return move_now(G_WRITE, to, from, size);
}

unsigned long blindfold_write_now(void __user *to, const void *from, unsigned long size)
{
	unsigned long moved = 1;

	for (; size && moved; size -= moved, to += moved, from += moved)
		moved = blindfold_write_some(to, from, size).value;
	return size;
}

/* The same as move_now(), but without an entry to the Guardian if it can. */
static __always_inline unsigned long move_some(enum g_move how, const void __user *user,
					       void *kernel, unsigned long size)
{
	struct pt_regs *regs = current_pt_regs();
	unsigned long moved = 0;

	if (unlikely(regs->regs[OUTPUT_LENGTH]) && blindfold_send_output(regs))
		return 0;
	if (how != G_READ) {
		blindfold_drop_preview();
		if (size <= G_PREVIEW_SIZE &&
		    blindfold_keep_output(user, how == G_ZERO ? NULL : kernel, size))
			return size;
	} else if (regs->regs[7]) {
		moved = blindfold_read_preview(kernel, user, size);
	}
	return moved ?: move_now(how, user, kernel, size).value;
}

/* Returns how many bytes were not moved. */
static __always_inline unsigned long move(enum g_move how, const void __user *user,
					  const void *kernel, unsigned long size)
{
	unsigned long moved = 0;

	for (; size; size -= moved, user += moved, kernel += moved) {
		moved = move_some(how, user, (void *)kernel, size);
		if (!moved)
			break;
	}
	return size;
}

unsigned long blindfold_copy_from_user(void *to, const void __user *from, unsigned long size)
{
	unsigned long left = move(G_READ, from, to, size);

	return unlikely(left == size) ? blindfold_read_for_dump(to, from, size) : left;
}
EXPORT_SYMBOL(blindfold_copy_from_user);

unsigned long blindfold_copy_to_user(void __user *to, const void *from, unsigned long size)
{
	return move(G_WRITE, to, from, size);
}
EXPORT_SYMBOL(blindfold_copy_to_user);

unsigned long blindfold_clear_user(void __user *to, unsigned long size)
{
	return move(G_ZERO, to, NULL, size);
}
EXPORT_SYMBOL(blindfold_clear_user);

struct blindfold_word blindfold_get_user(const void __user *from, size_t size)
{
	u64 value = 0;

	if (move(G_READ, from, &value, size))
		return (struct blindfold_word){ .error = -EFAULT };
	return (struct blindfold_word){ .value = value };
}
EXPORT_SYMBOL(blindfold_get_user);

int blindfold_put_user(u64 value, void __user *to, size_t size)
{
	return move(G_WRITE, to, &value, size) ? -EFAULT : 0;
}
EXPORT_SYMBOL(blindfold_put_user);

/* The generic string functions read whole words, past the NUL at which a grant ends. */
long blindfold_strncpy_from_user(char *to, const char __user *from, long count)
{
	long done = 0;

	while (done < count) {
		unsigned long got = move_some(G_READ, from + done, to + done, count - done);
		unsigned long length = strnlen(to + done, got);

		if (!got)
			return -EFAULT;
		done += length;
		if (length < got)
			break;
	}
	return done;
}

long blindfold_strnlen_user(const char __user *from, long count)
{
	char chunk[SCAN_CHUNK];
	long done = 0;

	while (done < count) {
		long size = min_t(long, count - done, sizeof(chunk));
		long length = blindfold_strncpy_from_user(chunk, from + done, size);

		if (length < 0)
			return 0;
		done += length;
		if (length < size)
			break;
	}
	return done + 1;
}

int blindfold_check_zeroed_user(const void __user *from, size_t size)
{
	char chunk[SCAN_CHUNK];

	while (size) {
		unsigned long got = move_some(G_READ, from, chunk, min(size, sizeof(chunk)));

		if (!got)
			return -EFAULT;
		if (memchr_inv(chunk, 0, got))
			return 0;
		from += got;
		size -= got;
	}
	return 1;
}

static int update_futex(enum g_move how, u32 *old, u32 __user *word, u32 expected, u32 new)
{
	struct g_result result;
	int error = 0;

	blindfold_drop_preview();
	do {
		result = guardian(G_MOVE_UMEM, current->thread.blindfold.handle, how, (u64)word,
				  expected, new);
	} while (result.status != G_OK && !(error = supply(result.status, result.address)));
	if (!error)
		*old = result.value;
	return error;
}

int blindfold_futex_op(int *old, u32 __user *word)
{
	return update_futex(G_FUTEX_OP, (u32 *)old, word, 0, 0);
}

int blindfold_futex_cmpxchg(u32 *old, u32 __user *word, u32 expected, u32 new)
{
	return update_futex(G_FUTEX_EXCHANGE, old, word, expected, new);
}

/* A page fault would not cure all that an atomic access can fail for, and futexes retry. */
int blindfold_futex_fault(void)
{
	return blindfold_supply((struct g_result){
		.status = current->thread.blindfold.status,
		.address = current->thread.blindfold.address,
	});
}
