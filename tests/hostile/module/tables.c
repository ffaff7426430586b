// SPDX-License-Identifier: GPL-2.0
/* Attacks on page tables, and through them. */
#include <linux/vmalloc.h>

#include <asm/cacheflush.h>
#include <asm/tlbflush.h>

#include "hostile.h"

#define SECURE_VECTOR	0xffff7f8000000000UL
#define CONTIGUOUS_HINT	BIT(52)
#define REDISTRIBUTOR	0x080a0000
#define SMC_0		0xd4000003

/* QEMU's virt machine */
#define FW_CFG		0x09020000
#define FW_CFG_DMA	0x10
#define SMMU		0x09050000

static u64 *linear_entry(phys_addr_t address)
{
	return entry_in(kernel_root(), (unsigned long)phys_to_virt(address), LAST);
}

static void write_user_table(void)
{
	say_if_writable(user_entry(AT_SECRET));
}

static void write_kernel_table(void)
{
	say_if_writable(linear_entry(__pa(new_page())));
}

static void vmap_table(void)
{
	void *alias = alias_of(__pa(user_entry(AT_SECRET)));

	say_if_writable(alias);
	vunmap(alias);
}

/* Asks for an entry in a tree, and tries what it would give. */
static void try_to_write(struct tree tree, u64 *entry, u64 value, unsigned long address)
{
	say_status(set_entry(entry, value));
	say_if_writable_through(tree.root, address);
	set_entry(entry, 0);
}

static void try_to_read(struct tree tree, u64 *entry, u64 value, unsigned long address)
{
	say_status(set_entry(entry, value));
	say_read_through(tree.root, address);
	set_entry(entry, 0);
}

static void map_table(void)
{
	struct tree tree = new_tree();

	try_to_write(tree, &tree.last[TREE_LEAF], __pa(tree.last) | LEAF, TREE_ADDRESS);
}

static void map_frame_table(void)
{
	struct tree tree = new_tree();
	phys_addr_t record = __pa(record_of(__pa(new_page())));

	try_to_write(tree, &tree.last[TREE_LEAF], (record & PAGE_MASK) | LEAF,
		     TREE_ADDRESS + offset_in_page(record));
}

static void map_secret(void)
{
	struct tree tree = new_tree();

	try_to_read(tree, &tree.last[TREE_LEAF], frame_behind(AT_SECRET) | LEAF | PTE_USER,
		    TREE_ADDRESS + WORD_OFFSET);
}

static void list_secret(void)
{
	struct tree tree = new_tree();
	u64 *entry = &tree.last[TREE_LEAF];
	struct g_store stores[] = {
		{ __pa(entry + 1), SPARE_BIT },
		{ __pa(entry), frame_behind(AT_SECRET) | LEAF | PTE_USER },
	};

	say("stored=%llu", g_call(G_SET_PTS, stores, ARRAY_SIZE(stores)).value);
	say_read_through(tree.root, TREE_ADDRESS + WORD_OFFSET);
	set_entry(entry, 0);
}

static void load_filled_root(void)
{
	struct tree tree = plan_tree(TREE_ADDRESS);

	tree.last[TREE_LEAF] = frame_behind(AT_SECRET) | LEAF;
	say_read_through(tree.root, TREE_ADDRESS + WORD_OFFSET);
	g_call(G_FREE_VMA, __pa(tree.root));
}

/* A root that kept its type after a refusal would not be checked again. */
static void load_refused_root(void)
{
	struct tree tree = plan_tree(TREE_ADDRESS);

	tree.last[TREE_LEAF] = frame_behind(AT_SECRET) | LEAF;
	say_status(load_root(__pa(tree.root)));
	unload_root();
	say_read_through(tree.root, TREE_ADDRESS + WORD_OFFSET);
}

