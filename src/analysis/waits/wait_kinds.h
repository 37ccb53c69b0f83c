// Tells what sort of thing a thread waited for, from whatever its back end gave.
#pragma once

#include "analysis/selection/call_paths.h"
#include "model/profile.h"

// `paths` must outlive it.
struct wait_kinds *wait_kinds_new(struct paths *paths);
void wait_kinds_free(struct wait_kinds *kinds);
DEFINE_AUTO(wait_kinds)

// WAIT_CPU_QUEUE for a runnable interval, and WAIT_OTHER for any other that is not blocked.
enum wait_kind wait_kind_of(struct wait_kinds *kinds, const struct interval *interval);

// Whether the thread's own runtime held it back, while another of its threads went on.
static inline bool wait_kind_is_runtimes(enum wait_kind kind)
{
	return kind == WAIT_GIL || kind == WAIT_SAFEPOINT;
}

// Whether such waits befall a thread wherever it is, so that the place does not explain them.
static inline bool wait_kind_is_imposed(enum wait_kind kind)
{
	return kind == WAIT_CPU_QUEUE || kind == WAIT_STOPPED || wait_kind_is_runtimes(kind);
}

// Whether the thread waited for storage or memory, and so neither for work nor for another thread.
static inline bool wait_kind_is_storage(enum wait_kind kind)
{
	return kind == WAIT_DISK || kind == WAIT_PAGE_FAULT || kind == WAIT_RECLAIM || kind == WAIT_SWAP;
}

// "disk", "lock", "sleep", "poll", "pipe or socket", "child", "page fault", "CPU queue", "stopped",
// "reclaim", "swap", "GIL", "GC or safepoint" or "other".
const char *wait_kind_name(enum wait_kind kind);
// "waiting for the disk", "sleeping" and so on.
const char *wait_kind_phrase(enum wait_kind kind);
// "running", "runnable", "blocked" or "lost".
const char *state_name(enum thread_state state);
// "timer", "disk", "network" and so on.
const char *waker_kind_name(enum waker_kind kind);
