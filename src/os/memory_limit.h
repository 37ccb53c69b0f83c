// How much memory this process could get at most.
#pragma once

#include <stdint.h>

// The least of the machine's memory, its container's limit and its own resource limits.
uint64_t memory_limit_bytes(void);
