// Passes each event through the resolver to the timeline, and keeps the recording's description current.
#include "session/session.h"

#include <sys/utsname.h>

#include "base/file.h"
#include "base/number.h"
#include "binary/machine.h"
#include "session/allowance.h"
#include "session/kernel_stack.h"
#include "session/namer.h"
#include "session/resolver.h"
#include "session/sample_sums.h"
#include "timeline/timeline.h"

struct session {
	struct session_options options;
	struct source *source;
	struct catalog *catalog;
	struct profile_info *info;

	struct resolver *resolver;
	struct namer *namer;
	struct timeline *timeline;
	struct timeline_rules rules;
	VECTOR(bool) is_complete; // By stack, so that counting them takes no walk.
	struct profile_sink sink;
	uint64_t last_activity_ns;
	uint64_t lost_ns; // Since the last rotation.
	struct losses earlier;
	struct allowance allowance; // Only for files.
};

static frame_id find_lock(void *context, int32_t pid, uint64_t runtime_address)
{
	return resolver_lock(((struct session *)context)->resolver, pid, runtime_address);
}

static void follow_source(struct session *session)
{
	const struct source_info *source = &session->source->info;
	struct profile_info *info = session->info;

	session->rules = (struct timeline_rules){
		.ledger = {source->period_ns, session->options.wait_threshold_ns, source->longest_sample_ns,
			   source->gap_label ?: LABEL_RUNNING,
			   source->gap_label && strcmp(source->gap_label, LABEL_KERNEL) == 0},
		.has_wall_time = source->has_wall_time,
		.sums = source->sums,
		.sums_end_at_a_cut = session->source->operations->prepare_cut,
	};
	while (info->counters.count < source->counter_count)
		vector_push(
			&info->counters,
			(struct counter){
				catalog_string(session->catalog, source->counters[info->counters.count]), 0});
}

static void describe_source(struct session *session)
{
	const struct source_info *source = &session->source->info;
	struct catalog *catalog = session->catalog;
	struct profile_info *info = session->info;

	follow_source(session);
	for (size_t i = 0; i < source->counter_count; i++)
		info->counters.items[i].name = catalog_string(catalog, source->counters[i]);
	info->backend = catalog_string(catalog, source->backend);
	info->period_ns = source->period_ns;
	info->wait_threshold_ns = session->options.wait_threshold_ns;
	info->has_wall_time = source->has_wall_time;
	info->has_wakers = source->has_wakers;
	if (session->options.live) {
		info->start_unix_ns =
			info->start_ns ? clock_ns(CLOCK_REALTIME) - (monotonic_ns() - info->start_ns) : 0;
		return;
	}
	info->command = catalog_string(catalog, source->command);
	info->host = catalog_string(catalog, source->host);
	info->kernel_release = catalog_string(catalog, source->kernel_release);
	info->start_unix_ns = source->start_unix_ns;
}

static void describe_this_machine(struct catalog *catalog, struct profile_info *info)
{
	AUTO_FREE char *boot_id = file_read_path("/proc/sys/kernel/random/boot_id", 64, NULL, NULL);
	struct utsname names;

	if (boot_id)
		boot_id[strcspn(boot_id, "\n")] = '\0';
	info->boot_id = catalog_string(catalog, boot_id);
	if (uname(&names) == 0) {
		info->host = catalog_string(catalog, names.nodename);
		info->kernel_release = catalog_string(catalog, names.release);
	}
}

static void count_stack(struct session *session, stack_id stack)
{
	const struct catalog *catalog = session->catalog;

	if (catalog->frames.items[catalog->stacks.items[stack].frame].key.kind == FRAME_LABEL)
		return;
	while (session->is_complete.count <= stack) {
		stack_id next = (stack_id)session->is_complete.count,
			 caller = catalog->stacks.items[next].caller;

		vector_push(&session->is_complete, caller ? session->is_complete.items[caller]
							  : catalog_stack_is_complete(catalog, next));
	}
	session->info->stacks++;
	session->info->complete_stacks += session->is_complete.items[stack];
}

