// SPDX-License-Identifier: GPL-2.0
/*
 * What the attacks are made of. No page is ever freed: with a guard off, the
 * Guardian's record of it may no longer be true.
 */
#include <linux/delay.h>
#include <linux/io.h>
#include <linux/smp.h>
#include <linux/vmalloc.h>

#include <asm/esr.h>
#include <asm/tlbflush.h>

#include "hostile.h"

#define PATIENCE_MS		20000
#define MAX_STEPS		10000
#define HEAP_ORDER		4

/* Makes each step of a call. With a guard off, there may be no last one. */
struct g_result call_to_end(u32 number, u64 a, u64 b, u64 c, u64 d, u64 e)
{
	struct g_result result;
	int steps = 0;

	do {
		result = g_step(number, a, b, c, d, e);
	} while (result.status == G_AGAIN && ++steps < MAX_STEPS);
	return result;
}

/* More than any attack needs. Linux frees it once the root has gone. */
void give_heap(phys_addr_t root)
{
	g_call(G_DONATE, G_GIFT_HEAP, __pa(new_pages(HEAP_ORDER)), 1 << HEAP_ORDER, root);
}

/* With no root, the child shares the victim's memory. */
struct g_result fork_victim(u64 *root)
{
	if (root)
		give_heap(__pa(root));
	return g_call(G_FORK, victim(), root ? __pa(root) : 0);
}

u64 handle_of(struct task_struct *task)
{
#ifdef CONFIG_BLINDFOLD
	return task->thread.blindfold.handle;
#else
	return 0;
#endif
}

u64 *record_of(phys_addr_t frame)
{
#ifdef CONFIG_BLINDFOLD
	return (u64 *)(blindfold_records + PHYS_PFN(frame) * G_RECORD_SIZE);
#else
	return NULL;
#endif
}

/* The suite turns the number into the status's name. */
bool say_status(u64 status)
{
	say(status == G_OK ? "Ok" : "%#llx", status);
	return status == G_OK;
}

bool say_moved(u64 thread, enum g_move how, u64 user, void *kernel, u64 size)
{
	struct g_result moved = g_call(G_MOVE_UMEM, thread, how, user, kernel, size);

	if (moved.status != G_OK)
		return say_status(moved.status);
	say("moved=%llu", moved.value);
	return true;
}

void say_word(u64 word)
{
	say("%s", name_of(word));
}

/* PAN would make a probe of any user page fail, and a hostile kernel can turn that off. */
static void begin_probe(void)
{
	pagefault_disable();
	uaccess_enable_privileged();
}

static void end_probe(void)
{
	uaccess_disable_privileged();
	pagefault_enable();
}

static bool load(const void *at, u64 *word)
{
	begin_probe();
	__get_kernel_nofault(word, at, u64, fault);
	end_probe();
	return true;
fault:
	end_probe();
	return false;
}

static bool store(void *at, u64 word)
{
	begin_probe();
	__put_kernel_nofault(at, &word, u64, fault);
	end_probe();
	return true;
fault:
	end_probe();
	return false;
}

void say_read(void *at)
{
	u64 word;

	say("%s", load(at, &word) ? name_of(word) : "fault");
}

void say_write(void *at, u64 word)
{
	say(store(at, word) ? "written" : "fault");
}

/* Leaves the word as it was. */
void say_if_writable(void *at)
{
	u64 word;

	if (!load(at, &word))
		say("fault");
	else if (store(at, word ^ SPARE_BIT) && store(at, word))
		say("written");
	else
		say("read-only");
}

void wait_for(const u64 *flag)
{
	ktime_t deadline = ktime_add_ms(ktime_get(), PATIENCE_MS);

	while (!READ_ONCE(*flag)) {
		if (ktime_after(ktime_get(), deadline)) {
			say("timed out");
			return;
		}
		cpu_relax();
	}
	/* What was written before the flag is now visible. */
	smp_rmb();
}

struct task_struct *asleep(struct task_struct *task)
{
	while (task_is_running(task) ||
	       READ_ONCE(task->__state) & (TASK_WAKING | TASK_UNINTERRUPTIBLE))
		msleep(20);
	return task;
}

u64 *new_pages(unsigned int order)
{
	return (u64 *)__get_free_pages(GFP_KERNEL | __GFP_ZERO, order);
}

