// Keeps each process's command line, cgroup and container up to date from /proc, for a live source.
//
// The kernel tells nobody when a process sets its title. So a process is read again whenever it has run, soon
// while it is new and then less and less often.
#pragma once

#include "base/id_map.h"
#include "model/event.h"
#include "os/container.h"
#include "os/procfs_parse.h"

// Set `sink`, and zero the rest.
struct command_tracker {
	struct event_sink sink;
	struct id_map processes;
	pid_list outdated; // Those that have run since they were read.
	uint64_t next_read_ns;
	struct container_names containers;
};

void command_tracker_free(struct command_tracker *tracker);
// For the source's events, which it passes on to `sink`.
struct event_sink command_tracker_sink(struct command_tracker *tracker);
// For a process that has run without an event to show it.
void command_tracker_mark(struct command_tracker *tracker, int32_t pid);
// Reads the processes that are due, and emits an event at `time_ns` for each change.
void command_tracker_update(struct command_tracker *tracker, uint64_t time_ns);
// The same for all that have run, due or not.
void command_tracker_flush(struct command_tracker *tracker, uint64_t time_ns);
