// Says what was recorded, and what to do next.
#include "cli/record_summary.h"

#include <sys/stat.h>

#include "base/text.h"
#include "cli/idle_options.h"
#include "cli/input_files.h"
#include "cli/messages.h"
#include "export/export.h"
#include "session/load.h"
#include "views/report/text_report.h"

// Reading a longer recording back would take more memory than making it did.
enum { READ_BACK_STACKS_MAX = 200000, READ_BACK_CALL_PATHS_MAX = 1000000 };

static void print_split_and_verdict(FILE *out, const struct profile *profile, bool shows_native)
{
	AUTO(arena) struct arena texts = {0};
	struct query query = {.shows_native = shows_native};

	idle_options_take_defaults(&query, &texts);

	AUTO(selection) struct selection *selection = selection_new(profile, &query, NULL);

	if (!selection || !selection->total.weight)
		return;

	AUTO(overview) struct overview *overview = overview_new(
		selection, (struct overview_options){.few = FEW_THREADS, .causes = CAUSES_SHOWN});
	struct text_report report = text_report_open(out, overview, 0);
	fputs("dwell: ", out);
	print_extent(&report);
	for (int state = 0; state < STATE_LOST; state++)
		fprintf(out, "%s %s %s", state ? "," : ":",
			report_weight(&report, selection->total.state_weight[state]).text, state_name(state));
	fputc('\n', out);
	print_verdict(&report, "dwell: ");
	fputs("dwell: ", out);
	print_trust(&report);
}

static void print_findings(const struct profile *head, const char *path, bool shows_native)
{
	const struct profile_info *info = &head->info;
	struct stat status;
	bool reads_back = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
			  info->stacks <= READ_BACK_STACKS_MAX &&
			  head->catalog->stacks.count <= READ_BACK_CALL_PATHS_MAX;
	AUTO(profile)
	struct profile *profile = reads_back ? load_profile(path, &(struct load_options){0}, NULL) : NULL;

	if (profile)
		print_split_and_verdict(stderr, profile, shows_native);
	else
		print_message("%s of %s stacks are whole; %s records were lost",
			      format_count(info->complete_stacks).text, format_count(info->stacks).text,
			      info->lost_records ? format_count(info->lost_records).text : "no");
}

static void print_rotation(struct losses earlier)
{
	if (earlier.records || earlier.time_ns)
		print_message(
			"earlier files lost %s and %s records; a larger --buffer or a lower -F avoids that",
			format_duration(earlier.time_ns).text, format_count(earlier.records).text);
	else
		print_message("earlier files lost nothing");
	print_message("the rest of this summary covers the last file");
}

static bool is_standard_output(const char *path)
{
	return strcmp(path, "/dev/stdout") == 0;
}

static char *next_command(const struct record_outcome *outcome)
{
	if (outcome->rotated_prefix)
		return format_string("dwell report %s" ROTATED_PATTERN, outcome->rotated_prefix);
	if (strcmp(outcome->path, "dwell.data") == 0)
		return copy_string("dwell report");
	return format_string("dwell report -i %s",
			     is_standard_output(outcome->path) ? "FILE" : outcome->path);
}

void print_record_summary(const struct profile *head, const struct record_outcome *outcome)
{
	const struct profile_info *info = &head->info;
	AUTO_FREE char *next = next_command(outcome);

	if (outcome->rotated_prefix)
		print_rotation(outcome->earlier);
	print_findings(head, outcome->path, outcome->shows_native);
	vector_for_each (note, &info->notes)
		print_message("%s", catalog_text(head->catalog, *note));
	print_message("wrote %s (%s) with the %s back end; next: %s",
		      is_standard_output(outcome->path) ? "to standard output" : outcome->path,
		      format_bytes(outcome->file_bytes).text, catalog_text(head->catalog, info->backend),
		      next);
}

void warn_if_named_like_export(const char *path)
{
	const struct exporter *exporter = exporter_for_path(path);

	if (!exporter)
		return;
	bool is_page = exporter->write == export_html;

	print_message(
		"%s is a recording, whatever its name; for %s, run: dwell export --format %s -i %s -o %s%s",
		path, is_page ? "a page" : "that format", exporter->name, path,
		starts_with(basename(path), "profile.") ? "export" : "profile", exporter->suffixes[0]);
}
