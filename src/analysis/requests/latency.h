// Everything that is said about requests, worked out once for `dwell latency`, the report and their JSON.
#pragma once

#include "analysis/requests/extra_time.h"
#include "analysis/requests/request_groups.h"

struct latency_cause {
	struct extra_time time; // Without its slices.
	char *text;             // Safe to print. NULL for no cause.
};

struct explained_cause {
	struct latency_cause own;
	struct latency_cause behind; // What the threads that ended such waits did meanwhile.
};

// Slow requests of about the same duration, and what they did that typical ones did not.
struct slow_tier {
	uint64_t count, least_ns, mean_ns;
	bool shares_thread; // Their threads served other requests meanwhile, whose time is among the causes.
	VECTOR(struct explained_cause)
	causes; // Largest first. Empty where the delay is too slight to have one.
};

struct slowest_request {
	const struct request *request;
	uint64_t state_ns[STATE_COUNT];
	struct latency_cause cause; // Of most of its time.
};

struct latency_bin {
	uint64_t from_ns, to_ns, count;
};

// The upper edge of the bin that begins there. The first begins at 0.
uint64_t latency_next_edge_ns(uint64_t edge_ns);

// A rare stall must not hide the cause of a bad p99, so the requests below the slowest are explained too.
enum { SLOW_TIERS = 2 };

struct group_latency {
	const struct request_group *group;
	VECTOR(struct latency_bin) bins;    // From the first that has requests to the last.
	uint64_t typical_ns;                // The mean of the middle half.
	struct slow_tier tiers[SLOW_TIERS]; // Slowest first. One with a count of 0 is unused.
	VECTOR(struct slowest_request) slowest;
};

struct latency {
	struct request_groups groups;
	VECTOR(struct group_latency) explained; // The first of the groups.
};

struct latency_options {
	size_t groups, slowest; // How many to explain, and to list for each.
};

// The selection's query chooses the requests and the view. With --slower-than, it says which are slow.
struct latency latency_find(const struct selection *selection, struct collapsed_paths *collapsed_paths,
			    struct latency_options options);
void latency_free(struct latency *latency);
DEFINE_AUTO_VALUE(latency)

// "127.0.0.1:80: 1,204 requests; p50 1.2 ms, p99 41 ms, max 44 ms". Safe to print; the caller frees it.
char *request_group_text(const struct catalog *catalog, const struct request_group *group);
