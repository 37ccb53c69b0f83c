// Chooses the slow and the typical requests of each group, and has them compared.
#include "analysis/requests/latency.h"

#include "analysis/requests/extra_time_text.h"
#include "analysis/requests/parked_time.h"
#include "analysis/requests/request_slices.h"
#include "analysis/waits/wakeup_graph.h"
#include "base/number.h"
#include "base/text.h"

enum {
	SLOW_FACTOR = 2, // A slow request takes at least this many times the median.
	// A share of so many requests is known to within 1%, and more would only take longer.
	COMPARED_MAX = 10000,
	CAUSE_PERCENT = 15, // Of the extra time. As in the report, this keeps it to a few findings.
	BLAME_STEP_LIMIT = 1 << 18,
	// A delay that recurs matters if it reaches the p99, give or take: one request in 200, and not just a
	// few.
	RECURRING_DIVISOR = 200,
	RECURRING_COUNT_LEAST = 10,
	NEIGHBOURS_SEARCHED_MAX = 256,
};

// On any machine, a request now and then waits out another thread's time slice or two, of up to 4 ms each.
// A rare delay is a finding only above that, and a recurring one only if a sample can fall into it.
static const uint64_t RARE_DELAY_LEAST_NS = 10 * NS_PER_MS, RECURRING_DELAY_LEAST_NS = NS_PER_MS;

struct explainer {
	const struct selection *selection;
	struct collapsed_paths *collapsed_paths;
	struct request_slicer slicer;
	struct wakeup_graph *graph;
};

static void request_time_free(struct request_time *time)
{
	vector_free(&time->slices);
}
DEFINE_AUTO_VALUE(request_time)

// Of a group's `kept`, which are slowest first.
struct request_range {
	const struct request *const *first, *const *end;
};

static struct request_range requests_between(const struct request_group *group, uint64_t least_ns,
					     uint64_t most_ns)
{
	const struct request *const *last = group->kept.items + group->kept.count;
	struct request_range range = {group->kept.items, NULL};

	while (range.first < last && (*range.first)->duration_ns > most_ns)
		range.first++;
	for (range.end = range.first; range.end < last && (*range.end)->duration_ns >= least_ns;)
		range.end++;
	return range;
}

// Their number, least duration and mean.
static struct slow_tier count_requests(struct request_range range)
{
	struct slow_tier tier = {0};
	double total_ns = 0;

	for (; range.first < range.end; range.first++) {
		tier.count += (*range.first)->count;
		tier.least_ns = (*range.first)->duration_ns;
		total_ns += (double)tier.least_ns * (*range.first)->count;
	}
	tier.mean_ns = tier.count ? (uint64_t)(total_ns / (double)tier.count) : 0;
	return tier;
}

// Outside the wall view, each wait is replaced by what it waited for.
static struct request_time time_of(const struct explainer *explainer, struct request_range range)
{
	size_t count = (size_t)(range.end - range.first);
	AUTO(vector) request_list chosen = {0};
	struct request_time time = {0};

	for (size_t i = 0; i < count; i += howmany(count, COMPARED_MAX)) {
		vector_push(&chosen, range.first[i]);
		time.count += range.first[i]->count;
	}
	request_slices(&explainer->slicer, &chosen, &time.slices);
	if (explainer->selection->query->view != VIEW_WALL)
		wakeup_graph_replace_waits(explainer->graph, &time.slices, BLAME_STEP_LIMIT);
	return time;
}

static struct latency_cause put_in_words(const struct explainer *explainer, const struct extra_time *time)
{
	struct latency_cause cause = {*time, extra_time_text(explainer->selection, time)};

	cause.time.slices = (slice_list){0};
	return cause;
}

// Two ways to one place, as to a lock that is taken in two steps, read alike and are one cause.
static void merge_alike(const struct explainer *explainer, struct extra_times *found)
{
	struct extra_time *times = found->all.items;

	for (size_t i = 0; i < found->all.count; i++) {
		AUTO_FREE char *text = extra_time_text(explainer->selection, &times[i]);

		for (size_t other = found->all.count; --other > i;) {
			AUTO_FREE char *other_text = extra_time_text(explainer->selection, &times[other]);

			if (strcmp(text, other_text) != 0)
				continue;
			times[i].extra_ns += times[other].extra_ns;
			vector_append(&times[i].slices, times[other].slices.items, times[other].slices.count);
			vector_free(&times[other].slices);
			times[other] = times[--found->all.count];
		}
	}
	extra_times_sort(found);
}

// What most of the time went to, if it has at least `least_ns` for each request.
static struct latency_cause main_cause(const struct explainer *explainer, const struct request_time *time,
				       uint64_t least_ns)
{
	AUTO(extra_times)
	struct extra_times found = extra_times_find(explainer->selection, explainer->collapsed_paths, time,
						    &(struct request_time){0}, least_ns);

	return found.all.count && found.all.items[0].extra_ns >= least_ns
		       ? put_in_words(explainer, found.all.items)
		       : (struct latency_cause){0};
}

