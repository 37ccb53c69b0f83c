// Decides how a perf.data tells wall time, and what each of its events adds to that.
#pragma once

#include "sources/perfdata/file_description.h"
#include "sources/source.h"

enum wall_time {
	WALL_TIME_NONE,
	WALL_TIME_SWITCH_RECORDS,
	WALL_TIME_TRACEPOINT, // sched_switch on whole CPUs, where each sample names the next thread too.
	WALL_TIME_OFF_CPU,
};

// Sets the events' roles, and what `info` says of time. `*note` is for the user, or NULL.
enum wall_time roles_assign(struct description *description, struct source_info *info, const char **note);
