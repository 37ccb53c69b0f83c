// Follows threads as they are found, forked, replaced by exec and ended, and says so once each.
#pragma once

#include "base/error.h"
#include "sources/perf/calls.h"
#include "sources/sleeper.h"

struct census {
	struct roster roster;
	const struct target *target;
	struct event_sink sink;
	const struct calls *calls;
	struct sleeper *sleeper;
	int32_t own_pid;
};

// Announces the target's threads and mappings as of `start_ns`. `catch_up` must take in the records up to
// now: /proc was read later than the start, and a thread's first switch tells what it was doing then.
bool census_attach(struct census *census, uint64_t start_ns, void (*catch_up)(void *context), void *context,
		   struct error *err);

// Whether a thread that was announced as running has in fact waited for a CPU ever since.
bool census_is_starved(const struct member *member);

// The live thread that an event is about, announced first if it is new. NULL if it is not to be recorded.
struct member *census_meet(struct census *census, const struct event *event);

// These pass the event on.
void census_fork(struct census *census, const struct event *event);
void census_exec(struct census *census, struct event *event);
void census_exit(struct census *census, struct member *member, uint64_t time_ns);

// After lost records: reads every known process's mappings and threads again.
void census_rescan(struct census *census, uint64_t time_ns);
