// A profile's requests by port or function, with their counts and percentiles.
#pragma once

#include "analysis/selection/query.h"
#include "analysis/summary/histogram.h"
#include "base/text.h"

typedef VECTOR(const struct request *) request_list;

struct request_group {
	string_id name;
	struct histogram durations; // Of every request that ended.
	uint64_t p50_ns, p90_ns, p99_ns;
	request_list kept;       // Those of them that the recording has, slowest first.
	request_list unfinished; // Those without a reply at its end, oldest first.
	bool is_pipelined;       // Its clients do not wait for replies, so the durations mean little.
};

struct request_groups {
	VECTOR(struct request_group) all; // The one with most time in requests first.
};

// Of the requests that the query's thread and time filters allow.
struct request_groups request_groups_find(const struct profile *profile, const struct query *query);
void request_groups_free(struct request_groups *groups);
DEFINE_AUTO_VALUE(request_groups)

// For timelines: "unfinished", "one of 12" where it stands for others, or "".
struct short_text request_remark(const struct request *request);
