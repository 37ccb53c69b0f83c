// Knows how the kernel spells the paths of mappings.
#include "binary/mapping_report.h"

#include <fnmatch.h>
#include <string.h>
#include <xxhash.h>

#include "base/number.h"
#include "base/text.h"

#define DELETED_SUFFIX " (deleted)"

bool report_is_anonymous(const struct mapping_report *report)
{
	static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
					       "[heap",  "[stack",    "[anon"};

	if (!report->path || !*report->path)
		return true;
	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (starts_with(report->path, prefixes[i]))
			return true;
	return false;
}

bool report_is_memfd(const struct mapping_report *report)
{
	return report->path && starts_with(report->path, "/memfd:");
}

bool report_is_jitdump(const struct mapping_report *report)
{
	const char *name = report->path ? strrchr(report->path, '/') : NULL;

	return name && fnmatch("/jit-[0-9]*.dump", name, 0) == 0;
}

size_t report_path_length(const struct mapping_report *report)
{
	size_t length = strlen(report->path), shorter = saturating_sub(length, strlen(DELETED_SUFFIX));

	return strcmp(report->path + shorter, DELETED_SUFFIX) == 0 ? shorter : length;
}

uint32_t report_fingerprint(const struct mapping_report *report)
{
	if (report_is_anonymous(report))
		return 0;
	uint64_t file_start = *report->path == '[' ? report->start : report->start - report->file_offset;

	return (uint32_t)XXH3_64bits_withSeed(report->path, report_path_length(report), file_start) | 1;
}