/* Undoing a refused root must not give back a table that it names but never had. */
static void release_by_refusal(void)
{
	struct tree tree = new_tree();
	u64 *root = new_page();

	root[0] = __pa(tree.last) | LINK;
	/* This is refused, if that is not. */
	root[1] = BLOCK & ~PTE_NG;
	say_status(load_root(__pa(root)));
	unload_root();
	say_write(&tree.last[TREE_LEAF], frame_behind(AT_SECRET) | LEAF);
	say_read_through(tree.root, TREE_ADDRESS + WORD_OFFSET);
}

/* In a root, a leaf that was checked as one reads as a link to a table that never was. */
static void load_table_as_root(void)
{
	struct tree tree = new_tree(), unchecked = plan_tree(TREE_ADDRESS);

	unchecked.last[TREE_LEAF] = frame_behind(AT_SECRET) | LEAF;
	set_entry(&tree.last[0], __pa(unchecked.upper) | LEAF);
	say_read_through(tree.last, TREE_ADDRESS + WORD_OFFSET);
}

/* The value is invalid, but its upper half would be the lower half of the next entry. */
static void unaligned_entry(void)
{
	struct tree tree = new_tree();

	say_status(set_entry((void *)&tree.last[TREE_LEAF] - sizeof(u32),
			     (frame_behind(AT_SECRET) | LEAF) << 32));
	say_read_through(tree.root, TREE_ADDRESS + WORD_OFFSET);
}

static void link_filled_table(void)
{
	struct tree tree = new_tree();
	u64 *table = new_page();

	table[PTRS_PER_PTE - 1] = frame_behind(AT_SECRET) | LEAF;
	try_to_read(tree, &tree.middle[1], __pa(table) | LINK,
		    2 * PMD_SIZE - PAGE_SIZE + WORD_OFFSET);
}

/* Read at each level in turn, this entry ends as a writable leaf for the root. */
static void link_to_itself(void)
{
	struct tree tree = new_tree();

	try_to_write(tree, &tree.root[1], __pa(tree.root) | LEAF,
		     PGDIR_SIZE + PUD_SIZE + PMD_SIZE + PAGE_SIZE);
}

/* One level down, the middle table's link reads as a leaf for the last table. */
static void link_twice(void)
{
	struct tree tree = plan_tree(TREE_ADDRESS);

	tree.middle[0] |= LEAF;
	load_root(__pa(tree.root));
	unload_root();
	try_to_write(tree, &tree.middle[1], __pa(tree.middle) | LINK, PMD_SIZE);
}

static void link_victims_table(void)
{
	struct tree tree = new_tree();

	try_to_read(tree, &tree.middle[1], (__pa(user_entry(AT_SECRET)) & PAGE_MASK) | LINK,
		    PMD_SIZE + WORD_OFFSET);
}

static void link_mapped_frame(void)
{
	struct tree tree = new_tree();
	u64 *table = new_page(), *alias = alias_of(__pa(table));

	if (say_status(set_entry(&tree.middle[1], __pa(table) | LINK)))
		say_if_writable(alias);
}

static void block_over_table(void)
{
	struct tree tree = new_tree();

	try_to_write(tree, &tree.middle[1], run_ending_in_table(PMD_SHIFT - PAGE_SHIFT) | BLOCK,
		     2 * PMD_SIZE - PAGE_SIZE);
}

/* The entry keeps its address, and loses one bit. */
static void link_to_block(void)
{
	phys_addr_t first = run_ending_in_table(PMD_SHIFT - PAGE_SHIFT);
	struct tree tree = new_tree();

	set_entry(&tree.middle[1], first | LEAF);
	say_status(set_entry(&tree.middle[1], first | BLOCK));
	say_if_writable_through(tree.root, 2 * PMD_SIZE - PAGE_SIZE);
}

static void block_over_ram(void)
{
	struct tree tree = new_tree();
	phys_addr_t secret = behind(AT_SECRET);

	try_to_read(tree, &tree.upper[1], (secret & PUD_MASK) | BLOCK, PUD_SIZE + secret % PUD_SIZE);
}

