// Turns totals, samples and waits into weighted spans.
#include "timeline/ledger.h"

#include "base/number.h"

uint64_t totals_at(const struct totals_event *totals, enum thread_state state, uint64_t time_ns)
{
	return totals->state_ns[state] + (totals->state == state ? excess(time_ns, totals->since_ns) : 0);
}

static struct place labelled(const struct ledger *ledger, const char *label)
{
	struct catalog *catalog = ledger->out->catalog;

	return (struct place){.stack = catalog_stack(catalog, 0, catalog_label(catalog, label)), .cpu = -1};
}

static bool has_stack(const struct place *place)
{
	return place->stack || place->cookie;
}

static bool is_whole(const struct ledger *ledger, const struct place *place)
{
	return place->stack && catalog_stack_is_complete(ledger->out->catalog, place->stack);
}

static struct span span_at(const struct ledger *ledger, enum thread_state state, const struct place *place)
{
	struct span span = {.name = ledger->name,
			    .stack = place->stack,
			    .counter = WALL_TIME,
			    .cpu = place->cpu,
			    .state = state};

	if (state == STATE_BLOCKED) {
		span.wait_kind = place->wait_kind;
		span.syscall = place->syscall;
		span.lock = place->lock;
	}
	return span;
}

static void stop_merging(struct ledger *ledger, enum thread_state state)
{
	struct span *merging = &ledger->merging[state];

	if (merging->weight)
		joiner_add(ledger->out, &(struct deferred){.span = *merging});
	merging->weight = 0;
}

static void stop_all_merging(struct ledger *ledger)
{
	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		stop_merging(ledger, state);
}

static bool can_merge(const struct span *a, const struct span *b)
{
	return a->weight && a->stack == b->stack && a->name == b->name && a->cpu == b->cpu &&
	       a->lock == b->lock && a->syscall == b->syscall && a->wait_kind == b->wait_kind &&
	       a->waker_kind == b->waker_kind && a->waker_thread == b->waker_thread &&
	       a->waker_name == b->waker_name && a->waker_stack == b->waker_stack &&
	       b->count <= UINT32_MAX - a->count;
}

// Writes time that lies somewhere between the state's last span and `end_ns`.
static void write_sampled(struct ledger *ledger, struct span span, uint64_t cookie, uint64_t end_ns)
{
	struct span *merging = &ledger->merging[span.state];

	if (!span.weight)
		return;
	uint64_t after_ns = MAX(ledger->last_end_ns[span.state], ledger->last_exact_end_ns);
	span.start_ns = MAX(MIN(after_ns, excess(end_ns, span.weight)), ledger->start_ns);
	span.end_ns = MAX(end_ns, span.start_ns);
	ledger->assigned_ns[span.state] += span.weight;
	ledger->last_end_ns[span.state] = span.end_ns;

	if (!cookie && can_merge(merging, &span)) {
		merging->end_ns = MAX(merging->end_ns, span.end_ns);
		merging->weight += span.weight;
		merging->count += span.count;
		return;
	}
	stop_merging(ledger, span.state);
	if (cookie)
		joiner_add(ledger->out, &(struct deferred){.cookie = cookie, .span = span});
	else
		*merging = span;
}

static void write_rest(struct ledger *ledger, enum thread_state state, const struct place *place,
		       uint64_t weight_ns, uint64_t end_ns)
{
	struct span span = span_at(ledger, state, place);

	span.weight = weight_ns;
	write_sampled(ledger, span, place->cookie, end_ns);
}

static void write_labelled(struct ledger *ledger, enum thread_state state, const char *label,
			   uint64_t weight_ns, uint64_t end_ns)
{
	if (!weight_ns)
		return;
	struct place place = labelled(ledger, label);
	write_rest(ledger, state, &place, weight_ns, end_ns);
}

// Writes a wait from `start_ns` to `end_ns`, less the pieces of it that are written already.
static void write_exact(struct ledger *ledger, struct span span, uint64_t cookie)
{
	struct open_wait *open = &ledger->open;

	span.flags |= SPAN_EXACT;
	span.count = 1;
	if (open->known && open->start_ns == span.start_ns && open->written_ns > span.start_ns) {
		span.flags |= SPAN_CONTINUED;
		span.count = 0;
		span.start_ns = open->written_ns;
	} else if (ledger->began_earlier && span.start_ns <= ledger->start_ns) {
		span.flags |= SPAN_BEGAN_EARLIER;
	}
	span.start_ns = MAX(span.start_ns, ledger->start_ns);
	span.end_ns = MAX(span.end_ns, span.start_ns);
	span.weight = span.end_ns - span.start_ns;
	if (!span.weight && !(span.flags & SPAN_CONTINUED))
		return;
	stop_all_merging(ledger);
	ledger->assigned_ns[span.state] += span.weight;
	ledger->last_exact_end_ns = span.end_ns;
	joiner_add(ledger->out, &(struct deferred){.cookie = cookie, .span = span});
}

