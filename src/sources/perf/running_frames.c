// Reads the frames of the threads that are on a CPU, once a round.
#include "sources/perf/running_frames.h"

#include "base/number.h"

void running_frames_free(struct running_frames *frames)
{
	id_map_free(&frames->tid_by_cpu);
}

void running_frames_follow(struct running_frames *frames, struct tracked_thread *thread,
			   enum thread_state state)
{
	thread->is_preempted = state == STATE_RUNNABLE;
	if (frames->is_needed && state == STATE_RUNNING)
		id_map_set(&frames->tid_by_cpu, thread->cpu, thread->tid);
}

const struct interpreted_stack *running_frames_of(struct running_frames *frames,
						  const struct tracked_thread *thread)
{
	if (!frames->is_needed)
		frames->is_needed =
			interpreter_reader_find(frames->reader, thread->pid, thread->tid).interpreter;
	return thread->running_frames.time_ns > thread->exec_ns ? thread->running_frames.raw.interpreted
								: NULL;
}

void running_frames_read(struct running_frames *frames, const struct thread_table *threads)
{
	id_map_for_each (entry, &frames->tid_by_cpu) {
		struct tracked_thread *thread = thread_table_find_live(threads, (int32_t)entry->value);

		// The reader may itself have taken the thread's CPU.
		if (!thread || (thread->state != STATE_RUNNING && !thread->is_preempted) ||
		    thread->cpu != (int32_t)entry->key)
			continue;
		struct raw_stack stack = {.interpreted =
						  interpreter_reader_read(frames->reader, thread->pid,
									  thread->tid, THREAD_IS_RUNNING)};

		saved_stack_set(&thread->running_frames, monotonic_ns(), &stack);
	}
}
