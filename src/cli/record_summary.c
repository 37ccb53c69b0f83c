// Says what was recorded, and what to do next.
#include "cli/record_summary.h"

#include "base/text.h"
#include "cli/terminal.h"

void print_record_summary(const struct profile *head, const char *path, uint64_t file_bytes)
{
	const struct profile_info *info = &head->info;

	print_message("recorded %s with the %s back end into %s (%s)",
	              format_duration(info->end_ns - info->start_ns).text,
	              catalog_text(head->catalog, info->backend), path, format_bytes(file_bytes).text);
	vector_for_each (note, &info->notes)
		print_message("%s", catalog_text(head->catalog, *note));
}
