// Passes each event through the resolver to the timeline, and keeps the recording's description current.
#include "session/session.h"

#include <sys/utsname.h>

#include "base/file.h"
#include "base/number.h"
#include "binary/machine.h"
#include "session/input_limits.h"
#include "session/jit_threads.h"
#include "session/kernel_stack.h"
#include "session/sample_sums.h"
#include "session/stack_resolver.h"
#include "session/symbolizer.h"
#include "session/task_sampler.h"
#include "timeline/timeline.h"

struct session {
	struct session_options options;
	struct source *source;
	struct catalog *catalog;
	struct profile_info *info;

	struct resolver *resolver;
	struct symbolizer *symbolizer;
	struct timeline *timeline;
	struct timeline_rules rules;
	struct interpreter_threads interpreter_threads;
	struct jit_threads jit_threads;
	struct task_sampler tasks;
	VECTOR(bool) is_complete; // By stack, so that counting them takes no walk.
	struct profile_sink sink;
	uint64_t last_activity_ns;
	uint64_t lost_ns;            // In this segment.
	struct profile_info lasting; // Only the notes that hold for the rest of the run.
	struct losses earlier;
	struct input_limits limits; // Only for files.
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
		.attributor = {source->period_ns, session->options.wait_threshold_ns,
			       source->longest_sample_ns, source->gap_label ?: LABEL_RUNNING,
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
	info->abilities = source->abilities;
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
	info->architecture = source->architecture;
	info->start_unix_ns = source->start_unix_ns;
}

static void describe_this_machine(struct catalog *catalog, struct profile_info *info)
{
	AUTO_FREE char *boot_id = file_read_path("/proc/sys/kernel/random/boot_id", 64, NULL, NULL);
	struct utsname names;

	if (boot_id)
		boot_id[strcspn(boot_id, "\n")] = '\0';
	info->boot_id = catalog_string(catalog, boot_id);
	info->architecture = ARCHITECTURE_NATIVE;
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
static void pass_interval(void *context, const struct interval *interval)
{
	struct session *session = context;
	uint32_t stacks = interval->counter == WALL_TIME && interval->state == STATE_RUNNING
				  ? interval->count
				  : interval->count != 0;

	session->lost_ns += interval->state == STATE_LOST ? interval->weight : 0;
	while (stacks--)
		count_stack(session, interval->stack);
	session->sink.interval(session->sink.context, interval);
}

static void pass_syscall(void *context, const struct slow_syscall *call)
{
	struct session *session = context;

	count_stack(session, call->stack);
	session->sink.call(session->sink.context, call);
}

static void pass_request(void *context, const struct request *request)
{
	struct session *session = context;

	session->sink.request(session->sink.context, request);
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
	return (struct profile_sink){pass_thread, pass_interval, pass_syscall, pass_request, session};
}

struct session *session_new(const struct session_options *options, struct source *source,
			    struct catalog *catalog, struct profile_info *info, struct profile_sink sink)
{
	struct session *session = NEW(struct session);
	struct resolver_options resolving = {.stacks = options->stacks,
					     .live = options->live,
					     .symfs = options->read.symfs,
					     .source = &source->info};
	struct symbolizer_options naming = {
		.read = options->read, .live = options->live, .progress = options->progress};

	// The kernel side is cut only after its own frames have told what it is: see intern_stack().
	resolving.stacks.kernel_depth = KERNEL_DEPTH_MAX;
	*session = (struct session){
		.options = *options, .source = source, .catalog = catalog, .info = info, .sink = sink};
	vector_append(&session->lasting.notes, info->notes.items, info->notes.count);
	session->resolver = resolver_new(&resolving, catalog);
	session->symbolizer = symbolizer_new(&naming, session->resolver, catalog, info);
	session->timeline = timeline_new(&(struct timeline_options){.rules = &session->rules,
								    .catalog = catalog,
								    .sink = counting_sink(session),
								    .find_lock = find_lock,
								    .context = session});
	session->tasks = (struct task_sampler){.resolver = session->resolver,
					       .threads = &session->interpreter_threads,
					       .timeline = session->timeline,
					       .catalog = catalog,
					       .info = info};
	if (source->info.kallsyms)
		symbolizer_use_kallsyms(session->symbolizer, TAKE(source->info.kallsyms));
	if (options->live)
		describe_this_machine(catalog, info);
	else
		session->limits = input_limits_start();
	if (options->live && source->info.has_wakers)
		symbolizer_expect_kernel(session->symbolizer);
	describe_source(session);
	return session;
}

void session_free(struct session *session)
{
	if (!session)
		return;
	task_sampler_free(&session->tasks);
	interpreter_threads_free(&session->interpreter_threads);
	jit_threads_free(&session->jit_threads);
	timeline_free(session->timeline);
	symbolizer_free(session->symbolizer);
	resolver_free(session->resolver);
	vector_free(&session->is_complete);
	profile_info_free(&session->lasting);
	free(session);
}

static enum waker_kind refine_waker(struct session *session, enum waker_kind known, stack_id *stack)
{
	if (known != WAKER_UNKNOWN && known != WAKER_INTERRUPT)
		return known;
	enum waker_kind seen = kernel_stack_waker(session->catalog, session->symbolizer, stack);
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
		stack = kernel_stack_trim(session->catalog, session->symbolizer, stack);
	if (event->type == EVENT_WAKE)
		event->wake.kind = refine_waker(session, event->wake.kind, &stack);
	if (!session->options.stacks.user_depth && !session->options.stacks.kernel_depth && !raw->cookie)
		return catalog_stack(session->catalog, 0, catalog_label(session->catalog, LABEL_NO_STACK));
	return kernel_stack_limit(session->catalog, stack, session->options.stacks.kernel_depth);
}

// Roughly what an event costs, where a file can make that large.
static uint64_t work_for(const struct session *session, const struct event *event)
{
	enum { EVENT_WORK = 16, BYTES_A_UNIT = 32, MOVED_MAPPINGS_A_UNIT = 16 };
	const struct machine *machine = resolver_machine(session->resolver);
	const struct raw_stack *stack = event->stack;
	uint64_t work = EVENT_WORK + (event->text ? strlen(event->text) / BYTES_A_UNIT : 0);

	if (stack)
		work += stack->kernel_count + stack->user_count;
	for (size_t i = 0; stack && i < stack->piece_count; i++)
		work += stack->pieces[i].size / BYTES_A_UNIT;
	if (event->type == EVENT_THREAD && event->pid == event->tid)
		work += machine_space(machine, event->thread.parent_pid).count;
	if (event->type == EVENT_MAP)
		work += (event->map.kernel ? machine_kernel_space(machine)
					   : machine_space(machine, event->pid))
				.count /
			MOVED_MAPPINGS_A_UNIT;
	if (event->type == EVENT_LOSS && event->loss.since_ns)
		work += timeline_thread_count(session->timeline) * EVENT_WORK;
	return work;
}

static bool can_afford(struct session *session, const struct event *event)
{
	struct source_info *source = &session->source->info;

	return session->options.live ||
	       input_limits_spend(&session->limits, work_for(session, event) + TAKE_AS(source->own_work, 0),
				  source->input_bytes);
}

static void feed_timeline(void *timeline, const struct event *event)
{
	timeline_feed(timeline, event, 0);
}

static void follow_interpreter(struct session *session, struct event *event, stack_id *stack)
{
	struct loaded_interpreter loaded = event->stack ? resolver_interpreter(session->resolver, event->pid)
							: (struct loaded_interpreter){0};

	// The timer's own stack says nothing of the thread that has taken its place.
	if (event->type == EVENT_WAKE && interpreter_threads_take_wake(&session->interpreter_threads, event))
		*stack = 0;
	interpreter_threads_take(&session->interpreter_threads, loaded, event,
				 (struct event_sink){feed_timeline, session->timeline});
	if (session->rules.has_wall_time && session->options.live && !session->options.stacks.no_runtimes &&
	    session->options.stacks.user_depth)
		task_sampler_observe(&session->tasks, loaded, event);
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
		symbolizer_expect_kernel(session->symbolizer);
	if (event.type == EVENT_NOTE)
		profile_note(session->catalog, info, event.text);
	if (event.type == EVENT_NOTE && !event.note.is_passing)
		profile_note(session->catalog, &session->lasting, event.text);
	if (event.type == EVENT_LOSS)
		info->lost_records += event.loss.records;
	if (event.type == EVENT_SAMPLE && event.sample.event >= MIN(info->counters.count, WALL_TIME))
		return;
	if (event.type == EVENT_SAMPLE && !event.sample.derived)
		info->counters.items[event.sample.event].samples++;
	if (info->start_ns || event.type == EVENT_SAMPLE)
		info->end_ns = MAX(info->end_ns, event.time_ns);

	stack_id stack = event.stack ? intern_stack(session, &event) : 0;
	follow_interpreter(session, &event, &stack);
	jit_threads_take(&session->jit_threads,
			 event.stack && event.type != EVENT_WAKE
				 ? resolver_jit_reader(session->resolver, event.pid)
				 : NULL,
			 &event, (struct event_sink){feed_timeline, session->timeline});
	timeline_feed(session->timeline, &event, stack);
	if (event.type == EVENT_TICK)
		task_sampler_run(&session->tasks, false);
}

bool session_start(struct session *session, struct error *err)
{
	struct source_host host = {{take_event, session}, resolver_machine(session->resolver)};

	return session->source->operations->start(session->source, host, err);
}

void session_checkpoint(struct session *session)
{
	timeline_checkpoint(session->timeline, session->info->end_ns);
	describe_source(session);
}

bool session_cut(struct session *session, struct error *err)
{
	const struct source_operations *operations = session->source->operations;

	if (operations->prepare_cut && !operations->prepare_cut(session->source, err))
		return false;
	uint64_t cut_ns = session->info->end_ns;

	task_sampler_flush(&session->tasks);
	timeline_cut(session->timeline, cut_ns);
	session->info->end_ns = cut_ns; // A thread that reaches it is known to live on.
	describe_source(session);
	return true;
}

static void describe_next_segment(struct session *session, const struct profile_info *last,
				  struct catalog_remap *remap)
{
	struct profile_info *info = session->info;

	session->earlier.records += last->lost_records;
	session->earlier.time_ns += TAKE_AS(session->lost_ns, 0);
	info->start_ns = last->end_ns;
	info->stacks = info->complete_stacks = info->user_captures = info->lost_records = 0;
	vector_for_each (counter, &last->counters)
		vector_push(&info->counters, (struct counter){.name = counter->name});
	vector_append(&info->notes, session->lasting.notes.items, session->lasting.notes.count);
	remap_info(remap, info);
	remap_info(remap, &session->lasting);
}

// The new catalog gets only what living threads still refer to, so memory does not grow from one segment to
// the next.
static void begin_next_segment(struct session *session, const struct profile *last, struct profile_sink sink)
{
	AUTO(catalog_remap) struct catalog_remap remap = catalog_remap_start(session->catalog, last->catalog);

	describe_next_segment(session, &last->info, &remap);
	timeline_remap(session->timeline, &remap);
	resolver_carry_over(session->resolver, &remap);
	symbolizer_carry_over(session->symbolizer, &remap);
	vector_free(&session->is_complete);
	session->sink = sink;
	timeline_resume(session->timeline);
}

void session_hand_over(struct session *session, struct profile_segment *segment,
		       const struct profile_sink *next)
{
	struct profile *profile = segment->profile;
	struct profile_info *info = session->info;

	symbolizer_end_segment(session->symbolizer, next);
	resolver_add_notes(session->resolver, info);
	vector_resize(&segment->binaries, session->catalog->modules.count);
	for (module_id module = 1; module < segment->binaries.count; module++) {
		struct binary *binary = resolver_module_origin(session->resolver, module).binary;

		segment->binaries.items[module] = binary ? binary_share(binary) : NULL;
	}
	*session->catalog = TAKE_AS(*profile->catalog, *session->catalog);
	profile->info = *info;
	profile->info.finished = true;
	memset(&info->counters, 0, sizeof(info->counters));
	memset(&info->notes, 0, sizeof(info->notes));
	if (next)
		begin_next_segment(session, profile, *next);
}

struct losses session_earlier_losses(const struct session *session)
{
	return session->earlier;
}

void session_finish(struct session *session)
{
	follow_source(session);
	task_sampler_run(&session->tasks, true);
	timeline_finish(session->timeline, session->info->end_ns);
	// Where every thread has exited, the time that dwell took to notice is no part of the recording.
	if (session->options.live && session->rules.has_wall_time)
		session->info->end_ns = MAX(session->info->start_ns, session->last_activity_ns);
	describe_source(session);
}

void session_name_all(struct session *session)
{
	symbolizer_name_all(session->symbolizer);
	resolver_add_notes(session->resolver, session->info);
	session->info->finished = !session->source->info.cut;
}

struct held_binaries session_binaries(struct session *session)
{
	return (struct held_binaries){session->resolver, session->symbolizer, session->catalog,
				      session->info};
}

void session_name_stack(struct session *session, stack_id stack)
{
	symbolizer_name_stack(session->symbolizer, stack);
}

bool session_run(const struct session_options *options, struct source *source, struct catalog *catalog,
		 struct profile_info *info, struct profile_sink sink, struct error *err)
{
	AUTO(session) struct session *session = session_new(options, source, catalog, info, sink);
	enum pump_result result = session_start(session, err) ? PUMP_MORE : PUMP_FAILED;

	while (result == PUMP_MORE) {
		result = source->operations->pump(source, -1, err);
		if (!input_limits_check(&session->limits, err))
			return false;
		if (catalog->stacks.count > FILE_CALL_PATHS_MAX)
			return fail(err,
				    "it has more than %d distinct call paths, which is dwell's limit; record "
				    "for a shorter time",
				    FILE_CALL_PATHS_MAX);
	}
	if (result != PUMP_DONE)
		return false;
	bool finished = source->operations->finish(source, err);

	if (!input_limits_check(&session->limits, err))
		return false;
	session_finish(session);
	session_name_all(session);
	return finished;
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
