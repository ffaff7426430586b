// SPDX-License-Identifier: BSD-3-Clause
/* Gives the Guardian its stacks and the device's secret. */

#include <bl31/blindfold.h>
#include <common/bl_common.h> /* extension */
#include <context.h>
#include <plat/common/platform.h> /* extension */

#include <platform_def.h>

extern const uint8_t blindfold_device_secret[];
void blindfold_start(const void *layout, const void *secret, const void *seed, void *stack_top,
		     uintptr_t firmware, size_t length, uintptr_t kernel); /* extension */
void *blindfold_registers(size_t core);

/*
 * SP_EL3 points at the context while a lower level runs. With the rest just
 * below it, the Guardian's entry has nothing to look up.
 */
static struct {
	uint8_t stack[PLAT_BLINDFOLD_STACK_SIZE];
	void *registers;
	size_t number, spare[2];
	cpu_context_t context;
} __aligned(CACHE_WRITEBACK_GRANULE) cores[PLATFORM_CORE_COUNT];

void *blindfold_context(unsigned int core)
{
	return &cores[core].context;
}

void blindfold_setup(const struct blindfold_layout *layout, const uint8_t *seed)
{
	blindfold_start(layout, blindfold_device_secret, seed, &cores[0].registers,
			BL_CODE_BASE, BL_RO_DATA_END - BL_CODE_BASE, /* extension */
			bl31_plat_get_next_image_ep_info(NON_SECURE)->pc); /* extension */
	/* The Guardian serves eight cores. Another would fault on its first entry. */
	for (size_t core = 0; core < PLATFORM_CORE_COUNT && core < 8; core++) {
		cores[core].registers = blindfold_registers(core);
		cores[core].number = core;
	}
}
