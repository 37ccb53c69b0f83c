// SPDX-License-Identifier: MIT OR GPL-2.0-only
// A thread's user registers as this machine's kernel saves them on entry.
#pragma once

#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#include "sources/bpf/arch/saved_registers_arm64.h"
#else
#include "sources/bpf/arch/saved_registers_x86_64.h"
#endif
