// Tells waiting for work, which is idle, from being held up. docs/guide/waits.md gives the rule.
#pragma once

#include "analysis/selection/selection.h"

enum judgement {
	JUDGED_ACTIVE, // Running, or a wait that is none of the below.
	JUDGED_IDLE,
	JUDGED_MUTEX,     // A wait for a lock that another thread held.
	JUDGED_CONTENDED, // A wait for anything else that threads take turns with, such as a pooled
			  // connection.
};

struct wait_sites;
// Gives each site its standing. Of the query, only the patterns for what is idle count.
void judge_wait_sites(struct wait_sites *sites, const struct query *query);

// An enum judgement for each slice; the caller frees them. Nothing is idle on the critical path, inside a
// request, or in other events than wall time. The evidence is the whole profile's, so filters do not change
// an answer.
uint8_t *judge_slices(const struct selection *selection);
// One answer for each of the profile's threads: whether it has little but idle waits.
bool *find_idle_threads(const struct selection *selection, const uint8_t *judgements);
