// Notices what the kernel would report to a perf event: renames, execs and new mappings.
#include <xxhash.h>

#include "base/number.h"
#include "sources/attach.h"
#include "sources/poll/poller.h"

enum {
	// A process that faults all the time has its mappings read for at most this part of the time.
	MAPS_COST_DIVISOR = 50,
};

static void follow_exec(struct poller *poller, struct watched_thread *thread, const struct procfs_stat *stat,
			uint64_t time_ns)
{
	struct watched_process *process = thread->process;

	if (process->code_start == stat->code_start && process->stack_start == stat->stack_start)
		return;
	if (process->code_start) {
		event_emit(poller->sink, &(struct event){.type = EVENT_EXEC,
							 .pid = process->pid,
							 .tid = process->pid,
							 .cpu = -1,
							 .time_ns = time_ns,
							 .text = stat->name});
		id_map_free(&process->maps);
		process->mapped_bytes = 0;
		sleeper_forget(poller->sleeper, process->pid);
	}
	process->code_start = stat->code_start;
	process->stack_start = stat->stack_start;
}

bool program_follow(struct poller *poller, struct watched_thread *thread, const struct procfs_stat *stat,
		    uint64_t time_ns)
{
	struct watched_process *process = thread->process;

	if (stat->code_start > PROCFS_HIDDEN_ADDRESS)
		follow_exec(poller, thread, stat, time_ns);
	if (strcmp(thread->name, stat->name) != 0) {
		memcpy(thread->name, stat->name, sizeof(thread->name));
		account_emit(&thread->account,
			     &(struct event){.type = EVENT_NAME, .time_ns = time_ns, .text = stat->name});
	}
	if (process->mapped_bytes != stat->mapped_bytes)
		process->maps_trusted_until_ns = 0;
	process->faulted |= thread->faults != stat->faults || process->mapped_bytes != stat->mapped_bytes;
	process->mapped_bytes = stat->mapped_bytes;
	thread->faults = stat->faults;
	return stat->code_start || !stat->mapped_bytes;
}

struct map_filter {
	struct event_sink sink;
	struct watched_process *process;
	struct id_map present;
};

static void pass_new_map(void *context, const struct event *event)
{
	struct map_filter *filter = context;
	const struct map_event *map = &event->map;
	uint64_t identity[] = {map->start, map->size, map->file_offset, map->device, map->inode};
	uint64_t hash = XXH3_64bits(identity, sizeof(identity));

	id_map_set(&filter->present, hash, true);
	if (id_map_get(&filter->process->maps, hash))
		return;
	filter->process->maps_version++;
	event_emit(filter->sink, event);
}

bool program_update_maps(struct poller *poller, struct watched_process *process, uint64_t time_ns)
{
	struct map_filter filter = {.sink = poller->sink, .process = process};

	if (!process->faulted || time_ns < process->maps_trusted_until_ns)
		return !process->faulted;

	uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	attach_emit_maps(process->pid, time_ns, (struct event_sink){pass_new_map, &filter});
	id_map_free(&process->maps);
	process->maps = filter.present;
	process->faulted = false;
	process->maps_trusted_until_ns =
		time_ns + MAPS_COST_DIVISOR * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns);
	return true;
}
