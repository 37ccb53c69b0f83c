// Says what was recorded, and what to do next.
#include "cli/record_summary.h"

#include "base/text.h"
#include "cli/report_summary.h"
#include "cli/terminal.h"
#include "session/load.h"

// Reading a longer recording back would take more memory than making it did.
enum { READ_BACK_STACKS_MAX = 200000 };

static void print_findings(const struct profile_info *info, const char *path, uint64_t file_bytes)
{
	bool reads_back = file_bytes && info->stacks <= READ_BACK_STACKS_MAX;
	AUTO(profile)
	struct profile *profile = reads_back ? load_profile(path, &(struct load_options){0}, NULL) : NULL;

	if (profile)
		report_print_summary(stderr, profile);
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
