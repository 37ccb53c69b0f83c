// Turns totals, samples and waits into weighted intervals.
#include "timeline/time_attributor.h"

#include "base/number.h"

uint64_t totals_at(const struct totals_event *totals, enum thread_state state, uint64_t time_ns)
{
	return totals->state_ns[state] +
	       (totals->state == state ? saturating_sub(time_ns, totals->since_ns) : 0);
}

static struct attribution labelled(const struct attributor *attributor, const char *label)
{
	struct catalog *catalog = attributor->out->catalog;

	return (struct attribution){.stack = catalog_stack(catalog, 0, catalog_label(catalog, label)),
				    .cpu = -1};
}

static bool has_stack(const struct attribution *attribution)
{
	return attribution->stack || attribution->cookie;
}

static bool is_whole(const struct attributor *attributor, const struct attribution *attribution)
{
	return attribution->stack && catalog_stack_is_complete(attributor->out->catalog, attribution->stack);
}

static struct interval interval_at(const struct attributor *attributor, enum thread_state state,
				   const struct attribution *attribution)
{
	struct interval interval = {.name = attributor->name,
				    .stack = attribution->stack,
				    .counter = WALL_TIME,
				    .cpu = attribution->cpu,
				    .state = state};

	if (state == STATE_BLOCKED) {
		interval.wait_kind = attribution->wait_kind;
		interval.syscall = attribution->syscall;
		interval.lock = attribution->lock;
	}
	return interval;
}

static void stop_merging(struct attributor *attributor, enum thread_state state)
{
	struct interval *merging = &attributor->merging[state];

	if (merging->weight)
		deferred_stacks_add(attributor->out, &(struct deferred){.interval = *merging});
	merging->weight = 0;
}

static void stop_all_merging(struct attributor *attributor)
{
	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		stop_merging(attributor, state);
}

static bool can_merge(const struct interval *a, const struct interval *b)
{
	return a->weight && a->stack == b->stack && a->name == b->name && a->cpu == b->cpu &&
	       a->lock == b->lock && a->target == b->target && a->syscall == b->syscall &&
	       a->wait_kind == b->wait_kind && a->waker_kind == b->waker_kind &&
	       a->waker_thread == b->waker_thread && a->waker_name == b->waker_name &&
	       a->waker_stack == b->waker_stack && b->count <= UINT32_MAX - a->count;
}

// A sample weighs all that its thread has run since the last one. What does not fit after the last exact wait
// ran before it, so it is written there, with the same stack, and taken off the sample.
static void split_at_wait(struct attributor *attributor, struct interval *sample, uint64_t cookie,
			  uint64_t end_ns)
{
	// At a flush or the end, running time is written after the wait that is still open.
	struct absence wait =
		attributor->absence.start_ns < end_ns ? attributor->absence : attributor->earlier_absence;
	uint64_t last_ns = MAX(attributor->last_end_ns[STATE_RUNNING], attributor->start_ns);
	struct interval before = *sample;

	if (wait.start_ns <= last_ns || wait.end_ns >= end_ns || sample->weight <= end_ns - wait.end_ns)
		return;
	sample->weight = end_ns - wait.end_ns;
	sample->flags = before.flags = INTERVAL_SPLIT;
	before.weight -= sample->weight;
	before.count = 0;
	before.start_ns =
		MAX(MIN(last_ns, saturating_sub(wait.start_ns, before.weight)), attributor->start_ns);
	before.end_ns = wait.start_ns;
	attributor->assigned_ns[STATE_RUNNING] += before.weight;
	deferred_stacks_add(attributor->out, &(struct deferred){.cookie = cookie, .interval = before});
}

