// Reads the processor's time-stamp counter, by which Intel PT and some jitdumps tell time.
#pragma once

#include <stdint.h>

static inline uint64_t tsc_now(void)
{
#ifdef __x86_64__
	__builtin_ia32_lfence();
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}
