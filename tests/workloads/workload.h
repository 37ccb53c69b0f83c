// What the workloads share: a clock, and ways to spend time that leave the caller's frame on the stack.
#pragma once

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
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
	struct timespec duration = {(time_t)(duration_us / 1000000), (long)(duration_us % 1000000 * 1000)};

	nanosleep(&duration, NULL);
	STAY_ON_STACK();
}

// A call of read() that is made in the caller itself, as the C library may keep no frame pointer.
INLINED long read_directly(int fd, void *bytes, size_t size)
{
#if defined(__aarch64__)
	register long result __asm__("x0") = fd, number __asm__("x8") = SYS_read;
	register void *second __asm__("x1") = bytes;
	register size_t third __asm__("x2") = size;

	__asm__ volatile("svc 0" : "+r"(result) : "r"(number), "r"(second), "r"(third) : "memory");
#elif defined(__x86_64__)
	long result = SYS_read;

	__asm__ volatile("syscall" : "+a"(result) : "D"(fd), "S"(bytes), "d"(size) : "rcx", "r11", "memory");
#else
	long result = read(fd, bytes, size);
#endif
	return result;
}

// Tells the test, which waits for this line, that it can attach.
INLINED void say_ready(void)
{
	puts("ready");
	fflush(stdout);
}

// The tests hold dwell's account of the main thread against this clock. A forked child reports nothing.
static int64_t born_us;
static long born_tid;

__attribute__((constructor)) static void note_birth(void)
{
	born_tid = getenv("WORKLOAD_LIFETIMES") ? syscall(SYS_gettid) : 0;
	born_us = born_tid ? now_us() : 0;
}

__attribute__((destructor)) static void report_lifetime(void)
{
	const char *path = getenv("WORKLOAD_LIFETIMES");
	int fd = path && born_tid == syscall(SYS_gettid) ? open(path, O_WRONLY | O_APPEND) : -1;

	if (fd >= 0) {
		dprintf(fd, "%ld %lld\n", born_tid, (long long)(now_us() - born_us) * 1000);
		close(fd);
	}
}
