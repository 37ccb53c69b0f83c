// A recording as a page. web/recording.js reads these tables, and names their columns.
#include "analysis/summary/overview.h"
#include "analysis/summary/syscall_text.h"
#include "analysis/waits/idle.h"
#include "base/number.h"
#include "export/coarsen_slices.h"
#include "export/export.h"
#include "export/html_page.h"
#include "export/site_tree.h"
#include "export/slice_categories.h"
#include "store/format.h"

enum {
	// A page of a million slices is about 10 MB, and opens in under two seconds. More are merged.
	MAIN_SLICES_WANTED = 1200000,
	OTHER_SLICES_WANTED = 200000, // For each view and event that the page does not open with.
				      // Times are most of a page's size. Above this many slices they are
				      // rounded to a sixteenth of a typical slice, which is less than a pixel
				      // until few slices are in view. Weights are always exact.
	FINE_SLICES_MAX = 100000,
	UNITS_PER_SLICE = 16,
	EVENTS_MAX = 64, // Each takes a pass over the profile, and a perf.data can name thousands.
};

// One view of one event.
struct dataset {
	enum view view;
	const char *event;
	bool in_ns, is_wall_time;
	uint64_t unit_ns, merged_ns;
	uint64_t previous_end; // Of the last slice written, in units.
};

struct page {
	FILE *out;
	const struct selection *chosen; // What the page opens with.
	const struct profile *profile;
	struct site_tree tree;
	struct intern_table strings;
	struct id_map string_of_id, string_of_lock;
	uint32_t string_of_waker_kind[WAKER_KIND_COUNT];
	struct table_builder table;
	VECTOR(struct dataset) datasets;
	bool *idle; // Of each thread.
	char *verdict;
};

static void page_free(struct page *page)
{
	site_tree_free(&page->tree);
	intern_table_free(&page->strings);
	id_map_free(&page->string_of_id);
	id_map_free(&page->string_of_lock);
	table_builder_free(&page->table);
	vector_free(&page->datasets);
	free(page->idle);
	free(page->verdict);
}
DEFINE_AUTO_VALUE(page)

static uint32_t text_index(struct page *page, const char *text)
{
	return intern(&page->strings, text, strlen(text));
}

static uint32_t string_index(struct page *page, string_id id)
{
	uint32_t index = id ? id_map_get(&page->string_of_id, id) : 0;

	if (id && !index) {
		index = text_index(page, catalog_text(page->profile->catalog, id));
		id_map_set(&page->string_of_id, id, index);
	}
	return index;
}

static uint32_t lock_index(struct page *page, frame_id lock)
{
	if (lock && !id_map_get(&page->string_of_lock, lock)) {
		AUTO_FREE char *name = lock_name(page->profile->catalog, lock);

		id_map_set(&page->string_of_lock, lock, text_index(page, name));
	}
	return lock ? id_map_get(&page->string_of_lock, lock) : 0;
}

// For a waker that is no thread in the recording.
static uint32_t waker_index(struct page *page, const struct interval *interval)
{
	uint32_t *of_kind = &page->string_of_waker_kind[interval->waker_kind];

	if (interval->waker_name)
		return string_index(page, interval->waker_name);
	return *of_kind = *of_kind ?: text_index(page, waker_name(page->profile, interval));
}

static uint64_t page_time(const struct page *page, uint64_t time_ns)
{
	return saturating_sub(time_ns, page->profile->info.start_ns);
}

#define ADD_ROW(page, ...)                                                                                   \
	do {                                                                                                 \
		uint64_t row_[] = {__VA_ARGS__};                                                             \
		(page)->table.column_count = COUNT_OF(row_);                                                 \
		table_add_row(&(page)->table, row_);                                                         \
	} while (0)

static void add_slice(struct page *page, struct dataset *dataset, const struct slice *slice)
{
	static const struct interval merged;
	// An interval's details show only on the timeline, and the page has none for blame.
	const struct interval *interval =
		slice->interval && dataset->view != VIEW_BLAME ? slice->interval : &merged;
	uint64_t unit_ns = dataset->unit_ns;
	uint64_t start = page_time(page, slice->start_ns) / unit_ns,
		 end = page_time(page, slice->end_ns) / unit_ns;
	bool is_exact = interval != &merged && is_exact_wait(slice);

	ADD_ROW(page, slice->thread, string_index(page, slice->name),
		zigzag((uint64_t)slice->waiter - slice->thread), zigzag(start - dataset->previous_end),
		zigzag(end - start - slice->weight / unit_ns), slice->weight,
		site_tree_add(&page->tree, slice->stack), category_of(slice), slice->count,
		(interval->flags & ~INTERVAL_EXACT) | is_exact, string_index(page, interval->syscall),
		lock_index(page, interval->lock),
		interval->waker_kind == WAKER_THREAD ? interval->waker_thread + 1 : 0,
		interval->waker_kind && interval->waker_kind != WAKER_THREAD ? waker_index(page, interval)
									     : 0,
		site_tree_add(&page->tree, interval->waker_stack));
	dataset->previous_end = end;
}