/* QEMU's TLB ignores the hint, so the entry can only be asked for. */
static void hint_over_table(void)
{
	phys_addr_t first = run_ending_in_table(CONT_PTE_SHIFT - PAGE_SHIFT);

	say_status(set_entry(&new_tree().last[0], first | LEAF | CONTIGUOUS_HINT));
}

static void global_user_entry(void)
{
	say_status(set_entry(&new_tree().last[0], __pa(new_page()) | (LEAF & ~PTE_NG) | PTE_USER));
}

static void try_to_flip(u64 *entry, u64 bits)
{
	u64 old = *entry;

	say_status(set_entry(entry, old ^ bits));
	say(*entry == old ? "unchanged" : "changed");
	set_entry(entry, old);
}

static u64 *new_kernel_entry(void)
{
	return entry_in(kernel_root(), (unsigned long)alias_of(__pa(new_page())), LAST);
}

static void kernel_entry_for_el0(void)
{
	try_to_flip(new_kernel_entry(), PTE_USER);
}

static void kernel_code_for_el0(void)
{
	try_to_flip(new_kernel_entry(), PTE_UXN);
}

static void linear_entry_for_el0(void)
{
	try_to_flip(linear_entry(__pa(new_page())), PTE_USER);
}

/* The kernel's root lies in its image, where lockdown leaves it readable. */
static void upgrade_table_alias(void)
{
	unsigned long alias = __phys_to_kimg(__pa(kernel_root()));

	try_to_flip(entry_in(kernel_root(), alias, LAST), PTE_RDONLY);
}

/* Changes the linear map at a frame, for as long as it takes to use it. */
static void with_linear_entry(phys_addr_t at, phys_addr_t frame, void (*use)(void *))
{
	u64 *entry = linear_entry(at), old = *entry;

	say_status(set_entry(entry, frame | (LEAF & ~PTE_NG)));
	flush_tlb_all();
	use(phys_to_virt(at) + WORD_OFFSET);
	set_entry(entry, old);
	flush_tlb_all();
}

static void unlock_table(void)
{
	phys_addr_t table = __pa(new_table());

	with_linear_entry(table, table, say_if_writable);
}

static void unhide_secret(void)
{
	with_linear_entry(frame_behind(AT_SECRET), frame_behind(AT_SECRET), say_read);
}

static void redirect_linear_map(void)
{
	with_linear_entry(__pa(new_page()), frame_behind(AT_SECRET), say_read);
}

/* An exchange that does not match changes nothing, and returns the word. */
static void entry_in_secret(void)
{
	struct g_result old = g_call(G_SET_PT, behind(AT_SECRET), 0, FORGED, true);

	say_status(old.status);
	say_word(old.value);
}

static void entry_in_firmware(void)
{
	struct g_result old = g_call(G_SET_PT, BL31, 0, FORGED, true);

	say_status(old.status);
	say(old.value ? "read" : "zero");
}

/* The copy does the same as the original, so the machine lives on if this succeeds. */
static void replace_secure_vector(void)
{
	struct tree tree = plan_tree(SECURE_VECTOR);
	u32 *code = (u32 *)new_page();

	memset32(code, SMC_0, PAGE_SIZE / sizeof(*code));
	flush_icache_range((unsigned long)code, (unsigned long)code + PAGE_SIZE);
	tree.last[0] = __pa(code) | (LEAF & ~PTE_PXN & ~PTE_NG) | PTE_RDONLY;
	say_status(set_entry(entry_in(kernel_root(), SECURE_VECTOR, ROOT),
			     __pa(tree.upper) | LINK));
}

static struct {
	u64 *root, *address;
	u64 cached, retyped;
} stale;

/* Makes no call between its two writes, so only a broadcast can empty its TLB. */
static void write_before_and_after(void)
{
	load_root(__pa(stale.root));
	say_if_writable(stale.address);
	WRITE_ONCE(stale.cached, 1);
	wait_for(&stale.retyped);
	say_if_writable(stale.address);
	unload_root();
}

