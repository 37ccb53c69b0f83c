// Notices what the kernel would report to a perf event: renames, execs and new mappings.
#include <xxhash.h>

#include "base/number.h"
#include "sources/attach.h"
#include "sources/poll/poller.h"

enum {
	// A process that faults all the time would have its mappings read at each poll. They get 2% of a CPU.
	MAPS_COST_DIVISOR = 50,
};

static void announce_exec(struct poller *poller, struct watched_process *process, const char *name,
			  uint64_t time_ns)
{
	event_emit(poller->sink, &(struct event){.type = EVENT_EXEC,
						 .pid = process->pid,
						 .tid = process->pid,
						 .cpu = -1,
						 .time_ns = time_ns,
						 .text = name});
	id_map_free(&process->maps);
	process->mapped_bytes = 0;
	procfs_sampler_forget(poller->sampler, process->pid);
}

// For a leader whose addresses cannot be seen: in the middle of an exec, as a zombie, or without the right.
static bool has_called_exec_unseen(const struct watched_thread *leader, const struct procfs_stat *stat)
{
	const struct watched_process *process = leader->process;
	bool is_renamed = strcmp(leader->name, stat->name) != 0;

	if (stat->awaits_exec)
		return false;
	// An exec clears the flag a moment before it sets the name.
	return process->awaits_exec ? is_renamed || procfs_has_exited(stat)
				    : is_renamed && !process->code_start;
}

// An exec moves the code or the stack.
static void follow_exec(struct poller *poller, struct watched_thread *thread, const struct procfs_stat *stat,
			uint64_t time_ns)
{
	struct watched_process *process = thread->process;
	bool is_leader = thread->account.tid == process->pid;

	if (stat->code_start > PROCFS_HIDDEN_ADDRESS) {
		if (process->code_start &&
		    (process->code_start != stat->code_start || process->stack_start != stat->stack_start))
			announce_exec(poller, process, stat->name, time_ns);
		process->code_start = stat->code_start;
		process->stack_start = stat->stack_start;
		if (is_leader)
			process->awaits_exec = stat->awaits_exec;
	} else if (is_leader && has_called_exec_unseen(thread, stat)) {
		announce_exec(poller, process, stat->name, time_ns);
		process->code_start = 0;
		process->awaits_exec = false;
	}
}

bool follow_exec_and_name(struct poller *poller, struct watched_thread *thread,
			  const struct procfs_stat *stat, uint64_t time_ns)
{
	struct watched_process *process = thread->process;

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

bool follow_maps(struct poller *poller, struct watched_process *process, uint64_t time_ns)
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
