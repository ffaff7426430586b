// SPDX-License-Identifier: BSD-3-Clause
// Compares the vDSO's clocks with the kernel's. With an argument, it only reads them.

#include <assert.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const clockid_t clocks[] = {
	CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME, CLOCK_TAI,
	CLOCK_REALTIME_COARSE, CLOCK_MONOTONIC_COARSE,
};

static long now(clockid_t clock, int ask_kernel)
{
	struct timespec time;
	int failed = ask_kernel ? syscall(SYS_clock_gettime, clock, &time) : clock_gettime(clock, &time);

	assert(!failed && time.tv_nsec < 1000000000);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void compare(clockid_t clock, int ask_kernel)
{
	for (int i = 0; i < 200; i++) {
		long before = now(clock, ask_kernel), ours = now(clock, 0);

		assert(before <= ours && ours <= now(clock, ask_kernel));
	}
}

int main(int argc, char **)
{
	const int ask_kernel = argc == 1;
	struct timespec ours, theirs;
	struct timeval day;

	for (size_t i = 0; i < sizeof(clocks) / sizeof(*clocks); i++)
		compare(clocks[i], ask_kernel);
	long before = now(CLOCK_REALTIME, ask_kernel) / 1000;
	assert(!gettimeofday(&day, NULL));
	long microseconds = day.tv_sec * 1000000 + day.tv_usec;
	assert(before <= microseconds && microseconds <= now(CLOCK_REALTIME, ask_kernel) / 1000);
	assert(!clock_getres(CLOCK_MONOTONIC, &ours));
	if (ask_kernel) {
		assert(!syscall(SYS_clock_getres, CLOCK_MONOTONIC, &theirs));
		assert(ours.tv_nsec == theirs.tv_nsec);
		compare(CLOCK_PROCESS_CPUTIME_ID, 1);
		assert(clock_gettime(99, &ours) == -1);
	}
	puts("agreed");
}
