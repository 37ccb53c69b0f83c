// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The BPF object. Its programs share inlined code, so they are one translation unit.
#include "sources/bpf/program/samples.h"
#include "sources/bpf/program/scheduler.h"
#include "sources/bpf/program/sweep.h"
#include "sources/bpf/program/syscalls.h"

char licence[] SEC("license") = "Dual MIT/GPL";
