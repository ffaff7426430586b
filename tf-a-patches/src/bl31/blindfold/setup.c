// SPDX-License-Identifier: BSD-3-Clause
/* Gives the Guardian its stacks and the processor state that it needs. */

#include <arch_helpers.h>
#include <bl31/blindfold.h>
#include <context.h>
#include <lib/el3_runtime/pubsub_events.h>
#include <plat/common/platform.h>

#include <platform_def.h>

extern const uint8_t blindfold_device_secret[];
void blindfold_start(const struct blindfold_boot *boot, void *stack_top);

/*
 * SP_EL3 points at the context while a lower level runs. With the stack just
 * below it, the Guardian's entry has no stack to look up.
 */
static struct {
	uint8_t stack[PLAT_BLINDFOLD_STACK_SIZE];
	cpu_context_t context;
} __aligned(CACHE_WRITEBACK_GRANULE) cores[PLATFORM_CORE_COUNT];

void *blindfold_context(unsigned int core)
{
	return &cores[core].context;
}

/* The Guardian is compiled to use SIMD and unaligned accesses. */
static void *prepare_core(const void *unused)
{
	write_sctlr_el3(read_sctlr_el3() & ~SCTLR_A_BIT);
	write_cptr_el3(read_cptr_el3() & ~TFP_BIT);
	isb();
	return NULL;
}
SUBSCRIBE_TO_EVENT(cm_entering_normal_world, prepare_core);

void blindfold_setup(const struct blindfold_layout *layout, const uint8_t *seed)
{
	const struct blindfold_boot boot = { *layout, blindfold_device_secret, seed };

	prepare_core(NULL);
	blindfold_start(&boot, blindfold_context(plat_my_core_pos()));
}
