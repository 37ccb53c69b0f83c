// Joins a runtime's list of tasks to the walk that names their frames.
#include "session/task_reader.h"

#include <errno.h>

#include "os/procfs.h"

struct reading {
	const struct task_request *request;
	struct remote_walker **walker;
	struct remote_request walk;
	bool was_refused;
};

static size_t read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
	struct reading *reading = context;
	size_t count = procfs_read_memory(reading->request->pid, address, bytes, size);

	reading->was_refused |= !count && (errno == EPERM || errno == EACCES);
	return count;
}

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
	struct raw_stack stack = {.interpreted = task->stack,
				  .user = task->chain,
				  .user_count = task->chain_length,
				  .chain_end = task->chain_end};

	request->take(request->context,
		      &(struct event){.type = EVENT_SAMPLE, .pid = request->pid, .cpu = -1, .stack = &stack},
		      task);
}

static void note(void *context, const char *text)
{
	const struct task_request *request = ((struct reading *)context)->request;

	profile_note(request->catalog, request->info, text);
}

uint64_t task_reader_read(struct remote_walker **walker, const struct task_request *request)
{
	const struct task_operations *operations = NULL;
	const struct mapping *mapping = NULL;
	struct loaded_interpreter loaded = {0};

	for (size_t i = 0; i < request->space.count && !operations; i++) {
		mapping = &request->space.mappings[i];
		loaded = interpreter_in_mapping(mapping);
		operations = runtimes_tasks_in(mapping, loaded.interpreter);
	}
	if (!operations)
		return 0;

	struct reading reading = {
		.request = request,
		.walker = walker,
		.walk = {.interpreter = loaded.interpreter, .memory = {read_memory, &reading}}};
	uint64_t count = operations->list(&(struct task_search){.mapping = mapping,
								.loaded = loaded,
								.space = request->space,
								.memory = reading.walk.memory,
								.stride = request->stride,
								.phase = request->phase,
								.most = request->most,
								.wants_names = request->wants_names,
								.name_frames = name_frames,
								.take = take,
								.note = note,
								.context = &reading});

	if (reading.was_refused)
		note(&reading,
		     "dwell may not read a process's memory, so the tasks that wait off its threads are "
		     "missing; run dwell with sudo");
	return count;
}
