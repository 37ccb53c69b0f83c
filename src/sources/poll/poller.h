// The state that the poll back end's files share, and their functions, from the callers down. Private to this
// folder. A poll is one reading of one thread's files in /proc, and a round polls every thread.
#pragma once

#include "base/id_map.h"
#include "os/procfs.h"
#include "sources/command_tracker.h"
#include "sources/poll/ptrace_stops.h"
#include "sources/poll/time_accounting.h"
#include "sources/procfs_sampler.h"

struct watched_process {
	int32_t pid;
	uint32_t thread_count;
	uint64_t code_start, stack_start; // Of the program that it runs; 0 until seen.
	bool awaits_exec;                 // As in procfs_stat.
	bool ran, lost_thread;            // Since its threads and children were last listed.
	bool has_had_children;
	bool may_adopt;       // It may have descendants, whose orphans it would get if it is a subreaper.
	uint64_t searched_ns; // The round that last searched for those.

	struct id_map maps; // Hashes of the executable mappings that the sink knows.
	uint64_t mapped_bytes, maps_trusted_until_ns;
	uint64_t maps_version; // Grows with each mapping that the sink is told of.
	bool faulted;          // Since they were read. New code cannot run without a page fault.
};

// The call that a thread's open wait is in.
struct watched_syscall {
	const char *name; // NULL where it is not to be reported.
	char arguments[SYSCALL_TEXT_BYTES];
};

struct watched_thread {
	struct account account;
	struct watched_process *process;
	int schedstat_fd; // -1 once too many are open.
	char name[PROCFS_NAME_BYTES];
	uint64_t start_ticks, faults, next_stop_ns, running_at_stop_ns;
	uint64_t running_before_stops_ns; // It is not stopped until it has run for this long.
	bool held;                        // The command before its exec, which the sink has not been told of.
	bool ran;                         // Since its children were last listed.
	bool ended;
	bool wants_procfs_sample;
	// Not 0: the open wait was read with mappings of that version, which are to be checked at that time.
	uint64_t maps_check_ns, maps_version;
	bool maps_are_checked; // That has been done, so they hold all the code on the open wait's stack.
	struct watched_syscall *call; // NULL until needed.
};

struct poller {
	const struct record_options *options;
	struct event_sink sink;
	struct command_tracker commands;
	struct procfs_sampler *sampler;
	struct stops stops;
	uint64_t start_ns, round_ns; // When the recording and this round began.
	uint64_t random;
	uint64_t settled_ns;              // Every thread was polled between then and this round.
	uint64_t polled_ns, stall_end_ns; // Of the last poll, and of the first one after the last stall.
	uint64_t watched_ns, poll_count;  // Summed over the threads, for the mean interval.

	VECTOR(struct watched_thread *) threads;
	struct id_map threads_by_id, processes;
	struct id_map older_children; // Only descendants that start during the recording are followed.
	size_t next_turn;             // The first dormant thread to poll in the next round.
	size_t descriptors_left;      // For keeping `schedstat` open.
	bool may_read;                // False while the session is behind with the stacks that it has.
	bool may_stop;
	bool samples_interpreters; // It has read the frames of a running thread.

	int64_t newest_id; // The last PID or TID that the kernel has handed out.
	uint64_t next_listing_ns, next_search_ns;
	bool ids_changed;
};

// rounds.c
void poller_init(struct poller *poller, const struct record_options *options, struct event_sink sink);
void poller_free(struct poller *poller);
// Polls the processes for the first time.
void poller_start(struct poller *poller, const pid_list *pids);
void poller_round(struct poller *poller);
// Polls for the last time, and returns the recording's end.
uint64_t poller_finish(struct poller *poller);

// thread_discovery.c
// Watches the threads of a process that existed at the start.
void discovery_add_process(struct poller *poller, int32_t pid);
void discovery_exclude_children(struct poller *poller, int32_t pid);
// Finds and polls the threads and processes that have begun since the last call.
void discovery_update(struct poller *poller);
// Frees the threads that have ended.
void discovery_sweep(struct poller *poller);
void discovery_free(struct poller *poller);

// poll_thread.c
// Tells the sink of a thread, whose account has been started.
void poll_thread_announce(struct watched_thread *thread, struct thread_event how);
void poll_thread(struct poller *poller, struct watched_thread *thread);
void poll_thread_stopped(void *context, const struct stop *stop, const struct registers *registers);
void poll_thread_finish(struct poller *poller, struct watched_thread *thread, uint64_t end_ns);

// exec_and_maps.c
// Follows the thread's name and its process's execs. False in the middle of an exec.
bool follow_exec_and_name(struct poller *poller, struct watched_thread *thread,
			  const struct procfs_stat *stat, uint64_t time_ns);
// Tells the sink of mappings that are new, if there may be any. False if that has to wait until
// `maps_trusted_until_ns`.
bool follow_maps(struct poller *poller, struct watched_process *process, uint64_t time_ns);

// poller.c
void poller_note(struct poller *poller, const char *text);
// Between three and five quarters of `ns`, so that polls cannot lock to a program's rhythm.
uint64_t poller_jitter(struct poller *poller, uint64_t ns);
// Call it at each poll. A stall is a time in which dwell could not poll, as it was suspended or had no CPU.
void poller_notice_stall(struct poller *poller, uint64_t now_ns);
