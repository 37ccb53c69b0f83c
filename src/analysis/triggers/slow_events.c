// Compares durations with the triggers, and asks the idle rule about each wait that is long enough.
#include "analysis/triggers/slow_events.h"

#include "analysis/summary/overview.h"
#include "analysis/waits/idle.h"
#include "analysis/waits/wait_sites.h"
#include "base/number.h"
#include "base/text.h"

struct search {
	const struct profile *profile;
	const struct triggers *triggers;
	uint64_t since_ns;
	struct paths *paths;
	struct wait_kinds *wait_kinds;
	struct wait_sites *sites; // NULL until a wait has to be judged.
	slow_event_list found;
};

const char *trigger_kind_name(enum trigger_kind kind)
{
	static const char *const names[TRIGGER_KIND_COUNT] = {"request", "syscall", "wait"};

	return names[kind];
}

static const struct wait_sites *judged_sites(struct search *search)
{
	if (search->sites)
		return search->sites;
	search->paths = paths_new(search->profile->catalog, false);
	search->wait_kinds = wait_kinds_new(search->paths);
	search->sites = wait_sites_new(search->profile, search->paths, search->wait_kinds);
	judge_wait_sites(search->sites, &(struct query){.idle = search->triggers->idle,
							.not_idle = search->triggers->not_idle});
	return search->sites;
}

// Whether the thread spends most of its time in waits as long as this one, as a heartbeat does.
static bool is_routine(const struct profile *profile, const struct wait_site *site,
		       const struct interval *wait)
{
	const struct thread *thread = &profile->threads.items[wait->thread];
	uint64_t weight = 0;

	vector_for_each (index, &site->waits) {
		const struct interval *other = &profile->intervals.items[*index];

		if (other->thread == wait->thread && other->weight >= wait->weight / 2)
			weight += other->weight;
	}
	return weight > (thread->end_ns - thread->start_ns) / 2;
}

static bool is_idle(struct search *search, const struct interval *wait)
{
	const struct wait_site *site = wait_site_of(judged_sites(search), wait);

	if (!site)
		return false;
	// A report of a quiet program shows its timers rather than nothing. That makes no stall of them.
	if (site->only_seemed_idle)
		return (wait->flags & INTERVAL_UNFINISHED) || is_routine(search->profile, site, wait);
	// Much of the evidence comes only as a wait ends.
	if (wait->flags & INTERVAL_UNFINISHED)
		return site->standing != SITE_HELD_UP;
	return wait_site_is_idle(site);
}

static bool is_plain_sleep(const struct wait_site *site)
{
	return site->kind == WAIT_SLEEP && !(site->families & IN_FAMILY(SIGNAL_WAIT));
}

static bool is_idle_call(struct search *search, const struct slow_syscall *call)
{
	if (call->state_ns[STATE_BLOCKED] < call->duration_ns / 2)
		return false;

	const struct wait_sites *sites = judged_sites(search);
	const struct interval *wait = wait_at(sites, call->thread, call->start_ns + call->duration_ns / 2);
	const struct wait_site *site = wait_site_of(sites, wait);

	return site && (!is_plain_sleep(site) || site->is_overruled) && is_idle(search, wait);
}

static bool is_new_and_slow(const struct search *search, const struct slow_event *event)
{
	uint64_t limit_ns = search->triggers->slower_than_ns[event->kind];

	return limit_ns && event->end_ns > event->start_ns + limit_ns &&
	       (event->is_unfinished ? event->start_ns + limit_ns : event->end_ns) > search->since_ns;
}

static struct slow_event event_of(const struct search *search, enum trigger_kind kind, uint32_t thread,
				  uint64_t start_ns, uint64_t duration_ns, uint8_t interval_flags)
{
	return (struct slow_event){
		.kind = kind,
		.start_ns = start_ns,
		.end_ns = start_ns + duration_ns,
		.tid = thread == NO_THREAD ? 0 : search->profile->threads.items[thread].tid,
		.began_earlier = interval_flags & (INTERVAL_BEGAN_EARLIER | INTERVAL_CONTINUED),
		.is_unfinished = interval_flags & INTERVAL_UNFINISHED,
	};
}

