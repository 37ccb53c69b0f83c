// The threads that the poll back end watches, and one round of looking at them. Private to this folder.
#pragma once

#include "base/id_map.h"
#include "os/procfs.h"
#include "sources/poll/account.h"
#include "sources/poll/stops.h"
#include "sources/sleeper.h"

struct watched_process {
	int32_t pid;
	uint32_t thread_count;
	uint64_t code_start, stack_start; // Of the program that it runs; 0 until seen.
	bool ran, lost_thread;            // Since its threads and children were last listed.
	bool has_had_children;
	bool may_adopt;       // It may have descendants, whose orphans it would get if it is a subreaper.
	uint64_t searched_ns; // The round that last looked for those.

	struct id_map maps; // Hashes of the executable mappings that the sink knows.
	uint64_t mapped_bytes, maps_trusted_until_ns;
	uint64_t maps_version; // Grows with each mapping that the sink is told of.
	bool faulted;          // Since they were read. New code cannot run without a page fault.
};

// The call that a thread's open wait is in.
struct watched_call {
	const char *name; // NULL where it is not to be reported.
	char arguments[SYSCALL_TEXT_BYTES];
};

struct watched_thread {
	struct account account;
	struct watched_process *process;
	int schedstat_fd; // -1 once too many are open.
	char name[PROCFS_NAME_BYTES];
	uint64_t start_ticks, faults, next_stop_ns, running_at_stop_ns;
	bool held;       // The command before its exec, which the sink has not been told of.
	bool ran, ended; // `ran` as in its process.
	bool wants_reading;
	// Not 0: the open wait was read with mappings of that version, which are to be checked at that time.
	uint64_t maps_check_ns, maps_version;
	bool maps_are_checked;     // That has been done, so they hold all the code on the open wait's stack.
	struct watched_call *call; // NULL until needed.
};

struct poller {
	const struct record_options *options;
	struct event_sink sink;
	struct sleeper *sleeper;
	struct stops stops;
	uint64_t start_ns, round_ns, random;
	uint64_t settled_ns;             // Every thread was looked at between then and this round.
	uint64_t watched_ns, look_count; // Summed over the threads.

	VECTOR(struct watched_thread *) threads;
	struct id_map threads_by_id, processes;
	struct id_map older_children; // Only descendants that start during the recording are followed.
	size_t next_turn, descriptors_left;
	bool may_read; // False while the session is behind with the stacks that it has.
	bool may_stop;

	int64_t newest_id;
	uint64_t next_listing_ns, next_search_ns;
	bool ids_changed;
};

// poller.c
void poller_init(struct poller *poller, const struct record_options *options, struct event_sink sink);
void poller_free(struct poller *poller);
// Takes the first look at the processes.
void poller_start(struct poller *poller, const pid_list *pids);
void poller_round(struct poller *poller);
// Takes the last look, and returns the recording's end.
uint64_t poller_finish(struct poller *poller);
void poller_note(struct poller *poller, const char *text);
// Between three and five quarters of `ns`, so that looks cannot lock to a program's rhythm.
uint64_t poller_jitter(struct poller *poller, uint64_t ns);

// discovery.c
// Watches the threads of a process that existed at the start.
void discovery_add_process(struct poller *poller, int32_t pid);
void discovery_exclude_children(struct poller *poller, int32_t pid);
// Finds and looks at the threads and processes that have begun since the last call.
void discovery_update(struct poller *poller);
// Frees the threads that have ended.
void discovery_sweep(struct poller *poller);
void discovery_free(struct poller *poller);

// watch.c
// Tells the sink of a thread, whose account has been started.
void watch_announce(struct watched_thread *thread, struct thread_event how);
void watch_look(struct poller *poller, struct watched_thread *thread);
void watch_stopped(void *context, const struct stop *stop, const struct registers *registers);
void watch_finish(struct poller *poller, struct watched_thread *thread, uint64_t end_ns);

// program.c
// Follows the thread's name and its process's execs. False in the middle of an exec.
bool program_follow(struct poller *poller, struct watched_thread *thread, const struct procfs_stat *stat,
		    uint64_t time_ns);
// Tells the sink of mappings that are new, if there may be any. False if that has to wait until
// `maps_trusted_until_ns`.
bool program_update_maps(struct poller *poller, struct watched_process *process, uint64_t time_ns);