// Only what the timeline has joined can be judged complete, so stacks are counted on their way out.
static void pass_span(void *context, const struct span *span)
{
	struct session *session = context;
	uint32_t stacks =
		span->counter == WALL_TIME && span->state == STATE_RUNNING ? span->count : span->count != 0;

	session->lost_ns += span->state == STATE_LOST ? span->weight : 0;
	while (stacks--)
		count_stack(session, span->stack);
	session->sink.span(session->sink.context, span);
}

static void pass_call(void *context, const struct call *call)
{
	struct session *session = context;

	count_stack(session, call->stack);
	session->sink.call(session->sink.context, call);
}

static void pass_thread(void *context, uint32_t index, const struct thread *thread)
{
	struct session *session = context;
	struct profile_info *info = session->info;

	if (!info->start_ns)
		info->start_ns = thread->start_ns;
	info->end_ns = MAX(info->end_ns, thread->end_ns);
	session->last_activity_ns = MAX(session->last_activity_ns, thread->end_ns);
	session->sink.thread(session->sink.context, index, thread);
}

static struct profile_sink counting_sink(struct session *session)
{
	return (struct profile_sink){pass_thread, pass_span, pass_call, session};
}

struct session *session_new(const struct session_options *options, struct source *source,
			    struct catalog *catalog, struct profile_info *info, struct profile_sink sink)
{
	struct session *session = NEW(struct session);
	struct resolver_options resolving = {.stacks = options->stacks,
					     .live = options->live,
					     .symfs = options->read.symfs,
					     .source = &source->info};
	struct namer_options naming = {
		.read = options->read, .live = options->live, .progress = options->progress};

	// The kernel side is cut only after its own frames have told what it is: see intern_stack().
	resolving.stacks.kernel_depth = KERNEL_DEPTH_MAX;
	*session = (struct session){
		.options = *options, .source = source, .catalog = catalog, .info = info, .sink = sink};
	session->resolver = resolver_new(&resolving, catalog);
	session->namer = namer_new(&naming, session->resolver, catalog, info);
	session->timeline = timeline_new(&(struct timeline_options){.rules = &session->rules,
								    .catalog = catalog,
								    .sink = counting_sink(session),
								    .find_lock = find_lock,
								    .context = session});
	if (source->info.kallsyms)
		namer_use_kallsyms(session->namer, TAKE(source->info.kallsyms));
	if (options->live)
		describe_this_machine(catalog, info);
	else
		session->allowance = allowance_start();
	if (options->live && source->info.has_wakers)
		namer_expect_kernel(session->namer);
	describe_source(session);
	return session;
}

void session_free(struct session *session)
{
	if (!session)
		return;
	timeline_free(session->timeline);
	namer_free(session->namer);
	resolver_free(session->resolver);
	vector_free(&session->is_complete);
	free(session);
}

static enum waker_kind refine_waker(struct session *session, enum waker_kind known, stack_id *stack)
{
	if (known != WAKER_UNKNOWN && known != WAKER_INTERRUPT)
		return known;
	enum waker_kind seen = kernel_stack_waker(session->catalog, session->namer, stack);
	if (known == WAKER_UNKNOWN || (seen != WAKER_THREAD && seen != WAKER_UNKNOWN))
		return seen;
	*stack = 0; // It is the interrupted thread's.
	return known;
}