static void find_requests(struct search *search)
{
	vector_for_each (request, &search->profile->requests) {
		struct slow_event event = event_of(search, TRIGGER_REQUEST, request->thread,
						   request->start_ns, request->duration_ns, 0);

		// Some clients send what needs no reply.
		if (!(request->flags & REQUEST_UNFINISHED) && is_new_and_slow(search, &event))
			vector_push(&search->found, event);
	}
}

static void find_syscalls(struct search *search)
{
	vector_for_each (call, &search->profile->syscalls) {
		struct slow_event event = event_of(search, TRIGGER_SYSCALL, call->thread, call->start_ns,
						   call->duration_ns, call->flags);

		if (is_new_and_slow(search, &event) && !is_idle_call(search, call))
			vector_push(&search->found, event);
	}
}

static void find_waits(struct search *search)
{
	vector_for_each (wait, &search->profile->intervals) {
		if (!(wait->flags & INTERVAL_EXACT) ||
		    (wait->state != STATE_BLOCKED && wait->state != STATE_RUNNABLE))
			continue;

		struct slow_event event = event_of(search, TRIGGER_WAIT, wait->thread, wait->start_ns,
						   wait->end_ns - wait->start_ns, wait->flags);
		if (is_new_and_slow(search, &event) &&
		    (wait->state != STATE_BLOCKED || !is_idle(search, wait)))
			vector_push(&search->found, event);
	}
}

static int compare_lengths(const void *left, const void *right)
{
	const struct slow_event *a = left, *b = right;

	return COMPARE(b->end_ns - b->start_ns, a->end_ns - a->start_ns) ?: COMPARE(a->start_ns, b->start_ns);
}

slow_event_list slow_events_find(const struct profile *profile, const struct triggers *triggers,
				 uint64_t since_ns)
{
	struct search search = {.profile = profile, .triggers = triggers, .since_ns = since_ns};

	find_requests(&search);
	find_syscalls(&search);
	find_waits(&search);
	wait_sites_free(search.sites);
	wait_kinds_free(search.wait_kinds);
	paths_free(search.paths);
	vector_sort(&search.found, compare_lengths);
	return search.found;
}

// What a report on that event alone would lead with, or NULL.
static char *cause_of(const struct profile *profile, const struct slow_event *event)
{
	struct query query = {.from_ns = saturating_sub(event->start_ns, profile->info.start_ns),
			      .to_ns = saturating_sub(event->end_ns, profile->info.start_ns)};
	int32_t tid = event->tid;

	if (event->kind == TRIGGER_REQUEST) {
		query.only_requests = true;
		query.slower_than_ns = event->end_ns - event->start_ns - 1;
	} else {
		query.tids.items = &tid;
		query.tids.count = 1;
		query.not_idle = "^"; // A sleep may be a slow call and yet idle.
	}

	AUTO(selection) struct selection *selection = selection_new(profile, &query, NULL);
	if (!selection || !selection->total.weight)
		return NULL;

	AUTO(overview) struct overview *overview = overview_new(
		selection, (struct overview_options){.few = FEW_THREADS, .causes = CAUSES_SHOWN});
	return verdict_main_cause(overview);
}

char *slow_events_text(const struct profile *profile, const slow_event_list *events)
{
	static const char *const nouns[TRIGGER_KIND_COUNT] = {"request", "system call", "wait"};
	const struct slow_event *event = events->items;
	AUTO_FREE char *cause = cause_of(profile, event);
	AUTO_FREE char *others = events->count > 1 ? format_string("%s slow events, the longest ",
								   format_count(events->count).text)
						   : copy_string("");
	AUTO_FREE char *thread = event->tid ? format_string(" in thread %d", event->tid) : copy_string("");
	AUTO_FREE char *when =
		event->start_ns < profile->info.start_ns || event->began_earlier
			? copy_string("before this file")
			: format_string("at %.3f s",
					(double)(event->start_ns - profile->info.start_ns) / NS_PER_S);

	return format_string(
		"Triggered by %sa %s of %s%s%s, which began %s%s%s%s", others, nouns[event->kind],
		event->began_earlier || event->is_unfinished ? "at least " : "",
		format_duration(event->end_ns - event->start_ns).text, thread, when,
		event->is_unfinished ? " and had not ended" : "", cause ? ": " : ".", cause ?: "");
}
