// Tells a sink about processes that exist already. Enable the kernel's own records first, so that none is
// missed.
#pragma once

#include "model/event.h"
#include "model/options.h"
#include "os/procfs.h"

// Appends the target's processes, each once and never dwell itself. A thread's ID stands for its process.
// It is an error if none of the PIDs exists, or if the cgroup cannot be read.
bool attach_list_processes(const struct target *target, pid_list *pids, struct error *err);

// These two are for TARGET_PROCESSES.
// How many existing descendants of the PIDs are no part of the target.
size_t attach_count_left_out(const struct target *target);
// Whether this user may read those of the PIDs that are alive, and at least one is.
bool attach_check_access(const struct target *target, struct error *err);

// An EVENT_MAP for each executable mapping; anonymous ones are named "//anon", as in perf's records.
// False if the process is gone or may not be read.
bool attach_emit_maps(int32_t pid, uint64_t time_ns, struct event_sink sink);

// An EVENT_THREAD for each live thread, the leader first. One that is on or waiting for a CPU is
// STATE_RUNNING. Returns how many there were.
size_t attach_emit_threads(int32_t pid, uint64_t time_ns, struct event_sink sink);
