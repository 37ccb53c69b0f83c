// Routes one thread's events.
#include "timeline/track.h"

#include "base/number.h"

static void write_joined(void *context, const struct deferred *joined)
{
	struct track *track = context;
	struct profile_sink sink = track->options->sink;

	if (joined->is_call) {
		struct call call = joined->call;

		call.thread = track->index;
		sink.call(sink.context, &call);
		return;
	}
	struct span span = joined->span;
	span.thread = track->index;
	if (span.waker_kind == WAKER_THREAD && span.end_ns <= track->rotated_ns) {
		span.waker_kind = WAKER_OUTSIDER; // Its index belongs to the file before.
		span.waker_thread = 0;
	}
	track->written_ns += span.counter == WALL_TIME ? span.weight : 0;
	track->last_written_ns = MAX(track->last_written_ns, span.end_ns);
	sink.span(sink.context, &span);
}

struct track *track_new(const struct timeline_options *options, const struct thread *thread,
			enum thread_state state, bool began_earlier)
{
	struct track *track = NEW(struct track);
	const struct ledger_rules *rules = &options->rules->ledger;

	track->options = options;
	track->thread = *thread;
	track->joiner =
		(struct joiner){.catalog = options->catalog, .release = write_joined, .context = track};
	switches_start(&track->switches, thread->start_ns, state, rules->wait_threshold_ns);
	ledger_start(&track->ledger, rules, &track->joiner, thread->start_ns, state, began_earlier);
	track->ledger.name = thread->name;
	return track;
}

void track_free(struct track *track)
{
	if (track)
		vector_free(&track->joiner.held);
	free(track);
}

void track_announce(const struct track *track)
{
	track->options->sink.thread(track->options->sink.context, track->index, &track->thread);
}

void track_rename(struct track *track, string_id name)
{
	if (!name || name == track->thread.name)
		return;
	track->thread.name = track->ledger.name = name;
	track_announce(track);
}

// The idle task and samples of no task have no life to divide.
static bool has_wall_time(const struct track *track)
{
	return track->options->rules->has_wall_time && !track->ended && track->thread.tid > 0;
}

static bool has_switches(const struct track *track)
{
	return has_wall_time(track) && !track->options->rules->sums;
}

static struct place with_cause(const struct track *track, struct place place, const struct wait_cause *cause)
{
	const struct timeline_options *options = track->options;

	place.wait_kind = cause->kind;
	place.syscall = catalog_string(options->catalog, cause->syscall);
	if (cause->lock_address && options->find_lock)
		place.lock = options->find_lock(options->context, track->thread.pid, cause->lock_address);
	return place;
}

static void take_measured_wait(void *context, uint64_t time_ns, const struct wait_event *wait, stack_id stack)
{
	struct track *track = context;
	struct place place = with_cause(track, (struct place){.stack = stack, .cpu = -1}, &wait->cause);

	(void)time_ns;
	ledger_wait(&track->ledger, wait, &place);
}

static struct switch_output to_ledger(struct track *track)
{
	return (struct switch_output){take_measured_wait, track};
}

static void take_sample(struct track *track, const struct event *event, const struct place *place)
{
	const struct sample_event *sample = &event->sample;
	uint64_t running_ns = sample->running_ns;

	if (sample->counted) {
		struct span span = {
			.start_ns = event->time_ns,
			.end_ns = event->time_ns,
			.weight = sample->period,
			.name = track->thread.name,
			.stack = place->stack,
			.count = 1,
			.counter = (uint16_t)sample->event,
			.cpu = place->cpu,
		};
		joiner_add(&track->joiner, &(struct deferred){.cookie = place->cookie, .span = span});
	}
	if (!sample->running || !has_wall_time(track))
		return;
	if (has_switches(track)) {
		switches_seen_running(&track->switches, event->time_ns, to_ledger(track));
		running_ns = totals_at(&track->switches.totals, STATE_RUNNING, event->time_ns);
	}
	ledger_sample(&track->ledger, event->time_ns, running_ns, place);
}

static void take_call(struct track *track, const struct event *event, const struct place *place)
{
	const struct syscall_event *syscall = &event->syscall;
	struct catalog *catalog = track->options->catalog;
	struct call call = {
		.start_ns = excess(event->time_ns, syscall->duration_ns),
		.duration_ns = syscall->duration_ns,
		.result = syscall->result,
		.name = track->thread.name,
		.syscall = catalog_string(catalog, syscall->name),
		.arguments = catalog_string(catalog, event->text),
		.stack = place->stack,
		.flags = (syscall->began_earlier ? SPAN_BEGAN_EARLIER : 0) |
			 (syscall->unfinished ? SPAN_UNFINISHED : 0),
	};

	memcpy(call.state_ns, syscall->state_ns, sizeof(call.state_ns));
	joiner_add(&track->joiner,
		   &(struct deferred){.cookie = place->cookie, .is_call = true, .call = call});
}

