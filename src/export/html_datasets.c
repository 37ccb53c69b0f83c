// Makes each view and event, each thread's critical path, and the time in each tail of the requests.
#include "export/html_datasets.h"

#include "analysis/waits/idle.h"

// These keep a page near 15 MB at most: a million slices are about 10 MB, and open in under two seconds.
enum {
	MAIN_SLICES_WANTED = 1200000,
	OTHER_SLICES_WANTED = 200000,  // For each view and event that the page does not open with.
	REQUEST_SLICES_WANTED = 50000, // For each choice of requests.
	// Other threads' paths get half of what wall time leaves of its slices, and so do the choices of
	// requests. Each gets at least this many.
	SPARE_SLICES_LEAST = 80000,
	// A selection takes a pass over the profile, however little it keeps. To bound that time too, so many
	// intervals count as one slice.
	INTERVALS_PER_SLICE = 256,
	EVENTS_MAX = 64, // Each takes such a pass, and a perf.data can name thousands.
};

struct maker {
	struct datasets *datasets;
	struct html_writer *writer;
	const struct overview *overview;
	size_t spare_slices;
	bool has_holes;
};

static size_t slices_wanted(const struct maker *maker, const struct selection *selection, int bin)
{
	if (bin != NO_BIN)
		return REQUEST_SLICES_WANTED;
	if (selection->query->other_paths_limit)
		return maker->spare_slices + OTHER_SLICES_WANTED;
	return selection == maker->writer->chosen ||
			       (selection->counter == WALL_TIME && selection->query->view == VIEW_WALL)
		       ? MAIN_SLICES_WANTED
		       : OTHER_SLICES_WANTED;
}

// Takes what other tables need from the wall view of wall time.
static bool use_wall_time(struct maker *maker, const struct selection *selection, const uint8_t *judgements,
			  struct error *err)
{
	size_t count = selection->picks.count;

	maker->datasets->idle_threads = find_idle_threads(selection, judgements);
	maker->spare_slices = MAX(SPARE_SLICES_LEAST, saturating_sub(MAIN_SLICES_WANTED, count) / 2);
	maker->has_holes = count <= MAIN_SLICES_WANTED; // Merged slices cannot be cut exactly anyway.
	return !maker->has_holes || html_add_holes(maker->writer, selection, err);
}

static bool add_dataset(struct maker *maker, const struct selection *selection, int bin, struct error *err)
{
	struct datasets *datasets = maker->datasets;
	const struct query *query = selection->query;
	AUTO_FREE char *name = format_string("slices-%zu", datasets->all.count);
	// Judging the waits is costly, and the overview has done it for its own selection.
	AUTO_FREE uint8_t *own = selection == maker->overview->selection ? NULL : judge_slices(selection);
	const uint8_t *judgements = own ?: maker->overview->rows.judgements;
	struct dataset dataset = {.view = query->view,
				  .event = selection->event,
				  .counter = selection->counter,
				  .in_ns = selection->in_ns,
				  .in_requests = query->only_requests,
				  .has_other_paths = query->other_paths_limit,
				  .bin = bin,
				  .table = html_add_slices(maker->writer, &datasets->awaited, selection,
							   judgements, slices_wanted(maker, selection, bin))};

	vector_push(&datasets->all, dataset);
	if (!html_end_table(maker->writer, name, err))
		return false;
	return bin != NO_BIN || selection->counter != WALL_TIME || query->view != VIEW_WALL ||
	       use_wall_time(maker, selection, judgements, err);
}

// The page's own filters, for another view or event.
static struct query query_for(const struct maker *maker, enum view view, uint16_t counter)
{
	const struct profile *profile = maker->writer->profile;
	struct query query = *maker->writer->chosen->query;

	query.view = view;
	query.event = counter == WALL_TIME
			      ? NULL
			      : catalog_text(profile->catalog, profile->info.counters.items[counter].name);
	return query;
}

// Does nothing if the recording cannot give it.
static bool add_view(struct maker *maker, enum view view, uint16_t counter, struct error *err)
{
	const struct selection *chosen = maker->writer->chosen;
	struct query query = query_for(maker, view, counter);

	if (view == chosen->query->view && selection_has_counter(chosen, counter))
		return true;
	AUTO(selection) struct selection *selection = selection_new(chosen->profile, &query, NULL);
	return !selection || selection->counter != counter || add_dataset(maker, selection, NO_BIN, err);
}

static bool add_views(struct maker *maker, struct error *err)
{
	bool sampled[EVENTS_MAX] = {false};

	if (!add_dataset(maker, maker->writer->chosen, NO_BIN, err))
		return false;
	for (enum view view = VIEW_WALL; view <= VIEW_CRITICAL_PATH; view++)
		if (!add_view(maker, view, WALL_TIME, err))
			return false;
	vector_for_each (interval, &maker->writer->profile->intervals)
		if (interval->counter < EVENTS_MAX)
			sampled[interval->counter] = true;
	for (unsigned counter = 0; counter < EVENTS_MAX; counter++)
		if (sampled[counter] && !add_view(maker, VIEW_WALL, counter, err))
			return false;
	return maker->has_holes || html_add_holes(maker->writer, NULL, err);
}

