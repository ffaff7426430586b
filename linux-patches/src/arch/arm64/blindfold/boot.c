// SPDX-License-Identifier: GPL-2.0
/* Finding the Guardian, lockdown, and /proc/blindfold. */
#include "internal.h"

#include <linux/arm-smccc.h>
#include <linux/memblock.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/stop_machine.h>

#include <asm/pointer_auth.h>
#include <asm/setup.h>

/* Indexed by frame number. NULL until lockdown. */
const u8 *blindfold_records __read_mostly;
EXPORT_SYMBOL_GPL(blindfold_records);

DEFINE_STATIC_KEY_FALSE(blindfold_trapped_return);

static struct g_lockdown machine __aligned(64);

static int __init parse_resume(char *how)
{
	machine.trapped_return = !strcmp(how, "trap");
	return machine.trapped_return || !strcmp(how, "smc") ? 0 : -EINVAL;
}
early_param("blindfold.resume", parse_resume);

/* The frame table is too large for the page allocator, so this runs before it. */
void __init blindfold_reserve(void)
{
	struct g_result version;
	u64 frames;

	if (arm_smccc_1_1_get_conduit() != SMCCC_CONDUIT_SMC)
		return;
	version = guardian(G_VERSION, 0, 0, 0, 0, 0);
	if (version.status != G_OK || version.value != G_ABI_VERSION)
		return;

	/* The device tree stays mapped by whole blocks, and a mapped frame cannot be protected. */
	memblock_reserve(round_down(__fdt_pointer, SZ_2M), IS_ALIGNED(__fdt_pointer, SZ_2M) ?
			 SZ_2M : 2 * SZ_2M);

	machine.ram_start = memblock_start_of_DRAM() & PAGE_MASK;
	machine.ram_end = memblock_end_of_DRAM() & PAGE_MASK;
	machine.linear_offset = __phys_to_virt(machine.ram_start) - machine.ram_start;
	frames = PHYS_PFN(machine.ram_end - machine.ram_start);
	machine.memory = memblock_phys_alloc(PAGE_ALIGN(frames * G_RECORD_SIZE) +
					     G_FIXED_FRAMES * PAGE_SIZE, PAGE_SIZE);
	if (!machine.memory)
		panic("blindfold: no memory for the frame table");
}

static void __noreturn give_up(struct g_result why)
{
	u64 index = why.address >> 16, shift = (u8)(why.address >> 8);

	if (why.status == G_UNKNOWN_CORE)
		panic("blindfold: lockdown refused: nobody has checked the errata of this core (MIDR %#llx), or it is not like the first",
		      why.address);
	if (why.status == G_UNKNOWN_FEATURE)
		panic("blindfold: lockdown refused: the Guardian has no rule for the value %u in bits %llu:%llu of the ID register S3_0_C0_C%llu_%llu",
		      (u8)why.address, shift + 3, shift, 4 + index / 8, index % 8);
	panic("blindfold: lockdown refused (%#llx)", why.status);
}

/* Runs on every core at once, with interrupts off, so that no table write is under way. */
static int lock_core(void *first_core)
{
	static bool first_done;
	bool first = smp_processor_id() == (long)first_core;
	struct g_result locked;

	if (!first)
		smp_cond_load_acquire(&first_done, VAL);
	/* A switch to a kernel thread may have turned keys off, and none will turn them on again. */
	ptrauth_enable();
	locked = guardian(G_LOCKDOWN, first ? __pa_symbol(&machine) : 0, 0, 0, 0, 0);
	if (locked.status != G_OK)
		give_up(locked);
	if (first) {
		blindfold_records = phys_to_virt(machine.memory) + G_FIXED_FRAMES * PAGE_SIZE -
				    PHYS_PFN(machine.ram_start) * G_RECORD_SIZE;
		/* Publishes blindfold_records to the cores that wait above. */
		smp_store_release(&first_done, true);
	}
	if (current->active_mm != &init_mm)
		blindfold_switch_mm(current->active_mm);
	return 0;
}

static int show_counters(struct seq_file *file, void *unused)
{
	static const char * const names[] = G_COUNTER_NAMES;
	int i;

	for (i = 0; i < ARRAY_SIZE(names); i++)
		seq_printf(file, "%s %llu\n", names[i], guardian(G_COUNT, i, 0, 0, 0, 0).value);
	seq_printf(file, "image_pages %lu\n", blindfold_image_pages());
	seq_printf(file, "retries %lu\n", atomic_long_read(&blindfold_retries));
	return 0;
}

void blindfold_lockdown(void)
{
	if (!machine.memory) {
		pr_info("the firmware has no Guardian\n");
		return;
	}
	machine.cores = num_online_cpus();
	/* Where Linux emulates reads of CTR_EL0, the trampoline's would never reach EL2. */
	if (!(read_sysreg(sctlr_el1) & SCTLR_EL1_UCT))
		machine.trapped_return = false;
	if (machine.trapped_return)
		static_branch_enable(&blindfold_trapped_return);
	stop_machine(lock_core, (void *)(long)cpumask_first(cpu_online_mask), cpu_online_mask);
	blindfold_read_device_key();
	proc_create_single("blindfold", 0444, NULL, show_counters);
	pr_info("locked down, cores: %llu, return: %s\n", machine.cores,
		machine.trapped_return ? "trap" : "smc");
}
