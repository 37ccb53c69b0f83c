// What every source emits, in time order. Pointers in an event last only for the call that delivers it.
//
// A source tells a thread's time in one of two ways:
//   switches: EVENT_SWITCH, EVENT_WAKE and EVENT_WAIT_STACK, from which the timeline measures it;
//   sums:     EVENT_TOTALS and EVENT_WAIT, where the source has measured it itself.
// With sums, an EVENT_SYSCALL without a stack has that of the last EVENT_WAIT_STACK, and an EVENT_WAIT
// without one has that of a reading of the same wait.
// Both give EVENT_SAMPLE for running stacks, and may give EVENT_WAKE and EVENT_WAIT_STACK.
#pragma once

#include <stddef.h>

#include "base/build_id.h"
#include "model/arch/registers.h"
#include "model/interpreted_stack.h"
#include "model/kinds.h"
#include "model/request_flags.h"

// Bytes copied from a thread's memory. A page that could not be read is a gap between two pieces.
struct stack_piece {
	uint64_t address;
	const uint8_t *bytes;
	size_t size;
};

// The part in use of a task's stack, while its thread runs on another.
struct task_stack {
	uint64_t saved_sp, top;
};

enum chain_origin { CHAIN_FRAME_POINTERS, CHAIN_LBR, CHAIN_PT };

// A stack as captured. Chains run from the leaf: an instruction's address, then return addresses.
struct raw_stack {
	const uint64_t *kernel;
	const char *const *kernel_names; // In place of `kernel`, where procfs gives only names.
	uint32_t kernel_count;

	// The user side: a ready-made chain, or registers with a copy, or both, or a cookie.
	const uint64_t *user;
	uint32_t user_count;
	enum chain_origin origin;
	enum walk_end
		chain_end; // What to report if the chain stops short of an entry point; 0 for the default.
	struct registers registers;
	const struct stack_piece *pieces;
	uint32_t piece_count;
	bool copy_is_cut; // The copy stopped at a size limit, not at the top of the stack.
	uint64_t cookie;  // Not 0: the user side comes in the EVENT_USER_STACK with this cookie.
	struct task_stack suspended_task; // Zeros, unless only this leads back to a stack that was copied.

	const struct interpreted_stack *interpreted; // May be NULL.

	const uint8_t *trace; // The window of an Intel PT trace that ends at the sample.
	size_t trace_size;

	bool kernel_only; // A kernel thread, or an exiting one whose memory is gone: whole without a user
			  // side.
};

// As struct wait_target of the catalog. The texts may be NULL.
struct raw_target {
	enum wait_target_kind kind;
	enum socket_role role;
	const char *name, *holder;
	int32_t pid;
};

enum event_type {
	EVENT_THREAD, // A thread is first seen: forked, or found at attach. Repeats are ignored.
	EVENT_NAME,   // It was renamed.
	EVENT_EXEC,   // Its process dropped all mappings and took a new name.
	EVENT_EXIT,
	EVENT_MAP,
	EVENT_SAMPLE,
	EVENT_SWITCH,
	EVENT_WAKE,
	EVENT_WAIT_STACK, // The stack of the wait that the thread is in, or is about to enter.
	EVENT_WAIT,
	EVENT_TARGET, // What the thread was waiting for at this time. It comes before the report of that
		      // wait.
	EVENT_TOTALS,
	EVENT_SYSCALL,
	EVENT_USER_STACK, // A deferred user stack, with its cookie in `stack`.
	EVENT_LOSS,
	EVENT_NOTE,    // Something that the user should know, in `text`. Repeats are dropped.
	EVENT_TICK,    // Everything up to `time_ns` has been delivered.
	EVENT_COMMAND, // The thread's process has this command line or title, in `text`. Send it for the
		       // leader.
	EVENT_REQUEST,
	EVENT_CGROUP,    // The process is in the cgroup whose path is `text`. Send it for the leader,
	EVENT_CONTAINER, // and then this, with a name in `text`, if that cgroup is a container's.
};

struct thread_event {
	int32_t parent_pid, parent_tid; // Who forked it, or its parent process. 0 where unknown.
	bool forked; // New just now: a new process starts with a copy of its parent's mappings.
	enum thread_state state;
};

struct exec_event {
	int32_t old_tid; // Differs from `tid` when another thread than the leader called exec. 0 where
			 // unknown.
};

// An executable mapping, with its path in `text`. It replaces whatever it overlaps.
struct map_event {
	uint64_t start, size, file_offset;
	uint64_t device, inode; // 0 where unknown.
	struct build_id build_id;
	bool kernel; // The kernel's text or a module, in a perf.data.
};