static bool add_other_paths(struct maker *maker, struct error *err)
{
	struct query query = query_for(maker, VIEW_CRITICAL_PATH, WALL_TIME);

	if (query.only_requests) // The paths are then the requests'.
		return true;
	query.other_paths_limit = maker->spare_slices;
	AUTO(selection) struct selection *selection = selection_new(maker->writer->profile, &query, NULL);
	return !selection || add_dataset(maker, selection, NO_BIN, err);
}

// The bins are those of `dwell latency`, up to the last that has a request.
static void find_requests(struct datasets *datasets, const struct selection *chosen)
{
	const struct query *query = chosen->query;

	vector_for_each (request, &chosen->profile->requests) {
		if (!query_allows_request(query, chosen->profile, request) ||
		    (query->only_requests && request->duration_ns <= query->slower_than_ns))
			continue;
		vector_push(&datasets->requests, request);

		size_t bin = 0;
		for (uint64_t from_ns = 0;; from_ns = datasets->bins.items[bin++].to_ns) {
			if (bin == datasets->bins.count)
				vector_push(
					&datasets->bins,
					(struct latency_bar){from_ns, latency_next_edge_ns(from_ns), false});
			// In a damaged file, a duration may be past the last edge that fits.
			if (request->duration_ns < datasets->bins.items[bin].to_ns ||
			    datasets->bins.items[bin].to_ns <= from_ns)
				break;
		}
		datasets->bins.items[bin].has_requests = true;
	}
}

// Adds what --slower-than gives at the bin's lower edge, and adds its cost to `spent`.
static bool add_tail(struct maker *maker, struct dataset whole, int bin, size_t *spent, struct error *err)
{
	struct datasets *datasets = maker->datasets;
	const struct profile *profile = maker->writer->profile;
	struct query query = query_for(maker, whole.view, whole.counter);

	query.only_requests = true;
	query.slower_than_ns =
		MAX(query.slower_than_ns, saturating_sub(datasets->bins.items[bin].from_ns, 1));
	AUTO(selection) struct selection *selection = selection_new(profile, &query, NULL);
	if (!selection)
		return true;
	for (size_t i = 0; i < maker->overview->syscalls.count; i++)
		if (datasets->call_bins[i] <= (uint32_t)bin &&
		    selection_allows_syscall(selection, maker->overview->syscalls.items[i]))
			datasets->call_bins[i] = bin + 1;
	if (!add_dataset(maker, selection, bin, err))
		return false;
	*spent += datasets->all.items[datasets->all.count - 1].table.count +
		  profile->intervals.count / INTERVALS_PER_SLICE;
	return true;
}

// The slowest requests matter most and take least room, so they come first.
static bool add_tails(struct maker *maker, size_t view_count, struct error *err)
{
	const struct datasets *datasets = maker->datasets;
	size_t spent = 0;

	for (int bin = (int)datasets->bins.count - 1; bin >= 0 && spent < maker->spare_slices; bin--)
		for (size_t i = 0; datasets->bins.items[bin].has_requests && i < view_count; i++)
			if (!add_tail(maker, datasets->all.items[i], bin, &spent, err))
				return false;
	return true;
}

bool datasets_write(struct datasets *datasets, struct html_writer *writer, const struct overview *overview,
		    struct error *err)
{
	struct maker maker = {datasets, writer, overview, .spare_slices = SPARE_SLICES_LEAST};

	datasets->call_bins = allocate(overview->syscalls.count, sizeof(*datasets->call_bins));
	find_requests(datasets, writer->chosen);
	if (!add_views(&maker, err))
		return false;

	size_t view_count = datasets->all.count;
	return add_other_paths(&maker, err) && add_tails(&maker, view_count, err) &&
	       awaited_table_write(&datasets->awaited, writer, err);
}

void datasets_describe(const struct datasets *datasets, struct json *json)
{
	json_for_each (dataset, &datasets->all, json, "datasets") {
		json_string(json, "view", view_name(dataset->view));
		json_string(json, "event", dataset->event);
		json_bool(json, "inNs", dataset->in_ns);
		json_bool(json, "isWallTime", dataset->counter == WALL_TIME);
		json_bool(json, "inRequests", dataset->in_requests);
		json_bool(json, "hasOtherPaths", dataset->has_other_paths);
		json_signed(json, "bin", dataset->bin);
		json_unsigned(json, "unitNs", dataset->table.unit_ns);
		json_unsigned(json, "mergedNs", dataset->table.merged_ns);
	}
	json_for_each (bin, &datasets->bins, json, "bins") {
		json_unsigned(json, "fromNs", bin->from_ns);
		json_unsigned(json, "toNs", bin->to_ns);
	}
}

void datasets_free(struct datasets *datasets)
{
	vector_free(&datasets->all);
	vector_free(&datasets->bins);
	vector_free(&datasets->requests);
	free(datasets->idle_threads);
	free(datasets->call_bins);
	awaited_table_free(&datasets->awaited);
}
