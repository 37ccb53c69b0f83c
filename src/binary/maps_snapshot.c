// Matches mappings and reports by their ranges and fingerprints.
#include "binary/maps_snapshot.h"

#include "binary/address_space.h"
#include "binary/mapping_report.h"

static int compare_with_report(const void *key, const void *item)
{
	const struct mapping *mapping = key;
	const struct mapping_report *report = item;

	return mapping->end <= report->start ? -1 : mapping->start >= report->start + report->size;
}

// Unmapping is never reported, so a known mapping may be larger than what is left of it.
bool snapshot_shows(struct maps_snapshot snapshot, const struct mapping *mapping)
{
	const struct mapping_report *report = snapshot.count
						      ? bsearch(mapping, snapshot.reports, snapshot.count,
								sizeof(*report), compare_with_report)
						      : NULL;
	bool has_code = false;

	if (!report)
		return false;
	while (report > snapshot.reports && !compare_with_report(mapping, report - 1))
		report--;
	for (; report < snapshot.reports + snapshot.count && report->start < mapping->end; report++) {
		if (!report->is_data && report_fingerprint(report) != mapping->fingerprint)
			return false;
		has_code |= !report->is_data;
	}
	return has_code;
}

bool snapshot_report_is_known(const struct mapping_report *report, struct address_space space)
{
	uint64_t known_until = report->start, end = report->start + report->size;
	struct address_space part = space_overlapping(space, report->start, end);
	uint32_t fingerprint = report_fingerprint(report);

	for (size_t i = 0; i < part.count && part.mappings[i].start <= known_until &&
			   part.mappings[i].fingerprint == fingerprint;
	     i++)
		known_until = part.mappings[i].end;
	return known_until >= end;
}
