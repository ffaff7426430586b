/* SPDX-License-Identifier: BSD-3-Clause */
/* cases.h, with accesses that may fault. */
#include "cases.h"

static sigjmp_buf after_touch;
static siginfo_t touch_fault;

HANDLER(abandon_touch)
{
	touch_fault = *info;
	siglongjmp(after_touch, 1);
}

/* Reads a byte, and may write it back. Gives the si_code of the SIGSEGV, or 0 if there was none. */
static inline int touch(char *address, bool writes)
{
	touch_fault.si_code = 0;
	handle(SIGSEGV, abandon_touch, SA_NODEFER);
	if (!sigsetjmp(after_touch, 0)) {
		char value = peek(address);

		if (writes)
			poke(address, value);
	}
	signal(SIGSEGV, SIG_DFL);
	return touch_fault.si_code;
}

static inline bool is_writable(char *address)
{
	return !touch(address, true);
}

static inline bool is_read_only(char *address)
{
	return !touch(address, false) && touch(address, true) == SEGV_ACCERR;
}
