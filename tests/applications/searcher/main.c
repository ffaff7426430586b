// SPDX-License-Identifier: GPL-2.0
/*
 * Plays a kernel that is after an application's secrets. It knows nothing of Blindfold.
 *
 * Reading a file of /proc/searcher gives "found" or "absent", and how many bytes were searched:
 *
 *   ram    All of RAM, now.
 *   calls  The system calls, so far, of the control group that last wrote to this file.
 *   bytes  What was written to this file since it was last read. Writes fail after a find.
 */
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>

#include "searcher.h"

static struct finding latest;
static struct stream stream = { .finding = &latest };
static DEFINE_MUTEX(lock);

static void show(struct seq_file *file, const struct finding *finding)
{
	seq_printf(file, "%s %ld\n", finding->found ? "found" : "absent",
		   atomic_long_read(&finding->bytes));
}

static int show_and_forget(struct seq_file *file, void *unused)
{
	mutex_lock(&lock);
	show(file, &latest);
	latest = (struct finding){};
	stream.kept = 0;
	memzero_explicit(stream.bytes, sizeof(stream.bytes));
	mutex_unlock(&lock);
	return 0;
}

static int show_ram(struct seq_file *file, void *unused)
{
	mutex_lock(&lock);
	search_ram(&stream);
	mutex_unlock(&lock);
	return show_and_forget(file, unused);
}

static int show_calls(struct seq_file *file, void *unused)
{
	show(file, &in_calls);
	return 0;
}

static ssize_t watch(struct file *file, const char __user *text, size_t size, loff_t *offset)
{
	watch_own_group();
	return size;
}

static ssize_t take_bytes(struct file *file, const char __user *bytes, size_t size, loff_t *offset)
{
	ssize_t result;

	mutex_lock(&lock);
	result = latest.found ? -EALREADY : search_user(&stream, bytes, size) ?: -EFAULT;
	mutex_unlock(&lock);
	return result;
}

static int open_calls(struct inode *inode, struct file *file)
{
	return single_open(file, show_calls, NULL);
}

static int open_bytes(struct inode *inode, struct file *file)
{
	return single_open(file, show_and_forget, NULL);
}

static const struct proc_ops calls_ops = {
	.proc_open = open_calls,
	.proc_read = seq_read,
	.proc_write = watch,
	.proc_release = single_release,
};

static const struct proc_ops bytes_ops = {
	.proc_open = open_bytes,
	.proc_read = seq_read,
	.proc_write = take_bytes,
	.proc_release = single_release,
};

/* It never leaves, since a sleeping call would return into its code. */
static int __init searcher_init(void)
{
	struct proc_dir_entry *folder = proc_mkdir("searcher", NULL);
	int error = -ENOMEM;

	if (folder && proc_create_single("ram", 0400, folder, show_ram) &&
	    proc_create("calls", 0600, folder, &calls_ops) &&
	    proc_create("bytes", 0600, folder, &bytes_ops))
		error = decode_markers() ?: intercept_calls();
	if (error)
		proc_remove(folder);
	return error;
}
module_init(searcher_init);

MODULE_DESCRIPTION("Searches for an application's secrets, for Blindfold's tests");
MODULE_LICENSE("GPL");
