// A library shaped like the vDSO of many kernels, whose exported function only jumps to an internal one.
#include "workload.h"

static NAMED long internal(long clock)
{
	return clock * clock + 1;
}

static NAMED long helper(long clock)
{
	return clock / 7;
}

long __vdso_clock_gettime(long clock)
{
	return internal(clock);
}

long __vdso_time(long clock)
{
	return helper(clock) + 1;
}

long other_name(long clock) __attribute__((weak, alias("__vdso_clock_gettime")));
