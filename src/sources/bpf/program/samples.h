// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Samples of running time and of further events. Each program's attach cookie is its counter's index.
#pragma once

#include "sources/bpf/program/capture.h"

enum { RUNNING_THINNING_MOST = 4 };

// The context of a perf_event program.
struct overflow {
	uint64_t registers[SAMPLED_REGISTER_WORDS];
	uint64_t period;
};

// A tracepoint's program runs on every hit, so it counts out its period itself.
struct {
	uint64_t period, hits;
} tracepoints[RECORD_COUNTERS] SEC(".data");

// A skipped sample's time goes to the next one.
INLINE bool skips(struct thread *thread, uint64_t now_ns)
{
	uint32_t shift = thinning(now_ns);

	if (++thread->skipped < thread->stride << MIN(shift, RUNNING_THINNING_MOST))
		return true;
	thread->skipped = 0;
	return false;
}

INLINE void sample(void *context, struct thread *thread, uint64_t counter, uint64_t period)
{
	uint64_t now_ns = bpf_ktime_get_ns();
	uint64_t running_ns = thread->state_ns[RUNNING] + now_ns - MIN(thread->since_ns, now_ns);

	if (counter == 0 && skips(thread, now_ns))
		return;
	struct stack_record *record = capture(context, settings.kernel_stacks, RECORD_SAMPLE, sizeof(*record),
					      thread, now_ns, capture_user_side(now_ns, true));
	if (record) {
		record->sample.counter = counter;
		record->sample.period = period;
		record->sample.running_ns = running_ns - thread->dropped_ns[RUNNING];
		submit(record);
	}
	if (counter != 0)
		return;
	thread->state = RUNNING; // It may have been adopted on its way to a sleep that it did not take.
	if (!record)
		thread->dropped_ns[RUNNING] += running_ns - thread->sampled_ns;
	thread->sampled_ns = running_ns;
}

SEC("perf_event")
int on_overflow(struct overflow *context)
{
	struct thread *thread = followed(bpf_get_current_task_btf());

	if (thread && !controls.stopped)
		sample(context, thread, bpf_get_attach_cookie(context), context->period);
	return 0;
}

// Returns 1, as 0 would hide the hit from everyone else's perf events on that tracepoint.
SEC("tracepoint")
int on_tracepoint(void *context)
{
	struct thread *thread = followed(bpf_get_current_task_btf());
	uint64_t counter = bpf_get_attach_cookie(context);

	if (!thread || controls.stopped || counter >= RECORD_COUNTERS)
		return 1;
	uint64_t period = tracepoints[counter].period;
	if (__sync_add_and_fetch(&tracepoints[counter].hits, 1) % period == 0)
		sample(context, thread, counter, period);
	return 1;
}
