// SPDX-License-Identifier: BSD-3-Clause
/* Instructions that do nothing (moves to xzr), by which the guest tells a plugin where it is. */
#pragma once

#define MARK_SAMPLE 0xd2963e1f
#define MARK_REPORT 0xd2963e3f
#define MARK_BOUNDARY 0xd2963e5f

#define MARK(instruction) __asm__ volatile(".inst %c0" : : "i"((unsigned long)(instruction)) : "memory")