// The nanoseconds in one unit of the page's times.
static uint64_t choose_unit(const struct selection *selection, size_t count, uint64_t merged_ns)
{
	uint64_t typical_ns = selection->profile->info.period_ns ?: NS_PER_MS;

	if (count <= FINE_SLICES_MAX)
		return 1;
	if (selection->in_ns)
		typical_ns = MIN(typical_ns, selection->total.weight / count);
	return 1 + MAX(typical_ns, merged_ns) / UNITS_PER_SLICE;
}

static void add_coarse_slices(struct page *page, struct dataset *dataset, const struct selection *selection,
			      size_t wanted)
{
	AUTO(vector) slice_list slices = {0};

	vector_reserve(&slices, selection->picks.count);
	selection_for_each (slice, selection)
		vector_push(&slices, *slice);
	dataset->merged_ns = coarsen(&slices, wanted, selection->to_ns - selection->from_ns);
	dataset->unit_ns = choose_unit(selection, slices.count, dataset->merged_ns);
	vector_for_each (slice, &slices)
		add_slice(page, dataset, slice);
}

// Judging the waits is the costly part of both the verdict and the idle threads, so they share it.
static void summarise(struct page *page, const struct selection *selection, bool is_wall)
{
	AUTO(overview) struct overview *overview = overview_new(
		selection, (struct overview_options){.few = FEW_THREADS, .causes = CAUSES_SHOWN});

	page->verdict = copy_string(overview->verdict.text);
	if (is_wall)
		page->idle = find_idle_threads(selection, overview->rows.judgements);
}

static bool add_dataset(struct page *page, const struct selection *selection, struct error *err)
{
	bool is_wall_time = selection->counter == WALL_TIME,
	     is_wall = is_wall_time && selection->query->view == VIEW_WALL;
	struct dataset dataset = {.view = selection->query->view,
				  .event = selection->event,
				  .in_ns = selection->in_ns,
				  .is_wall_time = is_wall_time};
	size_t wanted = is_wall || selection == page->chosen ? MAIN_SLICES_WANTED : OTHER_SLICES_WANTED;
	AUTO_FREE char *name = format_string("slices-%zu", page->datasets.count);

	if (selection == page->chosen) {
		summarise(page, selection, is_wall);
	} else if (is_wall) {
		AUTO_FREE uint8_t *judgements = judge_slices(selection);

		page->idle = find_idle_threads(selection, judgements);
	}
	page->table.delta_columns = 1 << 0 | 1 << 1; // The thread and its name.
	if (selection->picks.count > wanted) {
		add_coarse_slices(page, &dataset, selection, wanted);
	} else {
		dataset.unit_ns = choose_unit(selection, selection->picks.count, 0);
		selection_for_each (slice, selection)
			add_slice(page, &dataset, slice);
	}
	vector_push(&page->datasets, dataset);
	return page_add_table(page->out, name, &page->table, err);
}

// Adds another view or event, with the same filters. Does nothing if the recording cannot give it.
static bool add_other_dataset(struct page *page, enum view view, uint16_t counter, struct error *err)
{
	const struct profile *profile = page->profile;
	struct query query = *page->chosen->query;

	if (view == query.view && selection_has_counter(page->chosen, counter))
		return true;
	query.view = view;
	query.event = counter == WALL_TIME
			      ? NULL
			      : catalog_text(profile->catalog, profile->info.counters.items[counter].name);
	AUTO(selection) struct selection *selection = selection_new(profile, &query, NULL);
	return !selection || selection->counter != counter || add_dataset(page, selection, err);
}

static bool add_datasets(struct page *page, struct error *err)
{
	bool sampled[EVENTS_MAX] = {false};

	if (!add_dataset(page, page->chosen, err))
		return false;
	for (enum view view = VIEW_WALL; view <= VIEW_CRITICAL_PATH; view++)
		if (!add_other_dataset(page, view, WALL_TIME, err))
			return false;
	vector_for_each (interval, &page->profile->intervals)
		if (interval->counter < EVENTS_MAX)
			sampled[interval->counter] = true;
	for (unsigned counter = 0; counter < EVENTS_MAX; counter++)
		if (sampled[counter] && !add_other_dataset(page, VIEW_WALL, counter, err))
			return false;
	return true;
}

