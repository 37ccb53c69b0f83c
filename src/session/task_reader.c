// Joins a runtime's list of tasks to the walk that names their frames.
#include "session/task_reader.h"

#include "sources/interpreter_reader.h"

struct reading {
	const struct task_request *request;
	struct remote_walker **walker;
	struct remote_request walk;
};

static const struct interpreted_stack *name_frames(void *context, const uint64_t *frames, uint32_t count)
{
	struct reading *reading = context;

	if (!*reading->walker)
		*reading->walker = remote_walker_new();
	return remote_walk_listed(*reading->walker, &reading->walk, frames, count);
}

static void take(void *context, const struct suspended_task *task)
{
	const struct task_request *request = ((struct reading *)context)->request;
	struct raw_stack stack = {.interpreted = task->stack};

	request->take(request->context,
		      &(struct event){.type = EVENT_SAMPLE, .pid = request->pid, .cpu = -1, .stack = &stack},
		      task);
}

uint64_t task_reader_read(struct remote_walker **walker, const struct task_request *request)
{
	struct loaded_interpreter loaded = interpreter_in_space(request->space);
	int32_t pid = request->pid;
	struct reading reading = {
		request, walker, {.interpreter = loaded.interpreter, .memory = memory_of_thread(&pid)}};

	if (!loaded.interpreter || !loaded.interpreter->has_tasks)
		return 0;
	return loaded.interpreter->operations->list_tasks(
		&(struct task_search){.loaded = loaded,
				      .space = request->space,
				      .memory = reading.walk.memory,
				      .stride = request->stride,
				      .phase = request->phase,
				      .most = request->most,
				      .wants_names = request->wants_names,
				      .name_frames = name_frames,
				      .take = take,
				      .context = &reading});
}
