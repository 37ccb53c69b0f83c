// Says what was recorded, and what to do next.
#include "cli/record_summary.h"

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

void print_record_summary(const struct profile *head, const char *path, uint64_t file_bytes, bool rotated)
{
	const struct profile_info *info = &head->info;
	bool is_default = strcmp(path, "dwell.data") == 0;

	if (rotated)
		print_message(
			"this covers the last file; a reading command merges all that it is given with -i");
	print_findings(info, path, file_bytes);
	vector_for_each (note, &info->notes)
		print_message("%s", catalog_text(head->catalog, *note));
	print_message("wrote %s (%s) with the %s back end; next: dwell report%s%s", path,
		      format_bytes(file_bytes).text, catalog_text(head->catalog, info->backend),
		      is_default ? "" : " -i ", is_default ? "" : path);
}