static struct latency_cause find_behind(const struct explainer *explainer, const struct extra_time *wait,
					uint64_t count)
{
	AUTO(request_time) struct request_time blamed = {.count = count};

	if (wait->state != STATE_BLOCKED || wait->waker_kind != WAKER_THREAD ||
	    explainer->selection->query->view != VIEW_WALL)
		return (struct latency_cause){0};
	wakeup_graph_blame(explainer->graph, &wait->slices, BLAME_STEP_LIMIT, &blamed.slices);

	struct latency_cause cause = main_cause(explainer, &blamed, wait->extra_ns / 3);
	if (cause.time.other_thread == NO_THREAD)
		free(TAKE(cause.text));
	return cause;
}

// Whether its thread began another request during it. The profile's requests are in order of their starts.
static bool shares_thread(const struct profile *profile, const struct request *request)
{
	size_t later = (size_t)(profile->requests.items + profile->requests.count - request) - 1;

	for (const struct request *other = request + 1;
	     other <= request + MIN(later, NEIGHBOURS_SEARCHED_MAX); other++)
		if (other->thread == request->last_thread &&
		    other->start_ns < request->start_ns + request->duration_ns)
			return true;
	return false;
}

static bool is_worth_explaining(const struct group_latency *latency, const struct slow_tier *tier)
{
	uint64_t delay_ns = saturating_sub(tier->mean_ns, latency->typical_ns);

	return delay_ns >= RARE_DELAY_LEAST_NS ||
	       (delay_ns >= RECURRING_DELAY_LEAST_NS && tier->count >= RECURRING_COUNT_LEAST &&
		tier->count >= latency->group->durations.count / RECURRING_DIVISOR);
}

// If the requests were parked for most of their delay, what threads did meanwhile is beside the point.
static bool explain_as_parked(const struct explainer *explainer, struct request_range range,
			      uint64_t delay_ns, struct slow_tier *tier)
{
	AUTO(vector) request_list slow = {0};
	struct extra_time parked;

	vector_append(&slow, range.first, (size_t)(range.end - range.first));
	if (!parked_time_find(explainer->selection, explainer->collapsed_paths, &slow, &parked) ||
	    parked.extra_ns < delay_ns / 2)
		return false;
	parked.extra_ns = MIN(parked.extra_ns, delay_ns);
	vector_push(&tier->causes, (struct explained_cause){.own = put_in_words(explainer, &parked)});
	return true;
}

static struct slow_tier explain_tier(const struct explainer *explainer, const struct group_latency *latency,
				     struct request_range range, const struct request_time *typical)
{
	const struct profile *profile = explainer->selection->profile;
	struct slow_tier tier = count_requests(range);
	uint64_t least_ns = scale(saturating_sub(tier.mean_ns, latency->typical_ns), CAUSE_PERCENT, 100),
		 sharing = 0;

	if (!explainer->selection->query->only_requests && !is_worth_explaining(latency, &tier))
		return tier;

	AUTO(request_time) struct request_time slow = time_of(explainer, range);
	AUTO(extra_times)
	struct extra_times found =
		extra_times_find(explainer->selection, explainer->collapsed_paths, &slow, typical, least_ns);
	merge_alike(explainer, &found);
	// A reply that is awaited was measured, and not sampled.
	bool awaits_reply =
		found.all.count &&
		profile->catalog->targets.items[found.all.items[0].target].role == ROLE_AWAITING_REPLY;
	if (!awaits_reply &&
	    explain_as_parked(explainer, range, saturating_sub(tier.mean_ns, latency->typical_ns), &tier))
		return tier;
	vector_for_each (time, &found.all)
		vector_push(&tier.causes, (struct explained_cause){put_in_words(explainer, time),
								   find_behind(explainer, time, slow.count)});
	for (; range.first < range.end; range.first++)
		if ((*range.first)->call_ns < (*range.first)->duration_ns / 2 &&
		    shares_thread(profile, *range.first))
			sharing += (*range.first)->count;
	tier.shares_thread = sharing > tier.count / 2;
	return tier;
}

// Many slight delays must not drown one long stall, nor one stall many long delays. So each request weighs
// its duration squared, and the tier reaches down to half of the median by that weight.
static uint64_t tier_floor_ns(struct request_range candidates)
{
	double total = 0, so_far = 0;

	for (int pass = 0; pass < 2; pass++) {
		for (const struct request *const *at = candidates.first; at < candidates.end; at++) {
			double weight =
				(double)(*at)->duration_ns * (double)(*at)->duration_ns * (*at)->count;

			*(pass ? &so_far : &total) += weight;
			if (pass && so_far >= total / 2)
				return (*at)->duration_ns / 2;
		}
	}
	return 0;
}

