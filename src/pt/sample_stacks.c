// Gives samples their stacks from Intel PT.
#include "pt/sample_stacks.h"

bool pt_stacks_available(struct error *err)
{
	return HAVE_PT ||
	       fail(err, "this dwell was built without Intel PT; install libipt-dev and build it with "
			 "-Dpt=enabled");
}

#if HAVE_PT

#include "base/number.h"
#include "model/options.h"
#include "pt/gap_notes.h"
#include "pt/seek.h"
#include "pt/trace_streams.h"

struct pt_stacks {
	const struct pt_stacks_options *options;
	struct trace_streams streams;
	struct trace_notes notes;
	struct chain_buffers chains;
};

struct pt_stacks *pt_stacks_new(const struct pt_stacks_options *options)
{
	struct pt_stacks *stacks = NEW(struct pt_stacks);

	stacks->options = options;
	stacks->notes = (struct trace_notes){
		.sink = options->sink, .lists_errors = options->lists_errors, .is_live = options->is_live};
	stacks->streams = (struct trace_streams){
		.options = options,
		.code = code_cache_new(options->machine, options->kcore, options->find_function),
		.gaps = {trace_notes_add_gap, &stacks->notes}};
	return stacks;
}

void pt_stacks_free(struct pt_stacks *stacks)
{
	if (!stacks)
		return;
	trace_streams_free(&stacks->streams);
	code_cache_free(stacks->streams.code);
	vector_free(&stacks->chains.user);
	vector_free(&stacks->chains.kernel);
	free(stacks);
}

// 0 where the sample does not tell.
static uint64_t sampled_address(const struct raw_stack *raw)
{
	if (raw->kernel_count)
		return raw->kernel ? raw->kernel[0] : 0;
	if (raw->user_count)
		return raw->user[0];
	return register_is_known(&raw->registers, REGISTER_IP) ? raw->registers.value[REGISTER_IP] : 0;
}

static bool follow_window(struct trace_stream *stream, const struct raw_stack *raw,
			  struct sample_position position)
{
	struct flow *flow = &stream->flow;
	bool may_skip_iterations =
		aux_window_feed(&stream->window, &flow->steps, raw->trace, raw->trace_size);

	if (may_skip_iterations)
		call_stack_forget_if_recursive(flow->stack);

	bool is_found = seek_window_end(flow, position);

	if (may_skip_iterations)
		call_stack_forget_if_recursive(flow->stack);
	return is_found;
}

// The stack of the sample's thread at the sample, or NULL.
static const struct call_stack *follow_to_sample(struct pt_stacks *stacks, const struct event *event,
						 uint64_t address)
{
	const struct pt_stacks_options *options = stacks->options;
	const struct raw_stack *raw = event->stack;
	bool is_full = options->full_trace.refill;
	struct trace_stream *stream = address && (is_full || raw->trace_size)
					      ? trace_streams_of_sample(&stacks->streams, event)
					      : NULL;
	struct sample_position position = {.address = address,
					   .time_ns = options->timing.tsc.multiplier ? event->time_ns : 0,
					   .is_traced =
						   options->traces_kernel || !is_kernel_address(address)};

	if (!stream)
		return NULL;
	if (!(is_full ? seek_sample(&stream->flow, position) : follow_window(stream, raw, position)))
		return NULL;
	return trace_stream_is_on_thread(&stacks->streams, stream, event->tid) ? stream->flow.stack : NULL;
}

static bool has_user_chain(const struct raw_stack *raw)
{
	return raw->cookie || raw->kernel_only || (raw->user_count && raw->chain_end != WALK_NO_USER_STACK);
}

static void use_chains(const struct pt_stacks *stacks, struct raw_stack *raw)
{
	const struct chain_buffers *chains = &stacks->chains;
	size_t depth = stacks->options->depth ? stacks->options->depth : SIZE_MAX;

	if (raw->kernel_count == 1 && chains->kernel.count) {
		raw->kernel = chains->kernel.items;
		raw->kernel_count = MIN(chains->kernel.count, depth);
	}
	if (!chains->user.count)
		return;
	raw->user = chains->user.items;
	raw->user_count = MIN(chains->user.count, saturating_sub(depth, raw->kernel_count));
	if (raw->user_count < chains->user.count || raw->user_count > USER_DEPTH_MAX)
		raw->chain_end = WALK_DEPTH_LIMIT;
}

static void deliver_sample(struct pt_stacks *stacks, const struct event *event)
{
	struct raw_stack raw = *event->stack;
	struct event sample = *event;
	uint64_t address = sampled_address(&raw);
	const struct call_stack *calls = follow_to_sample(stacks, event, address);
	bool is_whole = false;

	sample.stack = &raw;
	if (!has_user_chain(&raw) && (calls || !raw.piece_count)) {
		raw.origin = CHAIN_PT;
		raw.chain_end = WALK_TRACE_GAP;
		if (calls) {
			is_whole = call_stack_read(calls, stacks->streams.code, address, &stacks->chains);
			use_chains(stacks, &raw);
		}
		stacks->notes.samples += !raw.piece_count;
		stacks->notes.cut_samples += !raw.piece_count && !is_whole;
	}
	event_emit(stacks->options->sink, &sample);
}

void pt_stacks_deliver(struct pt_stacks *stacks, const struct event *event)
{
	bool is_full = stacks->options->full_trace.refill;

	stacks->notes.time_ns = MAX(stacks->notes.time_ns, event->time_ns);
	trace_streams_observe(&stacks->streams, event);
	if (event->stack && (event->type == EVENT_SAMPLE || (event->type == EVENT_WAIT_STACK && is_full)))
		deliver_sample(stacks, event);
	else
		event_emit(stacks->options->sink, event);
}

void pt_stacks_switch(struct pt_stacks *stacks, const struct event *event)
{
	trace_streams_observe(&stacks->streams, event);
}

void pt_stacks_finish(struct pt_stacks *stacks)
{
	trace_notes_finish(&stacks->notes, code_missing(stacks->streams.code));
}

#else

// These let the sources link, which never get as far as calling them.
struct pt_stacks *pt_stacks_new(const struct pt_stacks_options *options __attribute__((unused)))
{
	return NULL;
}

void pt_stacks_free(struct pt_stacks *stacks __attribute__((unused)))
{
}

void pt_stacks_deliver(struct pt_stacks *stacks __attribute__((unused)),
		       const struct event *event __attribute__((unused)))
{
}

void pt_stacks_switch(struct pt_stacks *stacks __attribute__((unused)),
		      const struct event *event __attribute__((unused)))
{
}

void pt_stacks_finish(struct pt_stacks *stacks __attribute__((unused)))
{
}

#endif
