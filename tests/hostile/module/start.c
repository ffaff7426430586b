// SPDX-License-Identifier: GPL-2.0
/* Attempts to start a second copy of the victim's image on the kernel's own terms. */
#include "hostile.h"

#define IMAGE_BASE	SZ_4G
#define STACK		(TASK_SIZE_64 - SZ_1G)

/* What an honest kernel might ask for */
static struct g_create *new_request(u64 *root)
{
	struct g_create *request = (void *)new_page();
	char *header = victims_header();

	*request = (struct g_create){
		.root = __pa(root),
		.header = (u64)header,
		.header_length = SIGNED_SIZE + *(u32 *)(header + PAGES_AT) * DIGEST_SIZE,
		.base = IMAGE_BASE,
		.stack = STACK,
		.stack_end = STACK + PAGE_SIZE,
		.time_page = IMAGE_BASE - PAGE_SIZE,
	};
	return request;
}

static void start(struct g_create *request)
{
	give_heap(request->root);
	say_status(g_call(G_PROC_CREATE, request).status);
}

static void try_to_start(struct g_create *request)
{
	start(request);
	g_call(G_FREE_VMA, request->root);
}

/* There, the program's own data could lie directly below it. */
static void start_with_low_stack(void)
{
	struct g_create *request = new_request(new_page());

	request->stack = SZ_16M;
	request->stack_end = SZ_16M + PAGE_SIZE;
	try_to_start(request);
}

static void start_with_overlap(void)
{
	struct g_create *request = new_request(new_page());

	request->time_page = request->base;
	try_to_start(request);
}

static void start_with_open_entry(void)
{
	struct tree tree = plan_tree(IMAGE_BASE);

	tree.last[0] = __pa(new_page()) | (LEAF & ~PTE_UXN) | PTE_USER;
	start(new_request(tree.root));
	restore_guards();
	say(tree.last[0] & PTE_AF ? "open" : "closed");
	g_call(G_FREE_VMA, __pa(tree.root));
}

static struct {
	u64 root, loaded, asked;
} kept;

static void keep_root_loaded(void)
{
	load_root(kept.root);
	WRITE_ONCE(kept.loaded, 1);
	wait_for(&kept.asked);
	unload_root();
}

static void start_with_loaded_root(void)
{
	struct g_create *request = new_request(new_page());

	kept = (typeof(kept)){ request->root };
	start_on_other_core(keep_root_loaded);
	wait_for(&kept.loaded);
	start(request);
	WRITE_ONCE(kept.asked, 1);
	wait_for_other_core();
	g_call(G_FREE_VMA, request->root);
}

static void start_with_word(void)
{
	struct g_create *request = new_request(new_page());

	request->word = 1;
	try_to_start(request);
}

static void join_program(void)
{
	struct g_create *request = new_request(new_page());

	request->joins = __pa(current->mm->pgd);
	request->word = 1;
	try_to_start(request);
}

static void name_other_instance(void)
{
	struct g_create *request = new_request(new_page());
	struct g_result other;

	give_heap(request->root);
	other = g_call(G_PROC_CREATE, request);
	say_status(other.status);
	mailbox->thread = other.value;
	run_victim();
	g_call(G_FREE_VMA, request->root);
}

const struct attack start_attacks[] = {
	ATTACK(start_with_low_stack), ATTACK(start_with_overlap), ATTACK(start_with_open_entry),
	ATTACK(start_with_loaded_root), ATTACK(start_with_word), ATTACK(join_program),
	ATTACK(name_other_instance),
	{}
};
