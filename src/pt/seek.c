// Chooses how far to follow a trace.
#include "pt/seek.h"

#if HAVE_PT

// The stop point, unless the trace has ended or passed `time_ns`.
static const struct trace_step *stop_point_until(struct flow *flow, uint64_t time_ns)
{
	const struct trace_step *step = flow_stop_point(flow);

	if (!step || flow->now_ns > time_ns || (step->kind == STEP_TIME && step->value > time_ns))
		return NULL;
	return step;
}

void seek_time(struct flow *flow, uint64_t time_ns)
{
	for (const struct trace_step *step; (step = stop_point_until(flow, time_ns)); flow_take(flow))
		if (step->kind == STEP_ENABLE && flow->now_ns == time_ns)
			return;
}

// What follows the stop point, up to the next time.
struct lookahead {
	uint64_t end_ns; // UINT64_MAX where the trace gives none.
	bool pauses;
};

static struct lookahead look_ahead(struct flow *flow)
{
	struct lookahead lookahead = {.end_ns = UINT64_MAX};
	const struct trace_step *step;

	for (size_t ahead = 1; (step = step_queue_peek(&flow->steps, ahead)); ahead++) {
		if (step->kind == STEP_TIME) {
			lookahead.end_ns = step->value;
			break;
		}
		lookahead.pauses |= step->kind == STEP_DISABLE || step->kind == STEP_GAP;
	}
	return lookahead;
}

void seek_surely_before(struct flow *flow, uint64_t time_ns)
{
	for (const struct trace_step *step; (step = stop_point_until(flow, time_ns)); flow_take(flow))
		if ((step->kind == STEP_ENABLE || step->kind == STEP_INTERRUPT) &&
		    look_ahead(flow).end_ns > time_ns)
			return;
}

bool seek_is_at(struct flow *flow, uint64_t time_ns)
{
	const struct trace_step *step = flow_stop_point(flow);

	return step && step->kind == STEP_TIME && step->value > time_ns;
}

static bool is_interrupt_at(const struct trace_step *step, uint64_t address)
{
	return step->kind == STEP_INTERRUPT && step->value == address;
}

// The stop point is an interrupt at the sample's address. Returns whether it is the one that took the sample.
// A sample is stamped inside its interrupt's handler, so its time must come before the first timestamp after
// the thread resumes. If that is true of a second interrupt at the same address too, the sample goes to the
// one whose timestamp is nearer, or failing that to the first that has no sample yet.
static bool took_sample(struct flow *flow, struct sample_position sample)
{
	uint64_t inside_ns = 0;
	bool has_resumed = false, has_second = false;
	const struct trace_step *step;

	for (size_t ahead = 1; (step = step_queue_peek(&flow->steps, ahead)) && step->kind != STEP_GAP;
	     ahead++) {
		if (step->kind != STEP_TIME) {
			has_second |= is_interrupt_at(step, sample.address);
			has_resumed |= (step->kind == STEP_ENABLE && !is_kernel_address(step->value)) ||
				       (step->kind != STEP_BRANCHES && step->value == sample.address);
		} else if (step->value >= sample.time_ns) {
			bool is_second_nearer =
				inside_ns && step->value - sample.time_ns < sample.time_ns - inside_ns;

			return !has_second || !(flow->stop_has_sample || is_second_nearer);
		} else if (has_resumed) {
			return false;
		} else {
			inside_ns = step->value;
		}
	}
	return !flow->stop_has_sample;
}

static bool seek_interrupt(struct flow *flow, struct sample_position sample)
{
	for (const struct trace_step *step; (step = stop_point_until(flow, sample.time_ns));
	     flow_take(flow)) {
		if (is_interrupt_at(step, sample.address) && took_sample(flow, sample)) {
			flow->stop_has_sample = true;
			return flow_arrive(flow, sample.address);
		}
	}
	return false;
}

// Without times, samples and interrupts pair up in order, for as long as none of either is missing.
static bool seek_next_interrupt(struct flow *flow, uint64_t address)
{
	for (const struct trace_step *step; !flow->has_gaps && (step = flow_stop_point(flow));
	     flow_take(flow)) {
		if (is_interrupt_at(step, address) && !flow->stop_has_sample) {
			flow->stop_has_sample = true;
			return !flow->has_gaps && flow_arrive(flow, address);
		}
	}
	return false;
}

// Finds the pause that holds `time_ns`, if only one can.
static bool seek_pause(struct flow *flow, uint64_t time_ns)
{
	for (const struct trace_step *step; (step = stop_point_until(flow, time_ns)); flow_take(flow)) {
		if (step->kind != STEP_ENABLE && step->kind != STEP_GAP)
			continue;

		bool is_gap = step->kind == STEP_GAP;
		struct lookahead lookahead = look_ahead(flow);

		if (lookahead.end_ns >= time_ns)
			return !is_gap && lookahead.end_ns != UINT64_MAX && !lookahead.pauses &&
			       flow->state == FLOW_PAUSED;
	}
	// The end of the trace says nothing of how long a pause lasted.
	return flow->state == FLOW_PAUSED && flow_stop_point(flow);
}

bool seek_sample(struct flow *flow, struct sample_position sample)
{
	if (!sample.time_ns)
		return sample.is_traced && seek_next_interrupt(flow, sample.address);
	return sample.is_traced ? seek_interrupt(flow, sample) : seek_pause(flow, sample.time_ns);
}

// How many queued steps follow the sample's interrupt. Only its handler, in the kernel, may come after it.
static bool find_last_interrupt(struct flow *flow, uint64_t address, size_t *after)
{
	size_t length = step_queue_length(&flow->steps);

	for (*after = 0; *after < length; ++*after) {
		const struct trace_step *step = step_queue_peek(&flow->steps, length - 1 - *after);

		if (is_interrupt_at(step, address))
			return true;
		if (step->kind == STEP_INTERRUPT && !is_kernel_address(step->value))
			break;
	}
	return false;
}

bool seek_window_end(struct flow *flow, struct sample_position sample)
{
	size_t after = 0;
	bool is_found = sample.is_traced && find_last_interrupt(flow, sample.address, &after);

	for (; flow_stop_point(flow); flow_take(flow))
		if (is_found && step_queue_length(&flow->steps) == after + 1)
			return flow_arrive(flow, sample.address);
	if (!sample.is_traced)
		return flow->state == FLOW_PAUSED;
	// The window may have been cut just before the interrupt.
	return !is_kernel_address(flow->address) && flow_arrive(flow, sample.address);
}

#endif