static stack_id intern_stack(struct session *session, struct event *event)
{
	const struct raw_stack *raw = event->stack;
	const struct source_operations *operations = session->source->operations;
	struct resolved_stack resolved = resolver_stack(session->resolver, event);
	stack_id stack = resolved.stack;

	session->info->user_captures += (raw->piece_count || raw->user_count) &&
					!(event->type == EVENT_SAMPLE && event->sample.derived);
	if (resolved.top && operations->learn_stack_top)
		operations->learn_stack_top(session->source, event->tid, resolved.sp, resolved.top);
	// A sample of running time that lands in a tracer's code shows a real cost.
	if (event->type != EVENT_SAMPLE || (session->options.live && !event->sample.running))
		stack = kernel_stack_trim(session->catalog, session->namer, stack);
	if (event->type == EVENT_WAKE)
		event->wake.kind = refine_waker(session, event->wake.kind, &stack);
	if (!session->options.stacks.user_depth && !session->options.stacks.kernel_depth && !raw->cookie)
		return catalog_stack(session->catalog, 0, catalog_label(session->catalog, LABEL_NO_STACK));
	return kernel_stack_limit(session->catalog, stack, session->options.stacks.kernel_depth);
}

// Roughly what an event costs, where a file can make that large.
static uint64_t steps_for(const struct session *session, const struct event *event)
{
	enum { EVENT_STEPS = 16, BYTES_A_STEP = 32, MOVED_MAPPINGS_A_STEP = 16 };
	const struct machine *machine = resolver_machine(session->resolver);
	const struct raw_stack *stack = event->stack;
	uint64_t steps = EVENT_STEPS + (event->text ? strlen(event->text) / BYTES_A_STEP : 0);

	if (stack)
		steps += stack->kernel_count + stack->user_count;
	for (size_t i = 0; stack && i < stack->piece_count; i++)
		steps += stack->pieces[i].size / BYTES_A_STEP;
	if (event->type == EVENT_THREAD && event->pid == event->tid)
		steps += machine_space(machine, event->thread.parent_pid).count;
	if (event->type == EVENT_MAP)
		steps += (event->map.kernel ? machine_kernel_space(machine)
					    : machine_space(machine, event->pid))
				 .count /
			 MOVED_MAPPINGS_A_STEP;
	if (event->type == EVENT_LOSS && event->loss.since_ns)
		steps += timeline_thread_count(session->timeline) * EVENT_STEPS;
	return steps;
}

static bool can_afford(struct session *session, const struct event *event)
{
	struct source_info *source = &session->source->info;

	return session->options.live ||
	       allowance_spend(&session->allowance, steps_for(session, event) + TAKE_AS(source->own_steps, 0),
			       source->input_bytes);
}

static void take_event(void *context, const struct event *original)
{
	struct session *session = context;
	struct profile_info *info = session->info;
	struct event event = *original;

	if (!can_afford(session, &event))
		return;
	follow_source(session);
	resolver_observe(session->resolver, &event);
	if (event.type == EVENT_MAP && event.map.kernel)
		namer_expect_kernel(session->namer);
	if (event.type == EVENT_NOTE)
		profile_note(session->catalog, info, event.text);
	if (event.type == EVENT_LOSS)
		info->lost_records += event.loss.records;
	if (event.type == EVENT_SAMPLE && event.sample.event >= MIN(info->counters.count, WALL_TIME))
		return;
	if (event.type == EVENT_SAMPLE && !event.sample.derived)
		info->counters.items[event.sample.event].samples++;
	if (info->start_ns || event.type == EVENT_SAMPLE)
		info->end_ns = MAX(info->end_ns, event.time_ns);

	stack_id stack = event.stack ? intern_stack(session, &event) : 0;
	timeline_feed(session->timeline, &event, stack);
}

bool session_start(struct session *session, struct error *err)
{
	struct source_host host = {{take_event, session}, resolver_machine(session->resolver)};

	return session->source->operations->start(session->source, host, err);
}

enum pump_result session_pump(struct session *session, int wake_fd, struct error *err)
{
	return session->source->operations->pump(session->source, wake_fd, err);
}

void session_checkpoint(struct session *session)
{
	timeline_checkpoint(session->timeline, session->info->end_ns);
	describe_source(session);
}

static void complete_info(struct session *session, bool more_will_come)
{
	describe_source(session);
	namer_name_all(session->namer, more_will_come);
	resolver_add_notes(session->resolver, session->info);
	session->info->finished = !session->source->info.cut;
}