// Writes time that lies somewhere between the state's last interval and `end_ns`.
static void write_sampled(struct attributor *attributor, struct interval interval, uint64_t cookie,
			  uint64_t end_ns)
{
	struct interval *merging = &attributor->merging[interval.state];

	if (!interval.weight)
		return;
	if (interval.state == STATE_RUNNING)
		split_at_wait(attributor, &interval, cookie, end_ns);
	uint64_t after_ns = MAX(attributor->last_end_ns[interval.state], attributor->last_exact_end_ns);
	interval.start_ns = MAX(MIN(after_ns, saturating_sub(end_ns, interval.weight)), attributor->start_ns);
	interval.end_ns = MAX(end_ns, interval.start_ns);
	attributor->assigned_ns[interval.state] += interval.weight;
	attributor->last_end_ns[interval.state] = interval.end_ns;

	if (!cookie && can_merge(merging, &interval)) {
		merging->end_ns = MAX(merging->end_ns, interval.end_ns);
		merging->weight += interval.weight;
		merging->count += interval.count;
		return;
	}
	stop_merging(attributor, interval.state);
	if (cookie)
		deferred_stacks_add(attributor->out,
				    &(struct deferred){.cookie = cookie, .interval = interval});
	else
		*merging = interval;
}

static void write_rest(struct attributor *attributor, enum thread_state state,
		       const struct attribution *attribution, uint64_t weight_ns, uint64_t end_ns)
{
	struct interval interval = interval_at(attributor, state, attribution);

	interval.weight = weight_ns;
	write_sampled(attributor, interval, attribution->cookie, end_ns);
}

static void write_labelled(struct attributor *attributor, enum thread_state state, const char *label,
			   uint64_t weight_ns, uint64_t end_ns)
{
	if (!weight_ns)
		return;
	struct attribution attribution = labelled(attributor, label);
	write_rest(attributor, state, &attribution, weight_ns, end_ns);
}

// Writes a wait from `start_ns` to `end_ns`, less the pieces of it that are written already.
static void write_exact(struct attributor *attributor, struct interval interval, uint64_t cookie)
{
	struct open_wait *open = &attributor->open;

	interval.flags |= INTERVAL_EXACT;
	interval.count = 1;
	if (open->known && open->start_ns == interval.start_ns && open->written_ns > interval.start_ns) {
		interval.flags |= INTERVAL_CONTINUED;
		interval.count = 0;
		interval.start_ns = open->written_ns;
	} else if (attributor->began_earlier && interval.start_ns <= attributor->start_ns) {
		interval.flags |= INTERVAL_BEGAN_EARLIER;
	}
	interval.start_ns = MAX(interval.start_ns, attributor->start_ns);
	interval.end_ns = MAX(interval.end_ns, interval.start_ns);
	interval.weight = interval.end_ns - interval.start_ns;
	if (!interval.weight && !(interval.flags & INTERVAL_CONTINUED))
		return;
	stop_all_merging(attributor);
	attributor->assigned_ns[interval.state] += interval.weight;
	attributor->last_exact_end_ns = interval.end_ns;
	if (interval.start_ns > attributor->absence.end_ns)
		attributor->earlier_absence =
			TAKE_AS(attributor->absence, (struct absence){.start_ns = interval.start_ns});
	attributor->absence.end_ns = interval.end_ns;
	deferred_stacks_add(attributor->out, &(struct deferred){.cookie = cookie, .interval = interval});
}

void attributor_start(struct attributor *attributor, const struct attributor_rules *rules,
		      struct deferred_stacks *out, uint64_t time_ns, enum thread_state state,
		      bool began_earlier)
{
	*attributor = (struct attributor){
		.rules = rules,
		.out = out,
		.start_ns = time_ns,
		.began_earlier = began_earlier,
		.totals = {.since_ns = time_ns, .state = state},
	};
}

// What was written of the open wait after `end_ns` has since been declared lost. It must not count twice.
static void forfeit_open_wait(struct attributor *attributor, uint64_t end_ns)
{
	uint64_t overshoot_ns = saturating_sub(attributor->open.written_ns, end_ns);

	attributor->assigned_ns[STATE_BLOCKED] -= overshoot_ns;
	attributor->assigned_ns[STATE_LOST] += overshoot_ns;
	attributor->open = (struct open_wait){0};
}

void attributor_totals(struct attributor *attributor, const struct totals_event *totals)
{
	bool lost_more = totals->state == STATE_LOST ||
			 totals->state_ns[STATE_LOST] > attributor->totals.state_ns[STATE_LOST];

	if (attributor->open.growing && lost_more &&
	    (totals->since_ns != attributor->open.start_ns || totals->state != STATE_BLOCKED))
		forfeit_open_wait(attributor, attributor->open.start_ns);
	if (totals->since_ns != attributor->open.start_ns)
		attributor->open.growing = false;
	attributor->totals = *totals;
}