static void take_wait_stack(struct track *track, const struct event *event, struct place place)
{
	struct catalog *catalog = track->options->catalog;

	if (!has_switches(track)) {
		track->last_reading = with_cause(track, place, &event->wait_stack.cause);
		ledger_reading(&track->ledger, event->wait_stack.began_ns, &track->last_reading);
		return;
	}
	// The user side of this one would come only after the wait has been written.
	if (place.cookie)
		place.stack =
			catalog_graft(catalog, catalog_stack_base(catalog, WALK_NO_USER_STACK), place.stack);
	switches_wait_stack(&track->switches, event->time_ns, &event->wait_stack, place.stack,
			    to_ledger(track));
}

static void take_wall_time(struct track *track, const struct event *event, struct place place)
{
	if (event->type == EVENT_WAIT_STACK) {
		take_wait_stack(track, event, place);
	} else if (event->type == EVENT_WAIT) {
		place = with_cause(track, place, &event->wait.cause);
		ledger_wait(&track->ledger, &event->wait, &place);
	} else if (event->type == EVENT_TOTALS) {
		ledger_totals(&track->ledger, &event->totals);
	} else if (event->type == EVENT_SWITCH && has_switches(track)) {
		switches_switch(&track->switches, event->time_ns, event->to.state, to_ledger(track));
	} else if (event->type == EVENT_LOSS && has_switches(track)) {
		switches_lose(&track->switches, event->loss.since_ns, to_ledger(track));
	}

	const struct totals_event *measured = &track->switches.totals;
	if (has_switches(track) &&
	    (measured->state == STATE_LOST ||
	     measured->state_ns[STATE_LOST] > track->ledger.totals.state_ns[STATE_LOST]))
		ledger_totals(&track->ledger, measured);
}

void track_feed(struct track *track, const struct event *event, stack_id stack)
{
	struct place place = {.stack = stack,
			      .cookie = event->stack ? event->stack->cookie : 0,
			      .cpu = (int16_t)event->cpu};

	if (event->type == EVENT_SYSCALL && !event->stack)
		place.stack = track->options->rules->sums ? track->last_reading.stack : 0;
	if ((event->type == EVENT_SAMPLE || event->type == EVENT_SYSCALL) && !place.stack && !place.cookie)
		place.stack = catalog_stack_base(track->options->catalog, WALK_NO_USER_STACK);
	if (event->type == EVENT_SAMPLE)
		take_sample(track, event, &place);
	else if (event->type == EVENT_SYSCALL)
		take_call(track, event, &place);
	else if (event->type == EVENT_USER_STACK && place.cookie)
		ledger_user_stack(&track->ledger, place.cookie, stack);
	else if (event->type == EVENT_EXEC)
		joiner_give_up(&track->joiner);
	else if (has_wall_time(track))
		take_wall_time(track, event, place);
}

void track_wake(struct track *track, const struct waker *waker)
{
	if (!has_switches(track) || switches_wake(&track->switches, waker->time_ns))
		ledger_wake(&track->ledger, waker);
}

// Brings the ledger up to date with what the switches say.
static void settle_switches(struct track *track)
{
	struct switches *switches = &track->switches;

	if (!has_switches(track))
		return;
	switches_flush(switches, to_ledger(track));
	ledger_totals(&track->ledger, &switches->totals);
	if (switches->stack) {
		struct place place = with_cause(track, (struct place){.stack = switches->stack, .cpu = -1},
						&switches->cause);

		ledger_reading(&track->ledger, switches->totals.since_ns, &place);
	}
}

void track_checkpoint(struct track *track, uint64_t time_ns)
{
	if (!has_wall_time(track))
		return;
	settle_switches(track);
	ledger_checkpoint(&track->ledger, time_ns);
}

// Time that is not reported yet, such as that since the last sample, crosses into the next file. So each file
// gives a thread the length of the spans that it holds. Over all the files, these still add up to its life.
static void fit_to_written(struct track *track, uint64_t end_ns)
{
	track->thread.end_ns = MAX(end_ns, track->last_written_ns);
	track->thread.start_ns = excess(track->thread.end_ns, track->written_ns);
}

void track_cut(struct track *track, uint64_t time_ns)
{
	track_checkpoint(track, time_ns);
	if (has_switches(track) || (has_wall_time(track) && track->options->rules->sums_end_at_a_cut)) {
		switches_drop_sums(&track->switches);
		ledger_write_off(&track->ledger);
	}
	fit_to_written(track, time_ns);
	track_announce(track);
	track->thread.start_ns = track->thread.end_ns = track->rotated_ns = time_ns;
	track->thread.parent = NO_THREAD;
	track->written_ns = 0;
}

void track_transplant(struct track *track, struct transplant *transplant)
{
	track->thread.name = transplant_string(transplant, track->thread.name);
	track->switches.stack = transplant_stack(transplant, track->switches.stack);
	ledger_transplant(&track->ledger, transplant);
	joiner_transplant(&track->joiner, transplant);
	place_transplant(&track->last_reading, transplant);
}

void track_end(struct track *track, uint64_t time_ns)
{
	if (track->ended)
		return;
	if (has_wall_time(track)) {
		settle_switches(track);
		track->thread.end_ns = ledger_close(&track->ledger, time_ns);
	}
	joiner_give_up(&track->joiner);
	if (track->rotated_ns)
		fit_to_written(track, time_ns);
	track->ended = true;
	track_announce(track);
}
