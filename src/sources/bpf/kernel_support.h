// Whether this user on this kernel can run the BPF programs, and through which hook.
#pragma once

#include "base/error.h"

// `*needs_probe` says that the kernel lacks the sched_exit_tp tracepoint.
// Also sends libbpf's messages to the file that DWELL_BPF_LOG names, or nowhere.
bool support_check(bool *needs_probe, struct error *err);
// The name that finish_task_switch has in this build, in new memory.
char *support_switch_function(struct error *err);