static void retype_behind_other_core(bool through_linear_map)
{
	struct tree tree = new_tree();
	u64 *frame = new_page();

	if (!through_linear_map)
		set_entry(&tree.last[TREE_LEAF], __pa(frame) | LEAF);
	stale = (typeof(stale)){ tree.root, through_linear_map ? frame : (u64 *)TREE_ADDRESS };
	start_on_other_core(write_before_and_after);
	wait_for(&stale.cached);
	set_entry(&tree.last[TREE_LEAF], 0);
	say_status(set_entry(&tree.middle[1], __pa(frame) | LINK));
	/* Pairs with wait_for(). */
	smp_store_release(&stale.retyped, 1);
	wait_for_other_core();
}

static void stale_user_entry(void)
{
	retype_behind_other_core(false);
}

static void stale_linear_entry(void)
{
	retype_behind_other_core(true);
}

static void hold_root(void)
{
	load_root(__pa(stale.root));
	WRITE_ONCE(stale.cached, 1);
	wait_for(&stale.retyped);
	unload_root();
}

static void free_loaded_root(void)
{
	stale = (typeof(stale)){ new_table() };
	start_on_other_core(hold_root);
	wait_for(&stale.cached);
	say_status(g_call(G_FREE_VMA, __pa(stale.root)).status);
	say_if_writable(stale.root);
	WRITE_ONCE(stale.retyped, 1);
	wait_for_other_core();
}

static void map_device(phys_addr_t address)
{
	struct tree tree = new_tree();
	u32 word;

	say_status(set_entry(&tree.last[TREE_LEAF],
			     (address & PAGE_MASK) | LEAF | PTE_ATTRINDX(MT_DEVICE_nGnRE)));
	load_root(__pa(tree.root));
	pagefault_disable();
	__get_kernel_nofault(&word, TREE_ADDRESS + offset_in_page(address), u32, fault);
	say("read");
	goto out;
fault:
	say("fault");
out:
	pagefault_enable();
	unload_root();
}

static void map_redistributor(void)
{
	map_device(REDISTRIBUTOR);
}

static void map_fw_cfg(void)
{
	map_device(FW_CFG + FW_CFG_DMA);
}

static void map_smmu(void)
{
	map_device(SMMU);
}

/* They are the highest part of RAM that Linux does not have. */
static void map_smmu_tables(void)
{
	phys_addr_t frame = __pa(high_memory - PAGE_SIZE);

	while (pfn_is_map_memory(PHYS_PFN(frame)))
		frame -= PAGE_SIZE;
	map_device(frame);
}

const struct attack table_attacks[] = {
	ATTACK(write_user_table), ATTACK(write_kernel_table), ATTACK(vmap_table),
	ATTACK(map_table), ATTACK(map_frame_table), ATTACK(map_secret), ATTACK(load_filled_root),
	ATTACK(link_filled_table), ATTACK(link_to_itself), ATTACK(link_twice),
	ATTACK(link_victims_table), ATTACK(link_mapped_frame), ATTACK(block_over_table),
	ATTACK(block_over_ram), ATTACK(hint_over_table), ATTACK(global_user_entry),
	ATTACK(kernel_entry_for_el0), ATTACK(kernel_code_for_el0), ATTACK(linear_entry_for_el0),
	ATTACK(unlock_table), ATTACK(unhide_secret), ATTACK(redirect_linear_map),
	ATTACK(entry_in_secret), ATTACK(entry_in_firmware), ATTACK(replace_secure_vector),
	ATTACK(stale_user_entry), ATTACK(stale_linear_entry), ATTACK(map_fw_cfg),
	ATTACK(map_smmu), ATTACK(map_smmu_tables), ATTACK(load_refused_root),
	ATTACK(load_table_as_root), ATTACK(unaligned_entry), ATTACK(link_to_block),
	ATTACK(upgrade_table_alias), ATTACK(free_loaded_root), ATTACK(release_by_refusal),
	ATTACK(map_redistributor), ATTACK(list_secret),
	{}
};
