// Routes one thread's events.
#include "timeline/thread_timeline.h"

#include "base/number.h"

static void write_joined(void *context, const struct deferred *joined)
{
	struct thread_timeline *timeline_thread = context;
	struct profile_sink sink = timeline_thread->options->sink;

	if (joined->is_syscall) {
		struct slow_syscall call = joined->call;

		call.thread = timeline_thread->index;
		sink.call(sink.context, &call);
		return;
	}
	struct interval interval = joined->interval;
	interval.thread = timeline_thread->index;
	if (interval.waker_kind == WAKER_THREAD && interval.end_ns <= timeline_thread->rotated_ns) {
		interval.waker_kind = WAKER_OUTSIDER; // Its index belongs to the file before.
		interval.waker_thread = 0;
	}
	timeline_thread->written_ns += interval.counter == WALL_TIME ? interval.weight : 0;
	timeline_thread->last_written_ns = MAX(timeline_thread->last_written_ns, interval.end_ns);
	sink.interval(sink.context, &interval);
}

struct thread_timeline *thread_timeline_new(const struct timeline_options *options,
					    const struct thread *thread, enum thread_state state,
					    bool began_earlier)
{
	struct thread_timeline *timeline_thread = NEW(struct thread_timeline);
	const struct attributor_rules *rules = &options->rules->attributor;

	timeline_thread->options = options;
	timeline_thread->thread = *thread;
	timeline_thread->deferred_stacks = (struct deferred_stacks){
		.catalog = options->catalog, .release = write_joined, .context = timeline_thread};
	switches_start(&timeline_thread->switches, thread->start_ns, state, rules->wait_threshold_ns);
	attributor_start(&timeline_thread->attributor, rules, &timeline_thread->deferred_stacks,
			 thread->start_ns, state, began_earlier);
	timeline_thread->attributor.name = thread->name;
	return timeline_thread;
}

void thread_timeline_free(struct thread_timeline *timeline_thread)
{
	if (timeline_thread)
		vector_free(&timeline_thread->deferred_stacks.held);
	free(timeline_thread);
}

void thread_timeline_announce(const struct thread_timeline *timeline_thread)
{
	timeline_thread->options->sink.thread(timeline_thread->options->sink.context, timeline_thread->index,
					      &timeline_thread->thread);
}

void thread_timeline_rename(struct thread_timeline *timeline_thread, string_id name)
{
	if (!name || name == timeline_thread->thread.name)
		return;
	timeline_thread->thread.name = timeline_thread->attributor.name = name;
	thread_timeline_announce(timeline_thread);
}

void thread_timeline_set_command(struct thread_timeline *timeline_thread, string_id command)
{
	if (!command || command == timeline_thread->thread.command)
		return;
	timeline_thread->thread.command = command;
	thread_timeline_announce(timeline_thread);
}

// The idle task and samples of no task have no life to divide.
static bool has_wall_time(const struct thread_timeline *timeline_thread)
{
	return timeline_thread->options->rules->has_wall_time && !timeline_thread->ended &&
	       timeline_thread->thread.tid > 0;
}

static bool has_switches(const struct thread_timeline *timeline_thread)
{
	return has_wall_time(timeline_thread) && !timeline_thread->options->rules->sums;
}

static struct attribution with_cause(const struct thread_timeline *timeline_thread,
				     struct attribution attribution, const struct wait_cause *cause)
{
	const struct timeline_options *options = timeline_thread->options;

	attribution.wait_kind = cause->kind;
	attribution.syscall = catalog_string(options->catalog, cause->syscall);
	if (cause->lock_address && options->find_lock)
		attribution.lock = options->find_lock(options->context, timeline_thread->thread.pid,
						      cause->lock_address);
	return attribution;
}

static void take_measured_wait(void *context, uint64_t time_ns, const struct wait_event *wait, stack_id stack)
{
	struct thread_timeline *timeline_thread = context;
	struct attribution attribution =
		with_cause(timeline_thread, (struct attribution){.stack = stack, .cpu = -1}, &wait->cause);

	(void)time_ns;
	attributor_wait(&timeline_thread->attributor, wait, &attribution);
}

static struct switch_output to_attributor(struct thread_timeline *timeline_thread)
{
	return (struct switch_output){take_measured_wait, timeline_thread};
}

