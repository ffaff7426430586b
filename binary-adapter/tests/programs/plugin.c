// SPDX-License-Identifier: BSD-3-Clause
// A library whose value is VALUE, plus that of the library that defines NEXT.

#ifdef NEXT
int NEXT(void);
#else
#define NEXT() 0
#endif

int NAME(void)
{
	return VALUE + NEXT();
}
