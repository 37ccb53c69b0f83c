// The Firefox Profiler's processed format. The profiler upgrades older versions as it loads them.
#include "base/number.h"
#include "export/export.h"
#include "export/firefox_tables.h"
#include "export/slice_categories.h"

enum {
	PROCESSED_VERSION = 48,
	GECKO_VERSION = 29,
	PHASE_INTERVAL = 1,
	// Long slices are cut into several samples, as the graph draws each sample as a point in time. That
	// is about one for each pixel of a wide screen, and fewer if there are over a hundred threads, to
	// keep the file small.
	CUTS_PER_THREAD = 2000,
	CUTS_IN_ALL = 200000,
};

struct sample {
	uint64_t time_ns, weight;
	uint32_t stack;
};

// A wait, a slow system call or a request.
struct marker {
	uint64_t start_ns, end_ns;
	const char *name, *syscall, *detail;
	stack_id stack;
	unsigned category;
	const struct slow_syscall *call;
	const struct request *request;
};

typedef VECTOR(struct marker) marker_list;

struct firefox {
	struct json json;
	const struct selection *selection;
	const struct profile *profile;
	uint64_t step_ns;
	marker_list *markers; // Of each thread.
};

static void write_time(struct firefox *firefox, const char *key, uint64_t time_ns)
{
	json_double(&firefox->json, key,
		    (double)saturating_sub(time_ns, firefox->profile->info.start_ns) / NS_PER_MS);
}

