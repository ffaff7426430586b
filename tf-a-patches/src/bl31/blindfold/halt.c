// SPDX-License-Identifier: BSD-3-Clause
/* After a panic or a fault in the Guardian: wipes RAM, says what happened, and powers off. */

#include <stdbool.h>
#include <stdio.h>

#include <arch_helpers.h>
#include <bl31/blindfold.h>
#include <lib/spinlock.h>
#include <plat/common/platform.h>

#include <platform_def.h>

void blindfold_wipe(void);
void __dead2 psci_system_off(void);

/* A fault has no file. */
void __dead2 blindfold_halt(const char *file, unsigned int line)
{
	/* Never released: every core but the first to halt waits for it until the power goes. */
	static spinlock_t first;
	static bool has_halted[PLATFORM_CORE_COUNT];
	unsigned int core = plat_my_core_pos();

	/* A core comes here again only if the wipe itself fails. */
	if (!has_halted[core]) {
		has_halted[core] = true;
		spin_lock(&first);
		blindfold_bar_other_cores();
		blindfold_wipe();
	}

	/* Only now, as the kernel can make the console wait for ever. */
	if (file != NULL)
		printf("Guardian panicked at %s:%u\n", file, line);
	else
		printf("Guardian faulted at 0x%lx, on address 0x%lx\n", read_elr_el3(), read_far_el3());
	psci_system_off();
}
