// A recording's contents: threads, and their time as weighted intervals. Every view reads only this.
// Times are on the recording's own clock; `info.start_ns` is where it begins.
#pragma once

#include "base/architecture.h"
#include "model/catalog.h"
#include "model/request_flags.h"

struct thread {
	int32_t pid, tid;
	uint32_t parent;   // The index of the thread that forked it, or NO_THREAD.
	string_id name;    // Its last one.
	string_id command; // The last command line or title. A process's is that of its leader. May be 0.
	// Likewise the last cgroup's path, and the name or short ID of the container that it belongs to.
	string_id cgroup, container;
	uint64_t start_ns, end_ns;

	// profile_finish() fills in the rest, which is not stored.
	uint32_t leader; // The index of the thread that stands for its process: the main one, or the first
			 // seen.
	uint64_t state_ns[STATE_COUNT]; // The sums of its wall-time intervals.
	bool keeps_samples; // A perf.data's thread does. A live one has its clock's only as running time.
};

#define NO_THREAD UINT32_MAX
#define WALL_TIME UINT16_MAX
// The event whose samples are suspended tasks, and whose periods are nanoseconds.
#define TASKS_EVENT_NAME "tasks"

enum interval_flag {
	INTERVAL_EXACT = 1,         // One wait, from `start_ns` to `end_ns`.
	INTERVAL_BEGAN_EARLIER = 2, // Cut at the recording's start.
	INTERVAL_UNFINISHED = 4,    // Still waiting at `end_ns`.
	INTERVAL_CONTINUED =
		8, // The next piece of the thread's unfinished wait. profile_finish() joins the pieces.
	// Part of a sample's running time, which exact waits divide. The part before them has a count of 0.
	INTERVAL_SPLIT = 16,
};

// Some of one thread's time in one state with one stack, or else one sample of a counter.
// Unless exact, its weight lies somewhere within its interval, which may overlap the thread's other
// intervals.
struct interval {
	uint64_t start_ns, end_ns; // Equal for a counter's sample.
	uint64_t weight;           // Nanoseconds, or a counter's period.
	uint32_t thread;           // An index into the threads.
	string_id name;            // The thread's, at the time.
	stack_id stack;            // Never 0.
	uint32_t count;            // Of samples while running, otherwise of waits.
	uint16_t counter;          // An index into the counters, or WALL_TIME.
	int16_t cpu;               // -1 where unknown.
	uint8_t state;             // enum thread_state
	uint8_t flags;             // enum interval_flag

	// The rest is for blocked intervals, and 0 where unknown.
	uint8_t wait_kind;     // enum wait_kind, only where the source gave one
	uint8_t waker_kind;    // enum waker_kind
	uint32_t waker_thread; // For WAKER_THREAD.
	string_id waker_name;
	stack_id waker_stack;
	string_id syscall;
	frame_id lock;
	target_id target; // A runnable interval has one too: why it had no CPU.
};

// A slow system call.
struct slow_syscall {
	uint64_t start_ns, duration_ns;
	uint64_t state_ns[STATE_COUNT];
	int64_t result; // A negative errno on failure.
	uint32_t thread;
	string_id name; // The thread's, at the time.
	string_id syscall, arguments;
	stack_id stack; // Never 0.
	target_id target;
	uint8_t flags; // INTERVAL_BEGAN_EARLIER, INTERVAL_UNFINISHED
};

// A request on an accepted socket, or a call of the function that --requests names.
struct request {
	uint64_t start_ns, duration_ns;
	// The first thread's measured time in those states, where it is the last too. It ran for the rest.
	uint64_t runnable_ns, blocked_ns;
	uint64_t call_start_ns, call_ns; // Its longest wait for another server's reply, if it has a target.
	target_id call_target;
	string_id group;              // The listener's address, or the function.
	uint32_t thread, last_thread; // Those that began and ended it. NO_THREAD where unknown.
	uint32_t count; // How many it stands for: itself, and others of its group within 3% of its duration.
	uint8_t flags;  // enum request_flag
};

// An event that was sampled, such as cpu-clock or page-faults.
struct counter {
	string_id name;
	uint64_t samples;
};

struct profile_info {
	string_id backend, command, host, kernel_release;
	string_id boot_id;              // Kernel addresses can be named later only in the same boot.
	string_id trigger;              // Sentences on what made the flight recorder write it, or 0.
	enum architecture architecture; // Of the machine.
	uint64_t start_ns, end_ns;
	uint64_t start_unix_ns; // 0 where unknown.
	uint64_t period_ns, wait_threshold_ns;
	uint64_t stacks, complete_stacks, user_captures, lost_records;
	uint32_t children_left_out;         // Existing descendants that `-p PID` did not record.
	uint32_t merged_files, merged_runs; // 0 unless merged; not stored. Runs lie side by side.
	uint32_t abilities;                 // enum ability
	uint64_t thinned_to_ns;             // A sample's weight if loading thinned them, or 0; not stored.
	bool has_wall_time;                 // False for a perf.data without scheduler records.
	bool has_wakers;
	bool finished; // False where the recorder was killed or the file is cut.
	VECTOR(struct counter) counters;
	VECTOR(string_id)
	notes; // What the back end could not see, and anything else that the user should know.
};

// Receives a recording as it is made: to write it, to keep it, or to print it.
// A thread is announced, with the next free index, before anything refers to it, and again when it changes.
// Intervals, calls and requests come in no particular order.
struct profile_sink {
	void (*thread)(void *context, uint32_t index, const struct thread *thread);
	void (*interval)(void *context, const struct interval *interval);
	void (*call)(void *context, const struct slow_syscall *call);
	void (*request)(void *context, const struct request *request);
	void *context;
};

struct profile {
	struct catalog *catalog;
	struct profile_info info;
	VECTOR(struct thread) threads; // The first is the command's, or the first attached process's leader.
	VECTOR(struct interval) intervals;    // Once finished: by thread, then by start.
	VECTOR(struct slow_syscall) syscalls; // Once finished: by start.
	VECTOR(struct request) requests;      // Likewise.
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);
DEFINE_AUTO(profile)
void profile_info_free(struct profile_info *info);

static inline const struct thread *profile_leader(const struct profile *profile, uint32_t thread)
{
	return &profile->threads.items[profile->threads.items[thread].leader];
}

// Whether it was read or imported from a perf.data. A merged profile has the back end of only one part.
bool profile_is_perf_data(const struct profile *profile);

// Whether it was recorded with --requests. It may still have none.
bool profile_times_requests(const struct profile *profile);

// Adds a note unless it is there already.
void profile_note(struct catalog *catalog, struct profile_info *info, const char *text);

// A sink that appends to the profile.
struct profile_sink profile_sink(struct profile *profile);
// Makes `piece` part of `wait`, if it is that wait's next piece. `wait` may be NULL.
bool profile_join_piece(const struct catalog *catalog, struct interval *wait, const struct interval *piece);
// Sorts, joins the pieces of waits, sums each thread's states, extends its end to its last interval, and
// finds its leader. In an unfinished recording, time without a stack is declared lost.
void profile_finish(struct profile *profile);