static void write_categories(struct json *json)
{
	// The first grey one is the profiler's default.
	static const char *const colors[CATEGORY_COUNT] = {
		[CATEGORY_RUNNING] = "orange",
		[CATEGORY_RUNNABLE] = "yellow",
		[CATEGORY_BLOCKED + WAIT_OTHER] = "grey",
		[CATEGORY_BLOCKED + WAIT_DISK] = "blue",
		[CATEGORY_BLOCKED + WAIT_LOCK] = "magenta",
		[CATEGORY_BLOCKED + WAIT_SLEEP] = "lightblue",
		[CATEGORY_BLOCKED + WAIT_POLL] = "darkgray",
		[CATEGORY_BLOCKED + WAIT_PIPE_OR_SOCKET] = "green",
		[CATEGORY_BLOCKED + WAIT_CHILD] = "brown",
		[CATEGORY_BLOCKED + WAIT_PAGE_FAULT] = "purple",
		[CATEGORY_BLOCKED + WAIT_CPU_QUEUE] = "yellow",
		[CATEGORY_BLOCKED + WAIT_STOPPED] = "red",
		[CATEGORY_BLOCKED + WAIT_RECLAIM] = "purple",
		[CATEGORY_BLOCKED + WAIT_SWAP] = "purple",
		[CATEGORY_BLOCKED + WAIT_GIL] = "magenta",
		[CATEGORY_BLOCKED + WAIT_SAFEPOINT] = "orange",
		[CATEGORY_LOST] = "red",
	};

	json_array(json, "categories");
	for (unsigned i = 0; i < CATEGORY_COUNT; i++) {
		json_object(json, NULL);
		json_string(json, "name", category_name(i));
		json_string(json, "color", colors[i]);
		FIREFOX_COLUMN(json, "subcategories", 1, json_string(json, NULL, "Other"));
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_marker_schema(struct json *json, const char *type, const char *label,
				const char *detail_label)
{
	static const char *const panels[] = {"marker-chart", "marker-table", "timeline-overview"};
	const char *const fields[][2] = {{"syscall", label}, {"detail", detail_label}};

	json_object(json, NULL);
	json_string(json, "name", type);
	json_string(json, "chartLabel", "{marker.data.syscall}");
	json_string(json, "tableLabel", "{marker.data.syscall} {marker.data.detail}");
	FIREFOX_COLUMN(json, "display", COUNT_OF(panels), json_string(json, NULL, panels[row]));
	json_array(json, "data");
	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		json_object(json, NULL);
		json_string(json, "key", fields[i][0]);
		json_string(json, "label", fields[i][1]);
		json_string(json, "format", "string");
		json_bool(json, "searchable", true);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void write_meta(struct firefox *firefox)
{
	const struct profile_info *info = &firefox->profile->info;
	struct json *json = &firefox->json;

	json_object(json, "meta");
	json_unsigned(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	json_unsigned(json, "version", GECKO_VERSION);
	json_string(json, "product",
		    info->command ? catalog_text(firefox->profile->catalog, info->command) : "dwell");
	json_string(json, "importedFrom", "dwell");
	json_double(json, "interval", (double)(info->period_ns ?: NS_PER_MS) / NS_PER_MS);
	json_double(json, "startTime", (double)info->start_unix_ns / NS_PER_MS);
	write_time(firefox, "profilingStartTime", firefox->selection->from_ns);
	write_time(firefox, "profilingEndTime", firefox->selection->to_ns);
	json_unsigned(json, "processType", 0);
	json_unsigned(json, "stackwalk", 1);
	json_bool(json, "symbolicated", true);
	json_bool(json, "usesOnlyOneStackType", true);
	json_bool(json, "sourceCodeIsNotOnSearchfox", true);
	write_categories(json);
	json_array(json, "markerSchema");
	write_marker_schema(json, "Wait", "System call", "Woken by");
	write_marker_schema(json, "SystemCall", "System call", "Arguments");
	write_marker_schema(json, "Request", "Port or function", "Remark");
	json_end_array(json);
	json_end_object(json);
}

static int compare_samples(const void *a, const void *b)
{
	return COMPARE(((const struct sample *)a)->time_ns, ((const struct sample *)b)->time_ns);
}

static void write_samples(struct firefox *firefox, struct firefox_tables *tables, const slice_list *slices)
{
	const struct selection *selection = firefox->selection;
	AUTO(vector) VECTOR(struct sample) samples = {0};
	struct json *json = &firefox->json;

	vector_for_each (slice, slices) {
		uint64_t length_ns = slice->end_ns - slice->start_ns;
		uint64_t pieces =
			MAX(1, MIN(MIN(length_ns, slice->weight) / firefox->step_ns, CUTS_PER_THREAD));
		uint32_t stack = firefox_stack(tables, slice->stack, category_of(slice));

		for (uint64_t piece = 0; piece < pieces; piece++)
			vector_push(&samples,
				    (struct sample){slice->start_ns + scale(length_ns, piece, pieces),
						    (slice->weight + piece) / pieces, stack});
	}
	vector_sort(&samples, compare_samples);
	firefox_begin_table(json, "samples", samples.count);
	json_string(json, "weightType", selection->in_ns ? "tracing-ms" : "samples");
	FIREFOX_COLUMN(json, "stack", samples.count, json_unsigned(json, NULL, samples.items[row].stack));
	FIREFOX_COLUMN(json, "time", samples.count, write_time(firefox, NULL, samples.items[row].time_ns));
	FIREFOX_COLUMN(json, "weight", samples.count,
		       json_double(json, NULL,
				   (double)samples.items[row].weight / (selection->in_ns ? NS_PER_MS : 1)));
	json_end_object(json);
}

static void write_marker_data(struct firefox *firefox, struct firefox_tables *tables,
			      const struct marker *marker)
{
	struct json *json = &firefox->json;

	json_object(json, NULL);
	json_string(json, "type", marker->request ? "Request" : marker->call ? "SystemCall" : "Wait");
	json_string(json, "syscall", marker->syscall);
	if (marker->request) {
		json_string(json, "detail", request_remark(marker->request).text);
	} else {
		json_string(json, "detail", marker->detail);
		json_object(json, "cause");
		json_unsigned(json, "stack", firefox_stack(tables, marker->stack, marker->category));
		json_end_object(json);
	}
	json_end_object(json);
}

static void write_markers(struct firefox *firefox, struct firefox_tables *tables, const marker_list *list)
{
	const struct marker *markers = list->items;
	struct json *json = &firefox->json;

	firefox_begin_table(json, "markers", list->count);
	FIREFOX_COLUMN(json, "name", list->count,
		       json_unsigned(json, NULL, firefox_string(tables, markers[row].name)));
	FIREFOX_COLUMN(json, "startTime", list->count, write_time(firefox, NULL, markers[row].start_ns));
	FIREFOX_COLUMN(json, "endTime", list->count, write_time(firefox, NULL, markers[row].end_ns));
	FIREFOX_COLUMN(json, "phase", list->count, json_unsigned(json, NULL, PHASE_INTERVAL));
	FIREFOX_COLUMN(json, "category", list->count, json_unsigned(json, NULL, markers[row].category));
	FIREFOX_COLUMN(json, "data", list->count, write_marker_data(firefox, tables, &markers[row]));
	json_end_object(json);
}

static void write_thread(struct firefox *firefox, struct firefox_tables *tables, const slice_list *slices)
{
	uint32_t index = slices->items[0].thread;
	const struct thread *thread = &firefox->profile->threads.items[index];
	const char *name = catalog_text(firefox->profile->catalog, thread->name);
	AUTO_FREE char *pid = format_string("%d", thread->pid);
	struct json *json = &firefox->json;

	json_object(json, NULL);
	json_string(json, "name", name);
	if (thread->pid == thread->tid)
		json_string(json, "processName", name);
	json_bool(json, "isMainThread", thread->pid == thread->tid);
	json_string(json, "processType", "default");
	json_string(json, "pid", pid);
	json_signed(json, "tid", thread->tid);
	json_unsigned(json, "processStartupTime", 0);
	json_string(json, "processShutdownTime", NULL);
	write_time(firefox, "registerTime", thread->start_ns);
	write_time(firefox, "unregisterTime", thread->end_ns);
	json_array(json, "pausedRanges");
	json_end_array(json);
	write_samples(firefox, tables, slices);
	write_markers(firefox, tables, &firefox->markers[index]);
	firefox_tables_write(json, tables);
	json_end_object(json);
}

static void collect_markers(struct firefox *firefox)
{
	const struct profile *profile = firefox->profile;
	const struct catalog *catalog = profile->catalog;

	selection_for_each (slice, firefox->selection)
		if (is_exact_wait(slice))
			vector_push(&firefox->markers[slice->thread],
				    (struct marker){slice->start_ns, slice->end_ns,
						    category_name(category_of(slice)),
						    catalog_text(catalog, slice->interval->syscall),
						    waker_name(profile, slice->interval), slice->stack,
						    category_of(slice), NULL, NULL});
	vector_for_each (call, &profile->syscalls)
		if (selection_allows_syscall(firefox->selection, call))
			vector_push(&firefox->markers[call->thread],
				    (struct marker){call->start_ns, call->start_ns + call->duration_ns,
						    "system call", catalog_text(catalog, call->syscall),
						    catalog_text(catalog, call->arguments), call->stack,
						    CATEGORY_BLOCKED + WAIT_OTHER, call, NULL});
	vector_for_each (request, &firefox->selection->requests)
		vector_push(&firefox->markers[(*request)->thread],
			    (struct marker){.start_ns = (*request)->start_ns,
					    .end_ns = (*request)->start_ns + (*request)->duration_ns,
					    .name = "request",
					    .syscall = catalog_text(catalog, (*request)->group),
					    .category = CATEGORY_BLOCKED + WAIT_OTHER,
					    .request = *request});
}

bool export_firefox(FILE *out, const struct selection *selection, struct error *err)
{
	const struct profile *profile = selection->profile;
	AUTO_FREE marker_list *markers = allocate(profile->threads.count, sizeof(*markers));
	uint64_t step_ns = MAX((selection->to_ns - selection->from_ns) / CUTS_PER_THREAD,
			       selection->total.weight / CUTS_IN_ALL);
	struct firefox firefox = {{.out = out},
				  selection,
				  profile,
				  MAX(step_ns, profile->info.period_ns ?: NS_PER_MS),
				  markers};
	AUTO(vector) slice_list slices = {0};
	AUTO(firefox_tables) struct firefox_tables tables = {.tree.paths = selection->paths};

	(void)err;
	collect_markers(&firefox);
	json_object(&firefox.json, NULL);
	write_meta(&firefox);
	json_array(&firefox.json, "libs");
	json_end_array(&firefox.json);
	json_array(&firefox.json, "threads");
	for (uint32_t thread = 0; thread < profile->threads.count; thread++)
		if (selection_slices_of(selection, thread, &slices))
			write_thread(&firefox, &tables, &slices);
	json_end_array(&firefox.json);
	json_end_object(&firefox.json);
	for (size_t i = 0; i < profile->threads.count; i++)
		vector_free(&markers[i]);
	return true;
}