// Starts the catalog afresh, so that neither memory nor each file grows with all the stacks ever seen.
static void renew_catalog(struct session *session)
{
	struct catalog *catalog = session->catalog;
	AUTO(catalog) struct catalog *old = catalog_new();
	struct catalog empty = TAKE_AS(*old, *catalog);

	*catalog = empty;
	AUTO(transplant) struct transplant transplant = transplant_start(catalog, old);
	transplant_info(&transplant, session->info);
	timeline_transplant(session->timeline, &transplant);
	// Most of the frames that the last part used will come again, and naming is slow.
	vector_for_each (node, &old->stacks)
		transplant_frame(&transplant, node->frame);
	resolver_forget_frames(session->resolver);
	vector_free(&session->is_complete);
}

struct rotation {
	struct session *session;
	struct profile_sink (*between)(void *context);
	void *context;
	uint64_t cut_ns;
};

static struct profile_sink begin_next_part(void *context)
{
	struct rotation *rotation = context;
	struct session *session = rotation->session;
	struct profile_info *info = session->info;

	info->end_ns = rotation->cut_ns; // A thread that reaches it is known to live on.
	complete_info(session, true);
	session->sink = rotation->between(rotation->context);
	renew_catalog(session);
	info->finished = false;
	info->start_ns = info->end_ns;
	session->earlier.records += info->lost_records;
	session->earlier.time_ns += TAKE_AS(session->lost_ns, 0);
	info->stacks = info->complete_stacks = info->user_captures = info->lost_records = 0;
	vector_for_each (counter, &info->counters)
		counter->samples = 0;
	return counting_sink(session);
}

bool session_rotate(struct session *session, struct profile_sink (*between)(void *context), void *context,
		    struct error *err)
{
	const struct source_operations *operations = session->source->operations;

	if (operations->prepare_cut && !operations->prepare_cut(session->source, err))
		return false;
	timeline_rotate(session->timeline, session->info->end_ns, begin_next_part,
			&(struct rotation){session, between, context, session->info->end_ns});
	return true;
}

struct losses session_earlier_losses(const struct session *session)
{
	return session->earlier;
}

bool session_finish(struct session *session, struct error *err)
{
	bool finished = session->source->operations->finish(session->source, err);

	if (!allowance_check(&session->allowance, err))
		return false;
	follow_source(session);
	timeline_finish(session->timeline, session->info->end_ns);
	// Where every thread has exited, the time that dwell took to notice is no part of the recording.
	if (session->options.live && session->rules.has_wall_time)
		session->info->end_ns = MAX(session->info->start_ns, session->last_activity_ns);
	complete_info(session, false);
	return finished;
}

void session_name_stack(struct session *session, stack_id stack)
{
	namer_name_stack(session->namer, stack);
}

bool session_run(const struct session_options *options, struct source *source, struct catalog *catalog,
		 struct profile_info *info, struct profile_sink sink, struct error *err)
{
	AUTO(session) struct session *session = session_new(options, source, catalog, info, sink);
	enum pump_result result = session_start(session, err) ? PUMP_MORE : PUMP_FAILED;

	while (result == PUMP_MORE) {
		result = session_pump(session, -1, err);
		if (!allowance_check(&session->allowance, err))
			return false;
		if (catalog->stacks.count > FILE_CALL_PATHS_MAX)
			return fail(err,
				    "it has more than %d distinct call paths, which is dwell's limit; record "
				    "for a shorter time",
				    FILE_CALL_PATHS_MAX);
	}
	return result == PUMP_DONE && session_finish(session, err);
}

struct profile *session_read(const struct session_options *options, struct source *source, struct error *err)
{
	AUTO(profile) struct profile *profile = profile_new();
	AUTO(sample_sums) struct sample_sums sums = {.profile = profile};
	struct profile_sink sink = options->sums_suffice ? sample_sums_sink(&sums) : profile_sink(profile);

	if (!session_run(options, source, profile->catalog, &profile->info, sink, err))
		return NULL;
	profile_finish(profile);
	return TAKE(profile);
}