static void explain_tiers(const struct explainer *explainer, struct group_latency *latency)
{
	const struct request_group *group = latency->group;
	const struct query *query = explainer->selection->query;
	uint64_t slow_ns = query->only_requests ? query->slower_than_ns + 1 : group->p50_ns * SLOW_FACTOR + 1;
	// The percentiles are rounded, and the requests that they come from must be among these.
	uint64_t low_ns = histogram_percentile(&group->durations, 25),
		 high_ns = histogram_percentile(&group->durations, 75);
	struct request_range middle =
		requests_between(group, low_ns - low_ns / 128, MIN(high_ns + high_ns / 128, slow_ns - 1));
	AUTO(request_time) struct request_time typical = time_of(explainer, middle);
	uint64_t most_ns = UINT64_MAX;

	latency->typical_ns = count_requests(middle).mean_ns;
	for (size_t i = 0; i < SLOW_TIERS && most_ns >= slow_ns; i++) {
		uint64_t floor_ns =
			query->only_requests ? 0 : tier_floor_ns(requests_between(group, slow_ns, most_ns));

		floor_ns = MAX(floor_ns, slow_ns);
		latency->tiers[i] = explain_tier(explainer, latency,
						 requests_between(group, floor_ns, most_ns), &typical);
		most_ns = floor_ns - 1;
	}
}

// A request that is shorter than two sampling periods has too few samples to show where it ran.
static void list_slowest(const struct explainer *explainer, struct group_latency *latency, size_t limit)
{
	const request_list *kept = &latency->group->kept;

	for (size_t i = 0; i < MIN(kept->count, limit); i++) {
		struct slowest_request slowest = {.request = kept->items[i]};
		AUTO(request_time)
		struct request_time time =
			time_of(explainer, (struct request_range){kept->items + i, kept->items + i + 1});

		vector_for_each (slice, &time.slices)
			slowest.state_ns[slice->state] += slice->weight / time.count;
		slowest.cause = main_cause(explainer, &time,
					   MAX(slowest.request->duration_ns / 3,
					       2 * explainer->selection->profile->info.period_ns));
		vector_push(&latency->slowest, slowest);
	}
}

// 1 us, 2 us, 5 us, 10 us and so on.
uint64_t latency_next_edge_ns(uint64_t edge_ns)
{
	uint64_t leading = edge_ns;

	while (leading >= 10)
		leading /= 10;
	return !edge_ns ? NS_PER_US : leading == 2 ? edge_ns / 2 * 5 : edge_ns * 2;
}

static void fill_bins(struct group_latency *latency)
{
	const request_list *kept = &latency->group->kept;
	struct latency_bin bin = {.to_ns = latency_next_edge_ns(0)};

	for (size_t i = kept->count; i-- > 0;) {
		while (kept->items[i]->duration_ns >= bin.to_ns) {
			if (bin.count || latency->bins.count)
				vector_push(&latency->bins, bin);
			bin = (struct latency_bin){bin.to_ns, latency_next_edge_ns(bin.to_ns), 0};
		}
		bin.count += kept->items[i]->count;
	}
	if (bin.count)
		vector_push(&latency->bins, bin);
}

struct latency latency_find(const struct selection *selection, struct collapsed_paths *collapsed_paths,
			    struct latency_options options)
{
	const struct profile *profile = selection->profile;
	struct latency latency = {.groups = request_groups_find(profile, selection->query)};

	if (!latency.groups.all.count)
		return latency;

	AUTO(interval_index) struct interval_index *interval_index = interval_index_new(profile);
	AUTO(wakeup_graph) struct wakeup_graph *graph = wakeup_graph_new(profile, interval_index);
	AUTO(arena) struct arena intervals = {0};
	struct explainer explainer = {
		selection, collapsed_paths, {profile, interval_index, &intervals, false}, graph};

	for (size_t i = 0; i < MIN(latency.groups.all.count, options.groups); i++) {
		struct group_latency explained = {.group = &latency.groups.all.items[i]};

		fill_bins(&explained);
		if (explained.group->kept.count)
			explain_tiers(&explainer, &explained);
		list_slowest(&explainer, &explained, options.slowest);
		vector_push(&latency.explained, explained);
	}
	return latency;
}

static void tier_free(struct slow_tier *tier)
{
	vector_for_each (cause, &tier->causes) {
		free(cause->own.text);
		free(cause->behind.text);
	}
	vector_free(&tier->causes);
}

void latency_free(struct latency *latency)
{
	vector_for_each (explained, &latency->explained) {
		for (size_t i = 0; i < SLOW_TIERS; i++)
			tier_free(&explained->tiers[i]);
		vector_for_each (slowest, &explained->slowest)
			free(slowest->cause.text);
		vector_free(&explained->slowest);
		vector_free(&explained->bins);
	}
	vector_free(&latency->explained);
	request_groups_free(&latency->groups);
}

char *request_group_text(const struct catalog *catalog, const struct request_group *group)
{
	AUTO_FREE char *name = text_safe(catalog_text(catalog, group->name), NULL);
	uint64_t count = group->durations.count;

	if (!count)
		return format_string("%s: no request was answered", name);
	return format_string("%s: %s request%s; p50 %s, p99 %s, max %s", name, format_count(count).text,
			     plural(count), format_duration(group->p50_ns).text,
			     format_duration(group->p99_ns).text,
			     format_duration(group->durations.most).text);
}