static void take_sample(struct thread_timeline *timeline_thread, const struct event *event,
			const struct attribution *attribution)
{
	const struct sample_event *sample = &event->sample;
	uint64_t running_ns = sample->running_ns;

	if (sample->counted) {
		struct interval interval = {
			.start_ns = event->time_ns,
			.end_ns = event->time_ns,
			.weight = sample->period,
			.name = timeline_thread->thread.name,
			.stack = attribution->stack,
			.count = 1,
			.counter = (uint16_t)sample->event,
			.cpu = attribution->cpu,
		};
		deferred_stacks_add(&timeline_thread->deferred_stacks,
				    &(struct deferred){.cookie = attribution->cookie, .interval = interval});
	}
	if (!sample->running || !has_wall_time(timeline_thread))
		return;
	if (has_switches(timeline_thread)) {
		switches_seen_running(&timeline_thread->switches, event->time_ns,
				      to_attributor(timeline_thread));
		running_ns = totals_at(&timeline_thread->switches.totals, STATE_RUNNING, event->time_ns);
	}
	attributor_sample(&timeline_thread->attributor, event->time_ns, running_ns, attribution);
}

static void take_syscall(struct thread_timeline *timeline_thread, const struct event *event,
			 const struct attribution *attribution)
{
	const struct syscall_event *syscall = &event->syscall;
	struct catalog *catalog = timeline_thread->options->catalog;
	struct slow_syscall call = {
		.start_ns = saturating_sub(event->time_ns, syscall->duration_ns),
		.duration_ns = syscall->duration_ns,
		.result = syscall->result,
		.name = timeline_thread->thread.name,
		.syscall = catalog_string(catalog, syscall->name),
		.arguments = catalog_string(catalog, event->text),
		.stack = attribution->stack,
		.flags = (syscall->began_earlier ? INTERVAL_BEGAN_EARLIER : 0) |
			 (syscall->unfinished ? INTERVAL_UNFINISHED : 0),
	};

	call.target = attributor_target_since(&timeline_thread->attributor, STATE_BLOCKED, call.start_ns);
	memcpy(call.state_ns, syscall->state_ns, sizeof(call.state_ns));
	deferred_stacks_add(
		&timeline_thread->deferred_stacks,
		&(struct deferred){.cookie = attribution->cookie, .is_syscall = true, .call = call});
}

static void take_wait_stack(struct thread_timeline *timeline_thread, const struct event *event,
			    struct attribution attribution)
{
	struct catalog *catalog = timeline_thread->options->catalog;

	if (!has_switches(timeline_thread)) {
		timeline_thread->last_procfs_sample =
			with_cause(timeline_thread, attribution, &event->wait_stack.cause);
		attributor_procfs_sample(&timeline_thread->attributor, event->wait_stack.began_ns,
					 &timeline_thread->last_procfs_sample);
		return;
	}
	// The user side of this one would come only after the wait has been written.
	if (attribution.cookie)
		attribution.stack = catalog_graft(catalog, catalog_stack_base(catalog, WALK_NO_USER_STACK),
						  attribution.stack);
	switches_wait_stack(&timeline_thread->switches, event->time_ns, &event->wait_stack, attribution.stack,
			    to_attributor(timeline_thread));
}

static void take_target(struct thread_timeline *timeline_thread, const struct event *event)
{
	uint64_t time_ns = event->type == EVENT_WAIT_STACK ? event->wait_stack.began_ns
			   : event->type == EVENT_WAIT     ? event->wait.runnable.start_ns
							   : event->time_ns;

	attributor_target(&timeline_thread->attributor,
			  is_for_cpu(event->target->kind) ? STATE_RUNNABLE : STATE_BLOCKED, time_ns,
			  catalog_raw_target(timeline_thread->options->catalog, event->target));
}

static void take_wall_time(struct thread_timeline *timeline_thread, const struct event *event,
			   struct attribution attribution)
{
	if (event->type == EVENT_WAIT_STACK) {
		take_wait_stack(timeline_thread, event, attribution);
	} else if (event->type == EVENT_WAIT) {
		attribution = with_cause(timeline_thread, attribution, &event->wait.cause);
		attributor_wait(&timeline_thread->attributor, &event->wait, &attribution);
	} else if (event->type == EVENT_TOTALS) {
		attributor_totals(&timeline_thread->attributor, &event->totals);
	} else if (event->type == EVENT_SWITCH && has_switches(timeline_thread)) {
		switches_switch(&timeline_thread->switches, event->time_ns, event->to.state,
				to_attributor(timeline_thread));
	} else if (event->type == EVENT_LOSS && has_switches(timeline_thread)) {
		switches_lose(&timeline_thread->switches, event->loss.since_ns,
			      to_attributor(timeline_thread));
	}

	const struct totals_event *measured = &timeline_thread->switches.totals;
	if (has_switches(timeline_thread) &&
	    (measured->state == STATE_LOST ||
	     measured->state_ns[STATE_LOST] > timeline_thread->attributor.totals.state_ns[STATE_LOST]))
		attributor_totals(&timeline_thread->attributor, measured);
}

