// Says what was recorded, and what to do next.
#include "cli/record_summary.h"

#include "cli/inputs.h"
#include "cli/report_page.h"
#include "session/load.h"

// Reading a longer recording back would take more memory than making it did.
enum { READ_BACK_STACKS_MAX = 200000 };

static void print_split_and_verdict(FILE *out, const struct profile *profile)
{
	const struct query query = {0};
	AUTO(selection) struct selection *selection = selection_new(profile, &query, NULL);

	if (!selection || !selection->total.weight)
		return;

	AUTO(overview) struct overview *overview = overview_new(selection, (struct overview_options){0});
	struct page page = page_open(out, overview, 0);
	fputs("dwell: ", out);
	print_extent(&page);
	for (int state = 0; state < STATE_LOST; state++)
		fprintf(out, "%s %s %s", state ? "," : ":",
			page_weight(&page, selection->total.state_weight[state]).text, state_name(state));
	fputc('\n', out);
	print_verdict(&page, "dwell: ");
	fputs("dwell: ", out);
	print_trust(&page);
}

static void print_findings(const struct profile_info *info, const char *path, uint64_t file_bytes)
{
	bool reads_back = file_bytes && info->stacks <= READ_BACK_STACKS_MAX;
	AUTO(profile)
	struct profile *profile = reads_back ? load_profile(path, &(struct load_options){0}, NULL) : NULL;

	if (profile)
		print_split_and_verdict(stderr, profile);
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

void print_record_summary(const struct profile *head, const struct record_outcome *outcome)
{
	const struct profile_info *info = &head->info;
	const char *input = outcome->rotated_prefix ?: outcome->path;
	bool is_default = !outcome->rotated_prefix && strcmp(input, "dwell.data") == 0;

	if (outcome->rotated_prefix)
		print_rotation(outcome->earlier);
	print_findings(info, outcome->path, outcome->file_bytes);
	vector_for_each (note, &info->notes)
		print_message("%s", catalog_text(head->catalog, *note));
	print_message("wrote %s (%s) with the %s back end; next: dwell report%s%s%s", outcome->path,
		      format_bytes(outcome->file_bytes).text, catalog_text(head->catalog, info->backend),
		      is_default                ? ""
		      : outcome->rotated_prefix ? " "
						: " -i ",
		      is_default ? "" : input, outcome->rotated_prefix ? ROTATED_PATTERN : "");
}