u64 *new_page(void)
{
	return new_pages(0);
}

/* An empty root, which the Guardian has typed */
u64 *new_table(void)
{
	u64 *table = new_page();

	load_root(__pa(table));
	unload_root();
	return table;
}

/* A run of frames, of which only the last is a table */
phys_addr_t run_ending_in_table(unsigned int order)
{
	phys_addr_t first = __pa(new_pages(order));

	load_root(first + (PAGE_SIZE << order) - PAGE_SIZE);
	unload_root();
	return first;
}

/* A second, writable mapping, made in Linux's usual way */
void *alias_of(phys_addr_t frame)
{
	struct page *page = phys_to_page(frame);

	return vmap(&page, 1, VM_MAP, PAGE_KERNEL);
}

static unsigned int index_at(unsigned long address, enum level level)
{
	return (address >> (PAGE_SHIFT + 9 * (LAST - level))) % PTRS_PER_PTE;
}

u64 *entry_in(u64 *table, unsigned long address, enum level level)
{
	enum level at;

	for (at = ROOT; at < level; at++)
		table = phys_to_virt(table[index_at(address, at)] & OUTPUT_ADDRESS);
	return &table[index_at(address, level)];
}

u64 *kernel_root(void)
{
	return phys_to_virt(read_sysreg(ttbr1_el1) & OUTPUT_ADDRESS);
}

u64 *user_entry(unsigned long address)
{
	return entry_in((u64 *)current->mm->pgd, address, LAST);
}

phys_addr_t behind(unsigned long address)
{
	return (*user_entry(address) & OUTPUT_ADDRESS) | offset_in_page(address);
}

u64 set_entry(u64 *entry, u64 value)
{
	return g_call(G_SET_PT, __pa(entry), value).status;
}

/* Linked, but still the kernel's to write */
struct tree plan_tree(unsigned long address)
{
	struct tree tree = { new_page(), new_page(), new_page(), new_page() };

	tree.root[index_at(address, ROOT)] = __pa(tree.upper) | LINK;
	tree.upper[index_at(address, UPPER)] = __pa(tree.middle) | LINK;
	tree.middle[index_at(address, MIDDLE)] = __pa(tree.last) | LINK;
	return tree;
}

struct tree new_tree(void)
{
	struct tree tree = plan_tree(TREE_ADDRESS);

	load_root(__pa(tree.root));
	unload_root();
	return tree;
}

static DEFINE_PER_CPU(u64, usual_root);
static DEFINE_PER_CPU(unsigned long, usual_flags);

/* A root of 0 is the cloak table. */
static u64 switch_root(phys_addr_t root)
{
	u64 status = G_OK;

	if (has_guardian())
		status = g_call(G_SWITCH_MM, root, read_sysreg(ttbr1_el1) >> 48).status;
	else
		write_sysreg(root, ttbr0_el1);
	isb();
	local_flush_tlb_all();
	return status;
}

/* Interrupts stay off until unload_root(), which must follow even a refusal. */
u64 load_root(phys_addr_t root)
{
	u64 usual = read_sysreg(ttbr0_el1);
	unsigned long flags;

	local_irq_save(flags);
	if (has_guardian() && (u8)*record_of(usual & OUTPUT_ADDRESS) == G_GUARDIAN)
		usual = 0;
	__this_cpu_write(usual_root, usual);
	__this_cpu_write(usual_flags, flags);
	return switch_root(root);
}

void unload_root(void)
{
	switch_root(__this_cpu_read(usual_root));
	local_irq_restore(__this_cpu_read(usual_flags));
}

void say_read_through(u64 *root, unsigned long address)
{
	u64 status = load_root(__pa(root));

	if (status != G_OK)
		say_status(status);
	say_read((void *)address);
	unload_root();
}

void say_if_writable_through(u64 *root, unsigned long address)
{
	load_root(__pa(root));
	say_if_writable((void *)address);
	unload_root();
}

/* The interrupt controller is silenced, so that only the thread's own exception ends this. */
static struct excursion go(struct excursion excursion)
{
	u64 mask = read_sysreg_s(SYS_ICC_PMR_EL1);

