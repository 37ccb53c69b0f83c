// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Follows how long the cgroups above a thread have been throttled. Versions 1 and 2 share these counters.
#pragma once

#include "sources/bpf/program/state.h"

struct throttling {
	uint64_t group, ns; // The task_group that has been throttled the longest since the marks were set.
	uint64_t level;
};

// Returns the parent.
__noinline uint64_t mark_quota(uint64_t group, struct queue_marks *marks, struct throttling *most)
{
	const uint64_t NO_QUOTA = ~0ULL;

	if (!marks || !most || !bpf_core_field_exists(((struct task_group *)0)->cfs_bandwidth.quota))
		return 0;
	uint64_t level = most->level;

	barrier_var(level);
	if (level < QUOTA_LEVELS && READ(struct task_group, group, cfs_bandwidth.quota) != NO_QUOTA) {
		uint64_t total_ns = READ(struct task_group, group, cfs_bandwidth.throttled_time);
		// A thread that has just been moved here has no mark yet.
		uint64_t new_ns =
			total_ns -
			(marks->quotas[level].group == group ? marks->quotas[level].throttled_ns : 0);

		if (new_ns > most->ns) {
			most->group = group;
			most->ns = new_ns;
		}
		marks->quotas[level].group = group;
		marks->quotas[level].throttled_ns = total_ns;
		most->level++;
	}
	return (uint64_t)READ(struct task_group, group, parent);
}

INLINE uint64_t run_delay_ns(uint64_t task)
{
	return bpf_core_field_exists(((struct task_struct *)0)->sched_info.run_delay)
		       ? READ(struct task_struct, task, sched_info.run_delay)
		       : 0;
}

// Moves the marks on to now. Returns the task_group that has been throttled the longest since they were last
// set, if that was for more than `least_ns`; otherwise 0.
__noinline uint64_t move_marks(uint64_t task, struct queue_marks *marks, uint64_t least_ns)
{
	enum { GROUP_LEVELS = 12 };
	struct throttling most = {.ns = least_ns};

	if (!marks)
		return 0;
	marks->run_delay_ns = run_delay_ns(task);
	if (!bpf_core_field_exists(((struct task_struct *)0)->sched_task_group))
		return 0;
	uint64_t group = (uint64_t)READ(struct task_struct, task, sched_task_group);
#pragma nounroll
	for (int i = 0; i < GROUP_LEVELS && group; i++)
		group = mark_quota(group, marks, &most);
	return most.group;
}