void ledger_start(struct ledger *ledger, const struct ledger_rules *rules, struct joiner *out,
		  uint64_t time_ns, enum thread_state state, bool began_earlier)
{
	*ledger = (struct ledger){
		.rules = rules,
		.out = out,
		.start_ns = time_ns,
		.began_earlier = began_earlier,
		.totals = {.since_ns = time_ns, .state = state},
	};
}

// What was written of the open wait after `end_ns` has since been declared lost. It must not count twice.
static void forfeit_open_wait(struct ledger *ledger, uint64_t end_ns)
{
	uint64_t overshoot_ns = excess(ledger->open.written_ns, end_ns);

	ledger->assigned_ns[STATE_BLOCKED] -= overshoot_ns;
	ledger->assigned_ns[STATE_LOST] += overshoot_ns;
	ledger->open = (struct open_wait){0};
}

void ledger_totals(struct ledger *ledger, const struct totals_event *totals)
{
	bool lost_more = totals->state == STATE_LOST ||
			 totals->state_ns[STATE_LOST] > ledger->totals.state_ns[STATE_LOST];

	if (ledger->open.growing && lost_more &&
	    (totals->since_ns != ledger->open.start_ns || totals->state != STATE_BLOCKED))
		forfeit_open_wait(ledger, ledger->open.start_ns);
	if (totals->since_ns != ledger->open.start_ns)
		ledger->open.growing = false;
	ledger->totals = *totals;
}

void ledger_sample(struct ledger *ledger, uint64_t time_ns, uint64_t running_ns, const struct place *place)
{
	const struct ledger_rules *rules = ledger->rules;
	struct span span = span_at(ledger, STATE_RUNNING, place);

	span.count = 1;
	span.weight = excess(running_ns, ledger->assigned_ns[STATE_RUNNING]);
	bool too_long = rules->longest_sample_ns && span.weight > rules->longest_sample_ns;
	if (too_long || rules->samples_are_missing) {
		uint64_t own_ns = MIN(rules->period_ns ?: rules->longest_sample_ns, span.weight);
		uint64_t carried_ns = rules->samples_are_missing ? rules->longest_sample_ns : 0;

		write_labelled(ledger, STATE_RUNNING, rules->gap_label,
			       excess(span.weight - own_ns, carried_ns), excess(time_ns, own_ns));
		span.weight = own_ns;
	}
	write_sampled(ledger, span, place->cookie, time_ns);
	ledger->last_sample = *place;
	// The thread was read just as it woke, or on its way to a sleep that it did not take.
	if (time_ns > ledger->open.start_ns)
		ledger->open.growing = false;
}

void ledger_wake(struct ledger *ledger, const struct waker *waker)
{
	ledger->waker = *waker;
	if (waker->time_ns >= ledger->open.start_ns)
		ledger->open.growing = false;
}

static void write_part(struct ledger *ledger, enum thread_state state, const struct wait_part *part,
		       struct place place)
{
	const struct waker *waker = &ledger->waker;

	if (!part->weight_ns)
		return;
	if (!has_stack(&place))
		place.stack = labelled(ledger, part->exact ? LABEL_UNSAMPLED_WAIT : LABEL_SHORT_WAITS).stack;
	struct span span = span_at(ledger, state, &place);
	if (state == STATE_BLOCKED && waker->time_ns >= part->start_ns && waker->time_ns <= part->end_ns) {
		span.waker_kind = waker->kind;
		span.waker_thread = waker->thread;
		span.waker_name = waker->name;
		span.waker_stack = waker->stack;
	}
	if (part->exact) {
		span.start_ns = part->start_ns;
		span.end_ns = part->end_ns;
		write_exact(ledger, span, place.cookie);
	} else {
		span.weight = part->weight_ns;
		span.count = part->count;
		write_sampled(ledger, span, place.cookie, part->end_ns);
	}
}

