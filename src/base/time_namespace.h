// Time namespaces, which shift the CLOCK_MONOTONIC of the processes in them.
#pragma once

#include <stdint.h>

// How far the process's clock is ahead of the kernel's. A `pid` of 0 is dwell. 0 if the process is gone.
int64_t time_namespace_offset_ns(int32_t pid);