void attributor_sample(struct attributor *attributor, uint64_t time_ns, uint64_t running_ns,
		       const struct attribution *attribution)
{
	const struct attributor_rules *rules = attributor->rules;
	struct interval interval = interval_at(attributor, STATE_RUNNING, attribution);

	interval.count = 1;
	interval.weight = saturating_sub(running_ns, attributor->assigned_ns[STATE_RUNNING]);
	bool too_long = rules->longest_sample_ns && interval.weight > rules->longest_sample_ns;
	if (too_long || rules->samples_are_missing) {
		uint64_t own_ns = MIN(rules->period_ns ?: rules->longest_sample_ns, interval.weight);
		uint64_t carried_ns = rules->samples_are_missing ? rules->longest_sample_ns : 0;

		write_labelled(attributor, STATE_RUNNING, rules->gap_label,
			       saturating_sub(interval.weight - own_ns, carried_ns),
			       saturating_sub(time_ns, own_ns));
		interval.weight = own_ns;
	}
	write_sampled(attributor, interval, attribution->cookie, time_ns);
	attributor->last_sample = *attribution;
	// The thread was read just as it woke, or on its way to a sleep that it did not take.
	if (time_ns > attributor->open.start_ns)
		attributor->open.growing = false;
}

void attributor_wake(struct attributor *attributor, const struct waker *waker)
{
	attributor->waker = *waker;
	if (waker->time_ns >= attributor->open.start_ns)
		attributor->open.growing = false;
}

void attributor_target(struct attributor *attributor, enum thread_state state, uint64_t time_ns,
		       target_id target)
{
	// A reading from outside may come after the news of a later wait.
	if (time_ns >= attributor->targets[state].time_ns)
		attributor->targets[state] = (struct seen_target){time_ns, target};
}

target_id attributor_target_since(const struct attributor *attributor, enum thread_state state,
				  uint64_t since_ns)
{
	return attributor->targets[state].time_ns >= since_ns ? attributor->targets[state].id : 0;
}

static void write_part(struct attributor *attributor, enum thread_state state, const struct wait_part *part,
		       struct attribution attribution)
{
	const struct waker *waker = &attributor->waker;

	if (!part->weight_ns)
		return;
	if (!has_stack(&attribution))
		attribution.stack =
			labelled(attributor, part->exact ? LABEL_UNSAMPLED_WAIT : LABEL_SHORT_WAITS).stack;
	struct interval interval = interval_at(attributor, state, &attribution);
	interval.target = attributor_target_since(attributor, state, part->start_ns);
	if (state == STATE_BLOCKED && waker->time_ns >= part->start_ns && waker->time_ns <= part->end_ns) {
		interval.waker_kind = waker->kind;
		interval.waker_thread = waker->thread;
		interval.waker_name = waker->name;
		interval.waker_stack = waker->stack;
	}
	if (part->exact) {
		interval.start_ns = part->start_ns;
		interval.end_ns = part->end_ns;
		write_exact(attributor, interval, attribution.cookie);
	} else {
		interval.weight = part->weight_ns;
		interval.count = part->count;
		write_sampled(attributor, interval, attribution.cookie, part->end_ns);
	}
}

void attributor_wait(struct attributor *attributor, const struct wait_event *wait,
		     const struct attribution *attribution)
{
	struct open_wait *open = &attributor->open;
	uint64_t start_ns = wait->blocked.weight_ns ? wait->blocked.start_ns : wait->runnable.start_ns;
	bool was_read = open->known && open->start_ns == start_ns;
	struct attribution where = *attribution;

	// The stack taken on resuming is the better, as a procfs sample lacks the scheduler's own frames.
	if (was_read && !is_whole(attributor, attribution))
		where = open->attribution;
	// Runnable time that follows no wait is that of a preempted thread, which only a sample could place.
	if (!has_stack(&where) && !wait->blocked.weight_ns && !wait->runnable.count)
		where = labelled(attributor, attributor->rules->gap_label);
	write_part(attributor, STATE_BLOCKED, &wait->blocked, where);
	write_part(attributor, STATE_RUNNABLE, &wait->runnable, where);
	attributor->last_wait_end_ns = MAX(wait->blocked.end_ns, wait->runnable.end_ns);
	if (wait->blocked.exact && wait->blocked.end_ns == attributor->absence.end_ns)
		attributor->absence.end_ns = attributor->last_wait_end_ns;
	if (attributor->last_wait_end_ns > open->start_ns)
		forfeit_open_wait(attributor, was_read ? attributor->last_wait_end_ns : open->written_ns);
	attributor->waker = (struct waker){0};
}