void ledger_wait(struct ledger *ledger, const struct wait_event *wait, const struct place *place)
{
	struct open_wait *open = &ledger->open;
	uint64_t start_ns = wait->blocked.weight_ns ? wait->blocked.start_ns : wait->runnable.start_ns;
	bool was_read = open->known && open->start_ns == start_ns;
	struct place where = *place;

	// The stack taken on resuming is the better, as a reading lacks the scheduler's own frames.
	if (was_read && !is_whole(ledger, place))
		where = open->place;
	// Runnable time that follows no wait is that of a preempted thread, which only a sample could place.
	if (!has_stack(&where) && !wait->blocked.weight_ns && !wait->runnable.count)
		where = labelled(ledger, ledger->rules->gap_label);
	write_part(ledger, STATE_BLOCKED, &wait->blocked, where);
	write_part(ledger, STATE_RUNNABLE, &wait->runnable, where);
	ledger->last_wait_end_ns = MAX(wait->blocked.end_ns, wait->runnable.end_ns);
	if (ledger->last_wait_end_ns > open->start_ns)
		forfeit_open_wait(ledger, was_read ? ledger->last_wait_end_ns : open->written_ns);
	ledger->waker = (struct waker){0};
}

// Whether the totals have the thread in a wait that no report has ended.
static bool is_waiting(const struct ledger *ledger)
{
	const struct totals_event *totals = &ledger->totals;

	return (totals->state == STATE_BLOCKED || totals->state == STATE_RUNNABLE) &&
	       ledger->last_wait_end_ns <= totals->since_ns;
}

bool ledger_reading(struct ledger *ledger, uint64_t began_ns, const struct place *place)
{
	struct open_wait *open = &ledger->open;
	uint64_t since_ns = ledger->totals.since_ns;

	if (!is_waiting(ledger) || since_ns > began_ns)
		return false;
	if (!open->known || open->start_ns != since_ns) {
		*open = (struct open_wait){.start_ns = since_ns, .written_ns = since_ns, .known = true};
		open->growing = ledger->waker.time_ns <= since_ns;
	}
	open->place = *place;
	return true;
}

void ledger_user_stack(struct ledger *ledger, uint64_t cookie, stack_id user_stack)
{
	struct place *kept[] = {&ledger->last_sample, &ledger->open.place};

	for (size_t i = 0; i < COUNT_OF(kept); i++) {
		if (kept[i]->cookie == cookie) {
			kept[i]->stack = catalog_graft(ledger->out->catalog, user_stack, kept[i]->stack);
			kept[i]->cookie = 0;
		}
	}
	joiner_user_stack(ledger->out, cookie, user_stack);
}

// Writes the wait that the thread is in, up to now.
static void write_open_wait(struct ledger *ledger, uint64_t time_ns)
{
	struct open_wait *open = &ledger->open;
	uint64_t since_ns = ledger->totals.since_ns;
	bool was_read = open->known && open->start_ns == since_ns;

	if (!was_read && excess(time_ns, since_ns) < MAX(ledger->rules->wait_threshold_ns, 1))
		return;
	struct place place =
		was_read && has_stack(&open->place) ? open->place : labelled(ledger, LABEL_UNSAMPLED_WAIT);
	struct span span = span_at(ledger, ledger->totals.state, &place);
	span.start_ns = since_ns;
	span.end_ns = time_ns;
	span.flags = SPAN_UNFINISHED;
	write_exact(ledger, span, place.cookie);
	if (was_read)
		open->written_ns = MAX(time_ns, open->written_ns);
}

static uint64_t unassigned_ns(const struct ledger *ledger, enum thread_state state, uint64_t time_ns)
{
	return excess(totals_at(&ledger->totals, state, time_ns), ledger->assigned_ns[state]);
}

void ledger_checkpoint(struct ledger *ledger, uint64_t time_ns)
{
	const struct ledger_rules *rules = ledger->rules;
	uint64_t known_ns = ledger->totals.since_ns;

	// A wait shorter than the threshold may yet end as one of a sum.
	if (ledger->open.growing && ledger->totals.state == STATE_BLOCKED &&
	    time_ns > ledger->open.written_ns && time_ns - ledger->open.start_ns >= rules->wait_threshold_ns)
		write_open_wait(ledger, time_ns);
	if (rules->longest_sample_ns)
		write_labelled(
			ledger, STATE_RUNNING, rules->gap_label,
			excess(unassigned_ns(ledger, STATE_RUNNING, known_ns), rules->longest_sample_ns),
			known_ns);
	write_labelled(ledger, STATE_LOST, LABEL_LOST, unassigned_ns(ledger, STATE_LOST, known_ns), known_ns);
	stop_all_merging(ledger);
}