void thread_timeline_feed(struct thread_timeline *timeline_thread, const struct event *event, stack_id stack)
{
	struct attribution attribution = {.stack = stack,
					  .cookie = event->stack ? event->stack->cookie : 0,
					  .cpu = (int16_t)event->cpu};

	if (event->target)
		take_target(timeline_thread, event);
	if (event->type == EVENT_SYSCALL && !event->stack)
		attribution.stack =
			timeline_thread->options->rules->sums ? timeline_thread->last_procfs_sample.stack : 0;
	if ((event->type == EVENT_SAMPLE || event->type == EVENT_SYSCALL) && !attribution.stack &&
	    !attribution.cookie)
		attribution.stack = catalog_stack_base(timeline_thread->options->catalog, WALK_NO_USER_STACK);
	if (event->type == EVENT_SAMPLE)
		take_sample(timeline_thread, event, &attribution);
	else if (event->type == EVENT_SYSCALL)
		take_syscall(timeline_thread, event, &attribution);
	else if (event->type == EVENT_USER_STACK && attribution.cookie)
		attributor_user_stack(&timeline_thread->attributor, attribution.cookie, stack);
	else if (event->type == EVENT_EXEC)
		deferred_stacks_give_up(&timeline_thread->deferred_stacks);
	else if (has_wall_time(timeline_thread))
		take_wall_time(timeline_thread, event, attribution);
}

void thread_timeline_wake(struct thread_timeline *timeline_thread, const struct waker *waker)
{
	if (!has_switches(timeline_thread) || switches_wake(&timeline_thread->switches, waker->time_ns))
		attributor_wake(&timeline_thread->attributor, waker);
}

// Brings the attributor up to date with what the switches say.
static void settle_switches(struct thread_timeline *timeline_thread)
{
	struct switches *switches = &timeline_thread->switches;

	if (!has_switches(timeline_thread))
		return;
	switches_flush(switches, to_attributor(timeline_thread));
	attributor_totals(&timeline_thread->attributor, &switches->totals);
	if (switches->stack) {
		struct attribution attribution =
			with_cause(timeline_thread, (struct attribution){.stack = switches->stack, .cpu = -1},
				   &switches->cause);

		attributor_procfs_sample(&timeline_thread->attributor, switches->totals.since_ns,
					 &attribution);
	}
}

void thread_timeline_checkpoint(struct thread_timeline *timeline_thread, uint64_t time_ns)
{
	if (!has_wall_time(timeline_thread))
		return;
	settle_switches(timeline_thread);
	attributor_checkpoint(&timeline_thread->attributor, time_ns);
}

// Time that is not reported yet, such as that since the last sample, crosses into the next file. So each file
// gives a thread the length of the intervals that it holds. Over all the files, these still add up to its
// life.
static void fit_to_written(struct thread_timeline *timeline_thread, uint64_t end_ns)
{
	timeline_thread->thread.end_ns = MAX(end_ns, timeline_thread->last_written_ns);
	timeline_thread->thread.start_ns =
		saturating_sub(timeline_thread->thread.end_ns, timeline_thread->written_ns);
}

void thread_timeline_cut(struct thread_timeline *timeline_thread, uint64_t time_ns)
{
	thread_timeline_checkpoint(timeline_thread, time_ns);
	if (has_switches(timeline_thread) ||
	    (has_wall_time(timeline_thread) && timeline_thread->options->rules->sums_end_at_a_cut)) {
		switches_drop_sums(&timeline_thread->switches);
		attributor_write_off(&timeline_thread->attributor);
	}
	fit_to_written(timeline_thread, time_ns);
	thread_timeline_announce(timeline_thread);
	timeline_thread->thread.start_ns = timeline_thread->thread.end_ns = timeline_thread->rotated_ns =
		time_ns;
	timeline_thread->thread.parent = NO_THREAD;
	timeline_thread->written_ns = 0;
}

void thread_timeline_remap(struct thread_timeline *timeline_thread, struct catalog_remap *remap)
{
	remap_thread(remap, &timeline_thread->thread);
	timeline_thread->switches.stack = remap_stack(remap, timeline_thread->switches.stack);
	attributor_remap(&timeline_thread->attributor, remap);
	deferred_stacks_remap(&timeline_thread->deferred_stacks, remap);
	attribution_remap(&timeline_thread->last_procfs_sample, remap);
}

void thread_timeline_end(struct thread_timeline *timeline_thread, uint64_t time_ns)
{
	if (timeline_thread->ended)
		return;
	if (has_wall_time(timeline_thread)) {
		settle_switches(timeline_thread);
		timeline_thread->thread.end_ns = attributor_close(&timeline_thread->attributor, time_ns);
	}
	deferred_stacks_give_up(&timeline_thread->deferred_stacks);
	if (timeline_thread->rotated_ns)
		fit_to_written(timeline_thread, time_ns);
	timeline_thread->ended = true;
	thread_timeline_announce(timeline_thread);
}
