// Finds the threads or processes that spent their time unlike the rest of their pool.
#pragma once

#include "analysis/selection/selection.h"

struct pool_member {
	uint32_t pool;
	const struct thread_total *total;
	bool *stands_apart;
};

typedef VECTOR(struct pool_member) pool_members;

// Sets `stands_apart` for a few members of each pool at most. It reorders the list.
void mark_outliers(pool_members *members, const struct selection *selection);
