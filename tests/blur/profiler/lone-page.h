/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
/* A page of pinned.c's, which is alone in its table. */
#define LONE_PAGE	0x2000000000UL
