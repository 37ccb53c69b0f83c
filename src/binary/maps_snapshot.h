// Compares the mappings that are known with a snapshot of them.
#pragma once

#include "binary/machine.h"

// Whether the snapshot has code where the mapping is, and only the same code.
bool snapshot_shows(struct maps_snapshot snapshot, const struct mapping *mapping);
// Whether the space has the report's code throughout its range.
bool snapshot_report_is_known(const struct mapping_report *report, struct address_space space);
