// SPDX-License-Identifier: BSD-3-Clause
/* Tells a plugin that one workload has ended, and the next may begin. */
#include "marks.h"

int main(void)
{
	MARK(MARK_BOUNDARY);
}
