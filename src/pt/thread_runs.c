// Which thread a trace belongs to at each moment.
#include "pt/thread_runs.h"

#if HAVE_PT

static void drop_oldest(struct run_queue *queue, size_t count)
{
	if (!count)
		return;
	queue->runs.count -= count;
	memmove(queue->runs.items, queue->runs.items + count, queue->runs.count * sizeof(struct thread_run));
}

void run_queue_begin(struct run_queue *queue, int32_t tid, uint64_t time_ns)
{
	struct traced_thread *thread = id_map_find(queue->threads, tid);

	// The dropped runs' trace would pass for that of the oldest run left, so that run loses its thread.
	if (queue->runs.count == PENDING_RUNS_MAX) {
		drop_oldest(queue, PENDING_RUNS_MAX / 2);
		queue->runs.items[0].tid = -1;
	}
	vector_push(&queue->runs,
		    (struct thread_run){thread->calls.pid, tid, ++thread->runs_begun, time_ns, UINT64_MAX});
}

struct thread_run *run_queue_open_run(const struct run_queue *queue)
{
	struct thread_run *last = queue->runs.count ? &queue->runs.items[queue->runs.count - 1] : NULL;

	return last && last->out_ns == UINT64_MAX ? last : NULL;
}

void run_queue_pass(struct run_queue *queue, uint64_t time_ns, bool followed)
{
	size_t passed = 0;

	for (; passed < queue->runs.count && queue->runs.items[passed].out_ns <= time_ns; passed++) {
		const struct thread_run *run = &queue->runs.items[passed];
		struct traced_thread *thread = id_map_find(queue->threads, run->tid);

		if (followed && thread && thread->runs_followed + 1 == run->number)
			thread->runs_followed++;
	}
	drop_oldest(queue, passed);
}

struct call_stack *run_queue_stack(const struct run_queue *queue, uint64_t time_ns)
{
	const struct thread_run *run = queue->runs.items;
	struct traced_thread *thread = queue->runs.count ? id_map_find(queue->threads, run->tid) : NULL;

	if (!thread || run->in_ns > time_ns || run->number <= thread->runs_followed)
		return NULL;
	if (run->number > thread->runs_followed + 1) {
		call_stack_forget(&thread->calls);
		thread->runs_followed = run->number - 1;
	}
	return &thread->calls;
}

#endif
