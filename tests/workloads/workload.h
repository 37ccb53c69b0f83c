// What the workloads share: a clock, and ways to spend time that leave the caller's frame on the stack.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define NAMED __attribute__((noinline))
#else
#define NAMED __attribute__((noipa)) // Neither inlined, cloned nor merged with a twin.
#endif
#define INLINED static inline __attribute__((always_inline, unused))

// After a function's last call, keeps that from becoming a jump.
#define STAY_ON_STACK() __asm__ volatile("" ::: "memory")

INLINED int64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

INLINED void spin_us(int64_t duration_us)
{
	for (int64_t end_us = now_us() + duration_us; now_us() < end_us;)
		for (int i = 0; i < 5000; i++)
			STAY_ON_STACK();
}

INLINED void sleep_us(int64_t duration_us)
{
	nanosleep(&(struct timespec){duration_us / 1000000, duration_us % 1000000 * 1000}, NULL);
	STAY_ON_STACK();
}

// Tells the test, which waits for this line, that it can attach.
INLINED void say_ready(void)
{
	puts("ready");
	fflush(stdout);
}
