// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The BPF object that times requests. It is loaded only for --requests, and shares the main one's threads.
#include "sources/bpf/program/function_requests.h"
#include "sources/bpf/program/socket_requests.h"
#ifdef __TARGET_ARCH_arm64
#include "sources/bpf/program/arch/socket_calls_arm64.h"
#endif

char licence[] SEC("license") = "Dual MIT/GPL";
