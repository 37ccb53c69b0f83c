// Tells parked tasks that wait for work from those that are held up. docs/guide/go.md gives the rule.
#pragma once

#include "analysis/selection/selection.h"
#include "analysis/waits/task_reasons.h"

enum task_standing {
	TASK_HELD_UP,
	TASK_UNCLEAR, // Nothing decides. It is shown as a wait, but never called a cause.
	TASK_IDLE,
	TASK_STANDING_COUNT,
};

// For a selection of the event `tasks`, which must outlive it. The evidence is the whole profile's, so
// filters do not change an answer. It adds to the selection's paths.
struct task_judge *task_judge_new(const struct selection *selection);
void task_judge_free(struct task_judge *judge);
DEFINE_AUTO(task_judge)

enum task_standing task_judge_path(const struct task_judge *judge, path_id path, enum task_reason reason);
