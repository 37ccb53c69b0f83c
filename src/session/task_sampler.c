// Each round gives every suspended task the time since the last one.
#include "session/task_sampler.h"

#include "base/number.h"
#include "session/task_reader.h"

#define SHORTEST_PAUSE_NS (50 * NS_PER_MS)

enum {
	CPU_PERCENT = 3,
	// A task takes 10 to 50 us to read, and the kernel's buffers are not drained meanwhile.
	TASKS_A_ROUND = 200,
};

struct round {
	struct task_sampler *sampler;
	struct id_map counts; // Of one process's tasks, by TID and stack.
};

void task_sampler_free(struct task_sampler *sampler)
{
	id_map_free(&sampler->processes);
	vector_free(&sampler->held);
	remote_walker_free(sampler->walker);
}

// A forked process reports no mappings, so an interpreter's is known by its stacks.
static bool shows_tasks(const struct task_sampler *sampler, struct loaded_interpreter loaded,
			const struct event *event)
{
	if (event->type != EVENT_MAP)
		return loaded.interpreter && loaded.interpreter->has_tasks && event->stack &&
		       event->stack->interpreted;
	const struct mapping *mapping = address_space_find(
		machine_space(resolver_machine(sampler->resolver), event->pid), event->map.start);

	return runtimes_tasks_in(mapping, interpreter_in_mapping(mapping).interpreter);
}

void task_sampler_observe(struct task_sampler *sampler, struct loaded_interpreter loaded,
			  const struct event *event)
{
	// A thread that has ended takes no samples.
	if ((event->type == EVENT_EXIT || event->type == EVENT_EXEC) &&
	    id_map_get(&sampler->processes, (uint32_t)event->pid))
		task_sampler_flush(sampler);
	if ((event->type == EVENT_EXIT && event->tid == event->pid) || event->type == EVENT_EXEC)
		id_map_remove(&sampler->processes, (uint32_t)event->pid);
	else if (shows_tasks(sampler, loaded, event) &&
		 !id_map_get(&sampler->processes, (uint32_t)event->pid))
		id_map_set(&sampler->processes, (uint32_t)event->pid, event->time_ns ?: 1);
}

static void count_task(void *context, const struct event *event, const struct suspended_task *task)
{
	struct round *round = context;
	uint64_t tid = interpreter_threads_find(round->sampler->threads, event->pid, task->thread_state)
			       ?: event->pid;
	uint64_t key = tid << 32 | resolver_stack(round->sampler->resolver, event).stack;

	id_map_set(&round->counts, key, id_map_get(&round->counts, key) + 1);
}

// The recording gains the event only once it has a sample of it.
static uint32_t find_counter(struct task_sampler *sampler)
{
	string_id name = catalog_string(sampler->catalog, TASKS_EVENT_NAME);
	struct profile_info *info = sampler->info;

	if (info->counters.items[info->counters.count - 1].name != name)
		vector_push(&info->counters, (struct counter){.name = name});
	return (uint32_t)info->counters.count - 1;
}

void task_sampler_flush(struct task_sampler *sampler)
{
	vector_for_each (held, &sampler->held) {
		struct event event = {.type = EVENT_SAMPLE,
				      .pid = held->pid,
				      .tid = held->tid,
				      .cpu = -1,
				      .time_ns = MIN(sampler->read_ns, sampler->info->end_ns)};

		event.sample = (struct sample_event){
			.event = find_counter(sampler), .period = held->weight_ns, .counted = true};
		sampler->info->counters.items[event.sample.event].samples++;
		timeline_feed(sampler->timeline, &event, held->stack);
	}
	sampler->held.count = 0;
}

static void hold_counts(const struct round *round, int32_t pid, uint64_t weight_ns)
{
	id_map_for_each (entry, &round->counts)
		vector_push(&round->sampler->held,
			    (struct task_sample){pid, (int32_t)(entry->key >> 32), (stack_id)entry->key,
						 entry->value * weight_ns});
}

// Tasks that were made together lie together in a list, and a recording may have fewer rounds than the
// stride. Steps of the golden ratio spread any number of rounds evenly over it.
static uint64_t phase_of_round(uint64_t round, uint64_t stride)
{
	return (round * UINT64_C(0x9e3779b97f4a7c15) >> 32) * stride >> 32;
}

static void read_round(struct task_sampler *sampler)
{
	uint64_t now_ns = sampler->info->end_ns, stride = 1 + sampler->task_count / TASKS_A_ROUND;
	uint64_t began_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	// While no tasks are known, a round only counts them.
	uint64_t most = sampler->task_count ? 2 * stride * TASKS_A_ROUND : 0;

	sampler->task_count = 0;
	sampler->rounds++;
	sampler->read_ns = monotonic_ns();
	id_map_for_each (process, &sampler->processes) {
		struct round round = {.sampler = sampler};
		struct task_request request = {
			.pid = (int32_t)process->key,
			.space = machine_space(resolver_machine(sampler->resolver), (int32_t)process->key),
			.stride = stride,
			.phase = phase_of_round(sampler->rounds, stride),
			.most = most,
			.take = count_task,
			.context = &round,
			.catalog = sampler->catalog,
			.info = sampler->info};
		uint64_t count = task_reader_read(&sampler->walker, &request);

		// After a sudden growth, the next round has the right stride, and stands for this one too.
		if (count <= request.most) {
			uint64_t since_ns = TAKE_AS(process->value, now_ns);

			hold_counts(&round, request.pid,
				    saturating_sub(now_ns, MAX(since_ns, sampler->info->start_ns)) * stride);
		}
		sampler->task_count += count;
		id_map_free(&round.counts);
	}
	if (stride > 1)
		profile_note(sampler->catalog, sampler->info,
			     "There were too many suspended tasks to read them all each time, so the event "
			     "`tasks` has a fair sample of them, with larger weights.");

	uint64_t pause_ns = MAX((clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_cpu_ns) * 100 / CPU_PERCENT,
				SHORTEST_PAUSE_NS);

	// The jitter keeps rounds from falling into step with the program.
	sampler->due_ns = now_ns + pause_ns + now_ns % 61 * pause_ns / 128;
}

void task_sampler_run(struct task_sampler *sampler, bool is_last)
{
	uint64_t now_ns = sampler->info->end_ns;
	bool is_due = sampler->processes.count && now_ns && (now_ns >= sampler->due_ns || is_last);

	if (now_ns >= sampler->read_ns || is_due)
		task_sampler_flush(sampler);
	if (is_due)
		read_round(sampler);
	if (is_last)
		task_sampler_flush(sampler);
}
