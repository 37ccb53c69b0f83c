// What to record and how, as every layer sees it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum backend { BACKEND_AUTO, BACKEND_BPF, BACKEND_PERF, BACKEND_POLL };

enum call_graph {
	CALL_GRAPH_AUTO,
	CALL_GRAPH_DWARF,
	CALL_GRAPH_FP,
	CALL_GRAPH_SFRAME,
	CALL_GRAPH_LBR,
	CALL_GRAPH_PT
};

enum { USER_DEPTH_MAX = 4096, KERNEL_DEPTH_MAX = 127, STACK_COPY_MAX = 1 << 20 };

struct stack_options {
	enum call_graph call_graph;
	bool defer;
	bool no_runtimes;                  // Native frames only.
	uint32_t user_depth, kernel_depth; // The innermost frames to keep; 0 leaves that side out.
};

enum target_kind {
	TARGET_COMMAND, // One PID, held before its exec. Recording starts at the exec.
	TARGET_PROCESSES,
	TARGET_ALL, // Everything but dwell itself.
	TARGET_CGROUP,
};

// Descendants that start during the recording are always followed.
struct target {
	enum target_kind kind;
	const int32_t *pids;
	size_t pid_count;
	const int32_t *tree_roots; // Those of the PIDs whose existing descendants are recorded too.
	size_t tree_root_count;
	uint32_t children_left_out; // How many existing descendants the other PIDs have.
	const char *program;        // The command's first word, or NULL.
	const char *cgroup;         // The absolute path of a cgroup's directory, of version 1 or 2.
};

// While the CPUs are all in use, the wait threshold may rise this far so that the target is slowed less.
#define SPARING_THRESHOLD_MOST_NS UINT64_C(32000000)

struct record_options {
	struct target target;
	struct stack_options stacks;
	uint32_t frequency_hz;
	uint64_t wait_threshold_ns;
	bool may_spare_target; // See SPARING_THRESHOLD_MOST_NS.
	size_t buffer_bytes;   // Of each kernel buffer; 0 for the back end's default.
	bool allow_stops;
	bool no_wakers;

	const char *const *counters; // Further events, by perf's names.
	size_t counter_count;
	uint64_t counter_period; // 0 for each event's default.

	bool syscalls; // Report calls of at least `syscall_threshold_ns`.
	uint64_t syscall_threshold_ns;
	const char *const *syscall_names; // Only these, if any.
	size_t syscall_name_count;
	bool syscalls_only; // No samples or waits are wanted.

	bool requests;                // Time each request on an accepted socket,
	const char *request_function; // or with this, each call of the function.
};

// How to read a perf.data, and how to name frames.
struct read_options {
	struct symfs *symfs; // NULL without --symfs.
	bool no_inline;
	bool shows_native;     // As in struct query.
	uint32_t itrace_depth; // 0 for the default.
	bool itrace_errors;
};
