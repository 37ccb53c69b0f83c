// Reads a process's suspended tasks from outside. They are on no thread, so no sample ever sees them.
#pragma once

#include "model/event.h"
#include "model/profile.h"
#include "runtimes/remote_walk.h"
#include "runtimes/tasks.h"

// `event` has the process, and a stack of nothing but the task's frames.
typedef void task_handler(void *context, const struct event *event, const struct suspended_task *task);

struct task_request {
	int32_t pid;
	struct address_space space;
	uint64_t stride, phase, most; // As in struct task_search.
	bool wants_names;
	task_handler *take;
	void *context;
	struct catalog *catalog; // With `info`, for a note on why tasks cannot be read.
	struct profile_info *info;
};

// Returns how many tasks the process has, suspended or not. `*walker` is made when first needed.
uint64_t task_reader_read(struct remote_walker **walker, const struct task_request *request);
