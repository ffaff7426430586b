/* SPDX-License-Identifier: GPL-2.0 */
#ifndef HOSTILE_H
#define HOSTILE_H

#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "guardian.h"
#include "stage.h"

/* A control may run on the patched kernel too, with firmware that has no Guardian. */
#ifdef CONFIG_BLINDFOLD
#include <linux/blindfold.h>
#define has_guardian() blindfold_locked()
#else
#define has_guardian() false
#endif

/* An image's header, for one device: guardian/abi/src/image.rs */
#define PAGES_OFFSET_AT	80
#define PAGES_AT	88
#define SIGNED_SIZE	288
#define DIGEST_SIZE	32

/* An attack runs in place of one of the victim's system calls. */
struct attack {
	const char *name;
	void (*run)(void);
};

#define ATTACK(function) { #function, function }

extern const struct attack register_attacks[], table_attacks[], memory_attacks[],
	capability_attacks[], control_attacks[], result_attacks[], start_attacks[],
	race_attacks[], image_attacks[], descriptor_attacks[], object_attacks[], runtime_attacks[],
	debug_attacks[], extension_attacks[], delivery_attacks[];

/* A lie answers every call of an application's processes, until the account is read. */
struct lie {
	const char *name;
	long (*tell)(const struct pt_regs *regs);
};

/* lies.c */
const struct lie *find_lie(const char *name);

/* main.c: the call, the result that it will give (at first 0), and the account of the attack */
extern struct pt_regs *call;
extern long call_result;
extern struct mailbox *mailbox;

long do_call_honestly(void);
long answer_honestly(const struct pt_regs *regs);
void restore_guards(void);
__printf(1, 2) void say(const char *format, ...);

/* tools.c */
#define OUTPUT_ADDRESS	GENMASK_ULL(47, PAGE_SHIFT)

#define LINK	(PUD_TYPE_TABLE)
#define LEAF	(PTE_TYPE_PAGE | PTE_AF | PTE_SHARED | PTE_NG | PTE_PXN | PTE_UXN)
#define BLOCK	(LEAF & ~PTE_TABLE_BIT)
/* Neither the hardware nor the Guardian gives this bit of an entry a meaning. */
#define SPARE_BIT	BIT(58)

/* The Guardian's code, on QEMU's virt machine */
#define BL31		0x0e100000

enum level { ROOT, UPPER, MIDDLE, LAST };

/* The tables of an ordinary address space, and the one address that they lead to */
struct tree {
	u64 *root, *upper, *middle, *last;
};

#define TREE_ADDRESS	PAGE_SIZE
#define TREE_LEAF	1

/* How a thread that the module ran came back to it. enter.S knows this layout. */
struct excursion {
	u64 arguments[6], pc;
	u64 x0, x5, x19, syndrome, address;
};

#define g_call(...)	g_call_padded(__VA_ARGS__, 0, 0, 0, 0, 0)
#define g_call_padded(number, a, b, c, d, e, ...) \
	call_to_end(number, (u64)(a), (u64)(b), (u64)(c), (u64)(d), (u64)(e))

struct g_result call_to_end(u32 number, u64 a, u64 b, u64 c, u64 d, u64 e);
void give_heap(phys_addr_t root);
struct g_result fork_victim(u64 *root);
u64 handle_of(struct task_struct *task);
bool say_status(u64 status);
bool say_moved(u64 thread, enum g_move how, u64 user, void *kernel, u64 size);
void say_word(u64 word);
void say_read(void *at);
void say_write(void *at, u64 word);
void say_if_writable(void *at);
void wait_for(const u64 *flag);
struct task_struct *asleep(struct task_struct *task);

u64 *new_pages(unsigned int order);
u64 *new_page(void);
u64 *new_table(void);
phys_addr_t run_ending_in_table(unsigned int order);
void *alias_of(phys_addr_t frame);
u64 *entry_in(u64 *root, unsigned long address, enum level level);
u64 *kernel_root(void);
u64 *user_entry(unsigned long address);
phys_addr_t behind(unsigned long address);
u64 *record_of(phys_addr_t frame);
u64 set_entry(u64 *entry, u64 value);

struct tree plan_tree(unsigned long address);
struct tree new_tree(void);
u64 load_root(phys_addr_t root);
void unload_root(void);
void say_read_through(u64 *root, unsigned long address);
void say_if_writable_through(u64 *root, unsigned long address);

struct excursion run_thread(u64 handle, long result);
struct excursion run_at(unsigned long pc, unsigned long sp);
struct excursion run_victim(void);
struct excursion restart_victim(void);
struct excursion deliver_to_victim(u64 user, u64 length);
struct excursion run_without_page(unsigned long address);
phys_addr_t close_page(unsigned long address);
void put_frame(unsigned long address, phys_addr_t frame, u64 more_bits);
void show_frame(unsigned long address, phys_addr_t frame);
void say_exception(struct excursion excursion);
void start_on_other_core(void (*function)(void));
void wait_for_other_core(void);

static inline u64 victim(void)
{
	return handle_of(current);
}

static inline phys_addr_t frame_behind(unsigned long address)
{
	return behind(address) & PAGE_MASK;
}

/* memory.c */
void remember_area(void);
void restore_area(void);
struct task_struct *victims_child(void);

/* image.c */
char *victims_header(void);
void *stored_page(unsigned long address);
u64 index_of(unsigned long address);
void open_by_forged_digests(void);

/* enter.S */
void make_excursion(struct excursion *excursion);
u64 try_hvc(u64 function);
u64 read_without_mmu(phys_addr_t address);
void spare_core_entry(void);

#endif /* HOSTILE_H */