// Whether the totals have the thread in a wait that no report has ended.
static bool is_waiting(const struct attributor *attributor)
{
	const struct totals_event *totals = &attributor->totals;

	return (totals->state == STATE_BLOCKED || totals->state == STATE_RUNNABLE) &&
	       attributor->last_wait_end_ns <= totals->since_ns;
}

bool attributor_procfs_sample(struct attributor *attributor, uint64_t began_ns,
			      const struct attribution *attribution)
{
	struct open_wait *open = &attributor->open;
	uint64_t since_ns = attributor->totals.since_ns;

	if (!is_waiting(attributor) || since_ns > began_ns)
		return false;
	if (!open->known || open->start_ns != since_ns) {
		*open = (struct open_wait){.start_ns = since_ns, .written_ns = since_ns, .known = true};
		open->growing = attributor->waker.time_ns <= since_ns;
	}
	open->attribution = *attribution;
	return true;
}

void attributor_user_stack(struct attributor *attributor, uint64_t cookie, stack_id user_stack)
{
	struct attribution *kept[] = {&attributor->last_sample, &attributor->open.attribution};

	for (size_t i = 0; i < COUNT_OF(kept); i++) {
		if (kept[i]->cookie == cookie) {
			kept[i]->stack = catalog_graft(attributor->out->catalog, user_stack, kept[i]->stack);
			kept[i]->cookie = 0;
		}
	}
	deferred_stacks_user_stack(attributor->out, cookie, user_stack);
}

// Writes the wait that the thread is in, up to now.
static void write_open_wait(struct attributor *attributor, uint64_t time_ns)
{
	struct open_wait *open = &attributor->open;
	uint64_t since_ns = attributor->totals.since_ns;
	bool was_read = open->known && open->start_ns == since_ns;

	if (!was_read && saturating_sub(time_ns, since_ns) < MAX(attributor->rules->wait_threshold_ns, 1))
		return;
	struct attribution attribution = was_read && has_stack(&open->attribution)
						 ? open->attribution
						 : labelled(attributor, LABEL_UNSAMPLED_WAIT);
	struct interval interval = interval_at(attributor, attributor->totals.state, &attribution);
	interval.start_ns = since_ns;
	interval.end_ns = time_ns;
	interval.flags = INTERVAL_UNFINISHED;
	interval.target = attributor_target_since(attributor, interval.state, since_ns);
	write_exact(attributor, interval, attribution.cookie);
	if (was_read)
		open->written_ns = MAX(time_ns, open->written_ns);
}

static uint64_t unassigned_ns(const struct attributor *attributor, enum thread_state state, uint64_t time_ns)
{
	return saturating_sub(totals_at(&attributor->totals, state, time_ns), attributor->assigned_ns[state]);
}

void attributor_checkpoint(struct attributor *attributor, uint64_t time_ns)
{
	const struct attributor_rules *rules = attributor->rules;
	uint64_t known_ns = attributor->totals.since_ns;

	// A wait shorter than the threshold may yet end as one of a sum.
	if (attributor->open.growing && attributor->totals.state == STATE_BLOCKED &&
	    time_ns > attributor->open.written_ns &&
	    time_ns - attributor->open.start_ns >= rules->wait_threshold_ns)
		write_open_wait(attributor, time_ns);
	if (rules->longest_sample_ns)
		write_labelled(attributor, STATE_RUNNING, rules->gap_label,
			       saturating_sub(unassigned_ns(attributor, STATE_RUNNING, known_ns),
					      rules->longest_sample_ns),
			       known_ns);
	write_labelled(attributor, STATE_LOST, LABEL_LOST, unassigned_ns(attributor, STATE_LOST, known_ns),
		       known_ns);
	stop_all_merging(attributor);
}

