// The contract between a source of events and the session that runs it.
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "base/progress.h"
#include "model/event.h"
#include "model/options.h"

struct machine;

enum { KALLSYMS_BYTES_MAX = 256 << 20 };

// What the session lends a source while it runs.
struct source_host {
	// Takes events in time order, and has dealt with each when it returns.
	struct event_sink sink;
	// Address spaces as of the last event delivered.
	struct machine *machine;
};

// The session reads this afresh as it needs it, so a source may fill it in as it learns.
struct source_info {
	const char *backend;
	uint32_t abilities;          // enum ability
	const char *const *counters; // Event names. For a live source the first is "cpu-clock".
	size_t counter_count;
	uint64_t period_ns;
	// Running time between two samples beyond this has no stack, and goes to `gap_label`.
	uint64_t longest_sample_ns;
	const char *gap_label; // NULL for `[running]`.
	bool has_wall_time, has_wakers;
	bool sums; // Tells time by sums, not switches: see model/event.h.

	// Only for files. NULL or 0 where unknown.
	const char *command, *host, *kernel_release;
	char *kallsyms; // A saved copy of /proc/kallsyms, which the session takes over.
	uint64_t start_unix_ns;
	uint64_t input_bytes; // As stored; of a pipe, so far. They set session/input_limits.h's limits.
	uint64_t own_work;    // Work that gave no events. The session takes it off as it charges for it.
	enum architecture architecture; // Of the machine that made a file.
	bool cut;                       // The file ends early.
};

enum pump_result { PUMP_MORE, PUMP_DONE, PUMP_FAILED };

struct source;

struct source_operations {
	// Begins recording. A held command is released after this returns.
	bool (*start)(struct source *source, struct source_host host, struct error *err);
	// Delivers what is ready, then an EVENT_TICK. A live source first waits for at most 100 ms, and less
	// if `wake_fd` becomes readable; it gives PUMP_DONE only if it knows that no target is left.
	enum pump_result (*pump)(struct source *source, int wake_fd, struct error *err);
	// Stops, reads waits that are still open, and delivers the rest. The last EVENT_TICK is the end.
	bool (*finish)(struct source *source, struct error *err);
	// Optional. A walk from `sp` found the thread's root frame below `top`, so copies can stop there.
	void (*learn_stack_top)(struct source *source, int32_t tid, uint64_t sp, uint64_t top);
	void (*free)(struct source *source);
	// Optional, for sums. Before a rotation: delivers fresh totals and open waits, and drops its sums of
	// short waits, for the timeline to account for.
	bool (*prepare_cut)(struct source *source, struct error *err);
};

// The first member of each source's own struct.
struct source {
	const struct source_operations *operations;
	struct source_info info;
};

static inline void source_free(struct source *source)
{
	if (source)
		source->operations->free(source);
}
DEFINE_AUTO(source)

// Opening acquires everything that may be refused, so that a caller can try the next back end on failure.
// `options` must outlive the source.
struct source *bpf_source_open(const struct record_options *options, struct error *err);
struct source *perf_source_open(const struct record_options *options, struct error *err);
struct source *poll_source_open(const struct record_options *options, struct error *err);