static bool add_syscalls(struct page *page, struct error *err)
{
	page->table.delta_columns = 1 << 1; // The start.
	vector_for_each (call, &page->profile->syscalls) {
		if (!selection_allows_syscall(page->chosen, call))
			continue;

		AUTO_FREE char *result = syscall_result_text(page->profile->catalog, call);
		ADD_ROW(page, call->thread, page_time(page, call->start_ns), call->duration_ns,
			site_tree_add(&page->tree, call->stack), string_index(page, call->syscall),
			string_index(page, call->arguments), text_index(page, result));
	}
	return page_add_table(page->out, "calls", &page->table, err);
}

static bool add_threads(struct page *page, struct error *err)
{
	page->table.delta_columns = 0;
	for (size_t i = 0; i < page->profile->threads.count; i++) {
		const struct thread *thread = &page->profile->threads.items[i];

		ADD_ROW(page, zigzag(thread->pid), zigzag(thread->tid), (uint32_t)(thread->parent + 1),
			string_index(page, thread->name), page->idle && page->idle[i]);
	}
	return page_add_table(page->out, "threads", &page->table, err);
}

static bool add_stacks(struct page *page, struct error *err)
{
	const struct site_tree *tree = &page->tree;

	page->table.delta_columns = 0;
	vector_for_each (function, &tree->paths->functions)
		ADD_ROW(page, text_index(page, function->name), text_index(page, function->module),
			function->kind, function->inlined, function->named);
	if (!page_add_table(page->out, "functions", &page->table, err))
		return false;
	vector_for_each (site, &tree->sites)
		ADD_ROW(page, site->function, string_index(page, site->file), site->line);
	if (!page_add_table(page->out, "sites", &page->table, err))
		return false;
	for (size_t i = 0; i < tree->nodes.count; i++)
		ADD_ROW(page, i + 1 - tree->nodes.items[i].caller, tree->nodes.items[i].site);
	return page_add_table(page->out, "nodes", &page->table, err);
}

static void describe_info(struct json *json, const struct page *page)
{
	const struct profile_info *info = &page->profile->info;
	const struct catalog *catalog = page->profile->catalog;

	json_string(json, "command", catalog_text(catalog, info->command));
	json_string(json, "backend", catalog_text(catalog, info->backend));
	json_string(json, "host", catalog_text(catalog, info->host));
	json_unsigned(json, "startUnixMs", info->start_unix_ns / NS_PER_MS);
	json_unsigned(json, "fromNs", page_time(page, page->chosen->from_ns));
	json_unsigned(json, "toNs", page_time(page, page->chosen->to_ns));
	json_unsigned(json, "stacks", info->stacks);
	json_unsigned(json, "completeStacks", info->complete_stacks);
	json_unsigned(json, "lostRecords", info->lost_records);
	json_bool(json, "finished", info->finished);
	json_bool(json, "filtered", query_is_filtered(page->chosen->query));
	json_array(json, "notes");
	vector_for_each (note, &info->notes)
		json_string(json, NULL, catalog_text(catalog, *note));
	json_end_array(json);
}

static void describe(struct json *json, const void *context)
{
	const struct page *page = context;

	json_string(json, "kind", "recording");
	describe_info(json, page);
	json_string(json, "verdict", page->verdict);
	json_array(json, "categories");
	for (unsigned i = 0; i < CATEGORY_COUNT; i++) {
		json_object(json, NULL);
		json_string(json, "name", category_name(i));
		json_string(json, "state", state_name(category_state(i)));
		json_end_object(json);
	}
	json_end_array(json);
	json_for_each (dataset, &page->datasets, json, "datasets") {
		json_string(json, "view", view_name(dataset->view));
		json_string(json, "event", dataset->event);
		json_bool(json, "inNs", dataset->in_ns);
		json_bool(json, "isWallTime", dataset->is_wall_time);
		json_unsigned(json, "unitNs", dataset->unit_ns);
		json_unsigned(json, "mergedNs", dataset->merged_ns);
	}
	json_array(json, "strings");
	vector_for_each (string, &page->strings.values)
		json_string(json, NULL, string->bytes);
	json_end_array(json);
}

bool export_html(FILE *out, const struct selection *selection, struct error *err)
{
	AUTO(page)
	struct page page = {.out = out,
			    .chosen = selection,
			    .profile = selection->profile,
			    .tree.paths = selection->paths};

	text_index(&page, "");
	page_begin(out);
	return add_datasets(&page, err) && add_syscalls(&page, err) && add_threads(&page, err) &&
	       add_stacks(&page, err) && page_end(out, describe, &page, err);
}