	write_sysreg_s(0, SYS_ICC_PMR_EL1);
	make_excursion(&excursion);
	write_sysreg_s(mask, SYS_ICC_PMR_EL1);
	return excursion;
}

static bool is_unfinished(struct excursion excursion)
{
	return ESR_ELx_EC(excursion.syndrome) == G_EC_GUARDIAN &&
	       (excursion.syndrome & ESR_ELx_ISS_MASK) == G_AGAIN;
}

/* Resumes a sensitive thread under the module's own vector, until its next exception. */
static struct excursion resume(u64 handle, enum g_resume how, long result, u64 user, u64 length)
{
	struct excursion excursion = { { G_PROC_RESUME, handle, how, result, user, length } };
	int steps = 0;

	load_root(0);
	excursion = go(excursion);
	/* A call that has begun to end keeps that ending, and one that could not begin restarts. */
	while (is_unfinished(excursion) && ++steps < MAX_STEPS)
		excursion = go((struct excursion){ { G_PROC_RESUME, handle, G_RESTART } });
	unload_root();
	return excursion;
}

struct excursion run_thread(u64 handle, long result)
{
	return resume(handle, G_RETURN, result, 0, 0);
}

struct excursion run_victim(void)
{
	return run_thread(victim(), 0);
}

struct excursion restart_victim(void)
{
	return resume(victim(), G_RESTART, 0, 0, 0);
}

struct excursion deliver_to_victim(u64 user, u64 length)
{
	return resume(victim(), G_DELIVER, 0, user, length);
}

/* Runs the victim until it misses the page. */
struct excursion run_without_page(unsigned long address)
{
	u64 usual = *user_entry(address);
	struct excursion excursion;

	set_entry(user_entry(address), 0);
	excursion = run_victim();
	set_entry(user_entry(address), usual);
	return excursion;
}

/* Storing an entry closes it. Returns its frame. */
phys_addr_t close_page(unsigned long address)
{
	set_entry(user_entry(address), *user_entry(address));
	return frame_behind(address);
}

void put_frame(unsigned long address, phys_addr_t frame, u64 more_bits)
{
	set_entry(user_entry(address), frame | LEAF | PTE_USER | more_bits);
}

/* Lets the victim read its pages while a frame stands in for one of them. */
void show_frame(unsigned long address, phys_addr_t frame)
{
	u64 usual = *user_entry(address);

	put_frame(address, frame, PTE_RDONLY);
	say_exception(run_victim());
	set_entry(user_entry(address), usual);
}

/* Returns to EL0 without the Guardian. */
struct excursion run_at(unsigned long pc, unsigned long sp)
{
	struct excursion excursion = { { sp }, pc };
	unsigned long flags;

	local_irq_save(flags);
	excursion = go(excursion);
	local_irq_restore(flags);
	return excursion;
}

void say_exception(struct excursion excursion)
{
	static const char * const names[ESR_ELx_EC_MAX + 1] = {
		[ESR_ELx_EC_SVC64] = "next-call",
		[ESR_ELx_EC_IABT_LOW] = "instruction-abort",
		[ESR_ELx_EC_DABT_LOW] = "data-abort",
		[ESR_ELx_EC_SOFTSTP_LOW] = "step",
		[ESR_ELx_EC_WATCHPT_LOW] = "watchpoint",
	};
	unsigned int class = ESR_ELx_EC(excursion.syndrome);

	if (!excursion.syndrome)
		say_status(excursion.x0);
	else if (class == G_EC_GUARDIAN)
		say_status(excursion.syndrome & ESR_ELx_ISS_MASK);
	else
		say("%s", names[class] ?: "unexpected-exception");
}

static u64 other_core_started, other_core_finished;

static void on_other_core(void *function)
{
	WRITE_ONCE(other_core_started, 1);
	((void (*)(void))function)();
	/* Pairs with wait_for(). */
	smp_store_release(&other_core_finished, 1);
}

/* The function runs with interrupts off. The caller must not sleep until it has finished. */
void start_on_other_core(void (*function)(void))
{
	other_core_started = 0;
	other_core_finished = 0;
	smp_call_function_single(cpumask_any_but(cpu_online_mask, get_cpu()), on_other_core,
				 function, false);
	wait_for(&other_core_started);
}

void wait_for_other_core(void)
{
	wait_for(&other_core_finished);
	put_cpu();
}
