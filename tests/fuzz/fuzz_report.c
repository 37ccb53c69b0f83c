// Whatever the reader accepts, the report can merge, follow and show. The input is one unpacked chunk.
#include "analysis/merge/merge_profiles.h"
#include "analysis/waits/exit_wakers.h"
#include "analysis/waits/lock_retries.h"
#include "store/record_reader.h"
#include "views/latency/latency_output.h"
#include "views/report/json.h"
#include "views/report/text_report.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static struct profile *read_chunk(const uint8_t *bytes, size_t size)
{
	AUTO(record_reader)
	struct record_reader reader = {
		.profile = profile_new(), .memory_bytes = 1 << 16, .waste_bytes = 1 << 16};

	records_read(&reader, cursor_over(bytes, size), NULL);
	return records_finish(&reader);
}

static void show(const struct profile *profile, struct query query)
{
	AUTO(selection) struct selection *selection = selection_new(profile, &query, NULL);

	if (!selection)
		return;

	AUTO_FILE FILE *out = fopen("/dev/null", "w");
	AUTO(vector) tree_rows down = tree_top_down(selection, 0, true);
	AUTO(vector) tree_rows up = tree_bottom_up(selection, 0, false);
	AUTO(vector) line_times lines = {0};
	AUTO(overview)
	struct overview *overview = overview_new(selection, (struct overview_options){.few = 2, .causes = 3});
	struct text_report report = text_report_open(out, overview, 0);
	lines_of_function(selection, "serve", &lines, NULL);
	print_title(&report);
	print_overview(&report);
	print_tree(&report, &down, true);
	print_lines(&report, "serve", &lines);
	AUTO(process_sets) struct process_sets services = process_sets_find(selection->profile, BY_SERVICE);
	AUTO(vector) set_totals groups = set_totals_find(&services, selection);
	report_write_json(out, overview, SIZE_MAX, (struct report_extras){&up, &lines, &groups});

	AUTO(latency) struct latency latency =
		latency_find(selection, &overview->collapsed_paths, (struct latency_options){SIZE_MAX, 2});
	latency_print(out, selection, &latency);
	latency_write_json(out, selection, &latency);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(profile) struct profile *profile = read_chunk(bytes, size);

	if (!profile)
		return 0;
	infer_exit_wakers(profile);
	infer_retry_wakers(profile);
	show(profile, (struct query){0});

	AUTO(profile) struct profile *merged = merge_profiles((struct profile *[]){profile, profile}, 2);
	show(merged, (struct query){.view = VIEW_BLAME, .from_ns = size % 2 ? 0 : 30000000});
	show(merged, (struct query){.view = VIEW_CRITICAL_PATH});
	show(merged, (struct query){.only_requests = true, .view = size % 3});
	return 0;
}