// `sample.event` is an index into the source's counters.
struct sample_event {
	uint32_t event;
	uint64_t period;
	bool running; // It stands for the thread's running time since its last such sample.
	bool counted; // It is kept on its own, with its period, for `--event` and `dwell script`.
	bool derived; // A group member's value, read in its leader's sample: not a sample record of its own.
	uint64_t running_ns; // Sums only: the thread's running total at this moment.
};

struct switch_event {
	enum thread_state state; // What the thread becomes. Leaving BLOCKED without a wake counts as blocked.
};

// `pid`, `tid` and `stack` are the waker's, and `text` is its name.
struct wake_event {
	int32_t woken_tid;
	enum waker_kind kind; // WAKER_UNKNOWN has the session tell from the kernel stack.
};

// What a blocked thread waits in. Zeroed where unknown.
struct wait_cause {
	const char *syscall;   // A name that lasts as long as the program.
	uint64_t lock_address; // The futex word.
	enum wait_kind
		kind; // Given only where the stack and the call cannot tell, as from a descriptor's type.
};

struct wait_stack_event {
	// A reading from outside took from `began_ns` to `time_ns`, and counts only if one wait covers that.
	// 0 for a sample that the thread took of itself on its way off the CPU.
	uint64_t began_ns;
	struct wait_cause cause;
};

struct wait_part {
	uint64_t start_ns, end_ns; // Of the wait that the stack was taken in.
	uint64_t weight_ns;        // 0 where this part is not reported.
	uint32_t count;            // How many waits it stands for.
	bool exact;                // One wait and all of it; otherwise it carries a sum of short ones.
};

// A finished stay off the CPU: blocked, then runnable, both with one stack.
struct wait_event {
	struct wait_part blocked, runnable;
	struct wait_cause cause;
};

// Cumulative, from the thread's EVENT_THREAD up to `since_ns`, so they add up to that interval.
// From then until at least `time_ns` the thread was in `state`.
struct totals_event {
	uint64_t state_ns[STATE_COUNT];
	uint64_t since_ns;
	enum thread_state state;
};

// A slow call, which ends at `time_ns`. Its readable arguments are in `text`.
struct syscall_event {
	const char *name; // Lasts as long as the program.
	int64_t result;
	uint64_t duration_ns;
	uint64_t state_ns[STATE_COUNT]; // All 0 has the timeline work the split out from switches.
	bool began_earlier, unfinished; // Either makes the duration a lower bound.
};

// As struct request of the profile. The event's thread began it, `text` is its group, and `target` is what
// its call went to. Its end may be known only a while later, which is the event's time.
struct request_event {
	uint64_t start_ns, duration_ns;
	uint64_t runnable_ns, blocked_ns;
	uint64_t call_start_ns, call_ns;
	int32_t last_tid;
	uint32_t flags; // enum request_flag
};

struct loss_event {
	uint64_t records;
	// Not 0: switches were lost from then on, so threads' time from then to their next switch is lost.
	// With a `tid`, only that thread's.
	uint64_t since_ns;
	// Not 0: records of mappings and execs may be missing from the event's time until then.
	uint64_t mappings_until_ns;
};

struct note_event {
	bool is_passing; // It holds for the segment that it falls in, and not for the rest of the run.
};

struct event {
	enum event_type type;
	int32_t pid, tid; // As dwell's own PID namespace sees them.
	int32_t cpu;      // -1 where unknown.
	uint64_t time_ns;
	const char *text;                // A thread's name, a path or a note; may be NULL.
	const struct raw_stack *stack;   // May be NULL.
	const struct raw_target *target; // EVENT_TARGET's. A wait's stack or runnable part may have one too.
	union {
		struct thread_event thread;
		struct exec_event exec;
		struct map_event map;
		struct sample_event sample;
		struct switch_event to;
		struct wake_event wake;
		struct wait_stack_event wait_stack;
		struct wait_event wait;
		struct totals_event totals;
		struct syscall_event syscall;
		struct request_event request;
		struct loss_event loss;
		struct note_event note;
	};
};

struct event_sink {
	void (*deliver)(void *context, const struct event *event);
	void *context;
};

static inline void event_emit(struct event_sink sink, const struct event *event)
{
	sink.deliver(sink.context, event);
}

// For an overload or the like. Repeat it for as long as that lasts.
static inline void event_emit_passing_note(struct event_sink sink, uint64_t time_ns, const char *text)
{
	event_emit(sink, &(struct event){.type = EVENT_NOTE,
					 .cpu = -1,
					 .time_ns = time_ns,
					 .text = text,
					 .note.is_passing = true});
}

// For what holds from now to the end of the run.
static inline void event_emit_note(struct event_sink sink, uint64_t time_ns, const char *text)
{
	event_emit(sink, &(struct event){.type = EVENT_NOTE, .cpu = -1, .time_ns = time_ns, .text = text});
}