void ledger_write_off(struct ledger *ledger)
{
	uint64_t known_ns = ledger->totals.since_ns;

	// A thread that has been woken reports its wait only as it resumes.
	if (ledger->totals.state != STATE_RUNNABLE || !is_waiting(ledger))
		write_labelled(ledger, STATE_BLOCKED, LABEL_SHORT_WAITS,
			       unassigned_ns(ledger, STATE_BLOCKED, known_ns), known_ns);
	write_labelled(ledger, STATE_RUNNABLE, LABEL_SHORT_WAITS,
		       unassigned_ns(ledger, STATE_RUNNABLE, known_ns), known_ns);
	stop_all_merging(ledger);
}

static uint64_t life_left_ns(const struct ledger *ledger, uint64_t time_ns)
{
	uint64_t left_ns = excess(time_ns, ledger->start_ns);

	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		left_ns = excess(left_ns, ledger->assigned_ns[state]);
	return left_ns;
}

static uint64_t rest_ns(const struct ledger *ledger, enum thread_state state, uint64_t time_ns)
{
	return MIN(unassigned_ns(ledger, state, time_ns), life_left_ns(ledger, time_ns));
}

// A wait is reported as its thread resumes. One that was woken and has not run since is still where it was
// read.
static void end_woken_wait(struct ledger *ledger)
{
	struct open_wait open = ledger->open;
	uint64_t woken_ns = ledger->totals.since_ns;

	if (!open.known || ledger->totals.state != STATE_RUNNABLE || ledger->waker.time_ns != woken_ns ||
	    woken_ns <= open.start_ns)
		return;
	ledger_wait(
		ledger,
		&(struct wait_event){.blocked = {open.start_ns, woken_ns, woken_ns - open.start_ns, 1, true}},
		&open.place);
	ledger_reading(ledger, woken_ns, &open.place);
}

uint64_t ledger_close(struct ledger *ledger, uint64_t time_ns)
{
	const struct ledger_rules *rules = ledger->rules;
	bool waiting = is_waiting(ledger);
	uint64_t awake_ns = waiting ? MIN(ledger->totals.since_ns, time_ns) : time_ns;
	uint64_t end_ns = ledger->start_ns;

	if (waiting) {
		end_woken_wait(ledger);
		write_open_wait(ledger, time_ns);
	}
	// A sample stands for the time around it, so the last one takes up to a period after it too.
	if (has_stack(&ledger->last_sample))
		write_rest(ledger, STATE_RUNNING, &ledger->last_sample,
			   MIN(rest_ns(ledger, STATE_RUNNING, time_ns), rules->period_ns), awake_ns);
	write_labelled(ledger, STATE_RUNNING, rules->gap_label, rest_ns(ledger, STATE_RUNNING, time_ns),
		       awake_ns);
	write_labelled(ledger, STATE_RUNNABLE, LABEL_SHORT_WAITS, rest_ns(ledger, STATE_RUNNABLE, time_ns),
		       awake_ns);
	write_labelled(ledger, STATE_BLOCKED, LABEL_SHORT_WAITS, rest_ns(ledger, STATE_BLOCKED, time_ns),
		       awake_ns);
	write_labelled(ledger, STATE_LOST, LABEL_LOST, life_left_ns(ledger, time_ns), time_ns);
	stop_all_merging(ledger);
	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		end_ns += ledger->assigned_ns[state];
	return end_ns;
}

void place_transplant(struct place *place, struct transplant *transplant)
{
	place->stack = transplant_stack(transplant, place->stack);
	place->syscall = transplant_string(transplant, place->syscall);
	place->lock = transplant_frame(transplant, place->lock);
}

void ledger_transplant(struct ledger *ledger, struct transplant *transplant)
{
	ledger->name = transplant_string(transplant, ledger->name);
	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		transplant_span(transplant, &ledger->merging[state]);
	place_transplant(&ledger->last_sample, transplant);
	place_transplant(&ledger->open.place, transplant);
	ledger->waker.name = transplant_string(transplant, ledger->waker.name);
	ledger->waker.stack = transplant_stack(transplant, ledger->waker.stack);
}
