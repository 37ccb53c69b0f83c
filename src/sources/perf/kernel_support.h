// What this kernel lets this user do with perf events. Each false comes with its cause and remedy.
#pragma once

#include "base/error.h"

// Whether a user's own threads may be sampled: in user mode, or with `in_kernel` in both modes.
bool perf_may_sample(bool in_kernel, struct error *err);
// Whether the kernel can take one frame-pointer chain for all samples of a system call.
bool perf_may_defer(struct error *err);
// Whether a wake-up can be tied to the thread that it wakes.
bool perf_may_see_wakers(struct error *err);
// It takes the right to watch whole CPUs, and a cgroup of the hierarchy that has the perf_event controller.
bool perf_may_filter_by_cgroup(const char *directory);