void attributor_write_off(struct attributor *attributor)
{
	uint64_t known_ns = attributor->totals.since_ns;

	// A thread that has been woken reports its wait only as it resumes.
	if (attributor->totals.state != STATE_RUNNABLE || !is_waiting(attributor))
		write_labelled(attributor, STATE_BLOCKED, LABEL_SHORT_WAITS,
			       unassigned_ns(attributor, STATE_BLOCKED, known_ns), known_ns);
	write_labelled(attributor, STATE_RUNNABLE, LABEL_SHORT_WAITS,
		       unassigned_ns(attributor, STATE_RUNNABLE, known_ns), known_ns);
	stop_all_merging(attributor);
}

static uint64_t life_left_ns(const struct attributor *attributor, uint64_t time_ns)
{
	uint64_t left_ns = saturating_sub(time_ns, attributor->start_ns);

	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		left_ns = saturating_sub(left_ns, attributor->assigned_ns[state]);
	return left_ns;
}

static uint64_t rest_ns(const struct attributor *attributor, enum thread_state state, uint64_t time_ns)
{
	return MIN(unassigned_ns(attributor, state, time_ns), life_left_ns(attributor, time_ns));
}

// A wait is reported as its thread resumes. One that was woken and has not run since is still where it was
// read.
static void end_woken_wait(struct attributor *attributor)
{
	struct open_wait open = attributor->open;
	uint64_t woken_ns = attributor->totals.since_ns;

	if (!open.known || attributor->totals.state != STATE_RUNNABLE ||
	    attributor->waker.time_ns != woken_ns || woken_ns <= open.start_ns)
		return;
	attributor_wait(
		attributor,
		&(struct wait_event){.blocked = {open.start_ns, woken_ns, woken_ns - open.start_ns, 1, true}},
		&open.attribution);
	attributor_procfs_sample(attributor, woken_ns, &open.attribution);
}

uint64_t attributor_close(struct attributor *attributor, uint64_t time_ns)
{
	const struct attributor_rules *rules = attributor->rules;
	bool waiting = is_waiting(attributor);
	uint64_t awake_ns = waiting ? MIN(attributor->totals.since_ns, time_ns) : time_ns;
	uint64_t end_ns = attributor->start_ns;

	if (waiting) {
		end_woken_wait(attributor);
		write_open_wait(attributor, time_ns);
	}
	// A sample stands for the time around it, so the last one takes up to a period after it too.
	if (has_stack(&attributor->last_sample))
		write_rest(attributor, STATE_RUNNING, &attributor->last_sample,
			   MIN(rest_ns(attributor, STATE_RUNNING, time_ns), rules->period_ns), awake_ns);
	write_labelled(attributor, STATE_RUNNING, rules->gap_label,
		       rest_ns(attributor, STATE_RUNNING, time_ns), awake_ns);
	write_labelled(attributor, STATE_RUNNABLE, LABEL_SHORT_WAITS,
		       rest_ns(attributor, STATE_RUNNABLE, time_ns), awake_ns);
	write_labelled(attributor, STATE_BLOCKED, LABEL_SHORT_WAITS,
		       rest_ns(attributor, STATE_BLOCKED, time_ns), awake_ns);
	write_labelled(attributor, STATE_LOST, LABEL_LOST, life_left_ns(attributor, time_ns), time_ns);
	stop_all_merging(attributor);
	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		end_ns += attributor->assigned_ns[state];
	return end_ns;
}

void attribution_remap(struct attribution *attribution, struct catalog_remap *remap)
{
	attribution->stack = remap_stack(remap, attribution->stack);
	attribution->syscall = remap_string(remap, attribution->syscall);
	attribution->lock = remap_frame(remap, attribution->lock);
}

void attributor_remap(struct attributor *attributor, struct catalog_remap *remap)
{
	attributor->name = remap_string(remap, attributor->name);
	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		remap_interval(remap, &attributor->merging[state]);
	attribution_remap(&attributor->last_sample, remap);
	attribution_remap(&attributor->open.attribution, remap);
	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		attributor->targets[state].id = remap_target(remap, attributor->targets[state].id);
	attributor->waker.name = remap_string(remap, attributor->waker.name);
	attributor->waker.stack = remap_stack(remap, attributor->waker.stack);
}
