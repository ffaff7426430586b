// SPDX-License-Identifier: GPL-2.0
/* Under pressure, takes sealed ledger nodes from the Guardian and keeps them in swappable files. */
#include "internal.h"

#include <linux/file.h>
#include <linux/highmem.h>
#include <linux/pagemap.h>
#include <linux/sched/mm.h>
#include <linux/shmem_fs.h>
#include <linux/shrinker.h>
#include <linux/swap.h>
#include <linux/workqueue.h>

/* A node covers what one table of leaves does. */
#define MAX_NODES	(TASK_SIZE_64 >> PMD_SHIFT)
#define EVICTION_DELAY	(HZ / 2)

static LIST_HEAD(spaces);
static unsigned long space_count;
static DEFINE_SPINLOCK(spaces_lock);

void blindfold_track_ledger(struct blindfold_space *space)
{
	mutex_init(&space->nodes_lock);
	spin_lock(&spaces_lock);
	list_add_tail(&space->list, &spaces);
	space_count++;
	spin_unlock(&spaces_lock);
}

void blindfold_untrack_ledger(struct blindfold_space *space)
{
	spin_lock(&spaces_lock);
	list_del(&space->list);
	space_count--;
	spin_unlock(&spaces_lock);
	if (space->nodes)
		fput(space->nodes);
}

/* Consumes @frame. If it is not the node that was sealed, the Guardian stops the process. */
static void give_node(struct blindfold_space *space, struct page *frame, u64 number)
{
	if (guardian(G_DONATE, G_GIFT_NODE, page_to_phys(frame), root_of(space->mm), number,
		     0).status != G_OK)
		__free_page(frame);
}

int blindfold_restore_node(struct blindfold_space *space, u64 number)
{
	struct page *frame = alloc_page(GFP_KERNEL_ACCOUNT), *stored;

	if (!frame)
		return -ENOMEM;
	mutex_lock(&space->nodes_lock);
	stored = space->nodes ? shmem_read_mapping_page(space->nodes->f_mapping, number) :
				ERR_PTR(-EFAULT);
	if (IS_ERR(stored)) {
		__free_page(frame);
	} else {
		copy_highpage(frame, stored);
		put_page(stored);
		give_node(space, frame, number);
		shmem_truncate_range(file_inode(space->nodes), number * PAGE_SIZE,
				     (number + 1) * PAGE_SIZE - 1);
	}
	mutex_unlock(&space->nodes_lock);
	return PTR_ERR_OR_ZERO(stored);
}

static int store_node(struct blindfold_space *space, struct page *frame, u64 number)
{
	struct page *stored;

	if (!space->nodes) {
		struct file *file = shmem_kernel_file_setup("blindfold", MAX_NODES * PAGE_SIZE,
							    VM_NORESERVE);

		if (IS_ERR(file))
			return PTR_ERR(file);
		space->nodes = file;
	}
	stored = shmem_read_mapping_page_gfp(space->nodes->f_mapping, number,
					     GFP_HIGHUSER_MOVABLE | __GFP_NORETRY | __GFP_NOWARN);
	if (IS_ERR(stored))
		return PTR_ERR(stored);
	copy_highpage(stored, frame);
	set_page_dirty_lock(stored);
	put_page(stored);
	__free_page(frame);
	return 0;
}

/* The Guardian gives up only nodes with no resident page, and looks at a few in each call. */
static void evict_nodes(struct blindfold_space *space)
{
	struct g_result node = { .address = -1 };
	int error = 0;

	while (!error && node.address + 1 < MAX_NODES) {
		mutex_lock(&space->nodes_lock);
		node = guardian(G_RECLAIM, root_of(space->mm), node.address + 1, 0, 0, 0);
		if (node.status == G_OK) {
			struct page *frame = pfn_to_page(PHYS_PFN(node.value));

			error = store_node(space, frame, node.address);
			if (error)
				give_node(space, frame, node.address);
		} else if (node.status != G_NOTHING) {
			error = -EINVAL;
		}
		mutex_unlock(&space->nodes_lock);
		cond_resched();
	}
}

static void evict_all(struct work_struct *unused)
{
	unsigned long left = READ_ONCE(space_count);

	blindfold_take_back_spares(0);
	/* An image that is loaded afresh has no use for the pages in its old cache. */
	while (!blindfold_image_pages() && blindfold_take_back_frame())
		cond_resched();
	blindfold_take_back_heap();
	while (total_swap_pages && left--) {
		struct blindfold_space *space;

		spin_lock(&spaces_lock);
		space = list_first_entry_or_null(&spaces, struct blindfold_space, list);
		if (space) {
			list_move_tail(&space->list, &spaces);
			if (!mmget_not_zero(space->mm))
				space = NULL;
		}
		spin_unlock(&spaces_lock);
		if (space) {
			evict_nodes(space);
			mmput(space->mm);
		}
	}
}
static DECLARE_DELAYED_WORK(eviction, evict_all);

/* Storing a node allocates, which a shrinker must not, so this one only notices the pressure. */
static unsigned long notice_pressure(struct shrinker *shrinker, struct shrink_control *control)
{
	if (blindfold_locked())
		queue_delayed_work(system_unbound_wq, &eviction, EVICTION_DELAY);
	return 0;
}

static struct shrinker pressure = {
	.count_objects = notice_pressure,
	.scan_objects = notice_pressure,
};

static int __init watch_pressure(void)
{
	return register_shrinker(&pressure, "blindfold");
}
late_initcall(watch_pressure);
