// The verdict's findings on threads: the few ways in which most of their time was spent.
#pragma once

#include "analysis/summary/overview.h"
#include "analysis/summary/place_text.h"
#include "base/text.h"

// A reader takes in three or four findings. This share of the time that is not idle keeps it to that.
enum { FINDING_PERCENT = 15 };

// Adds them to the verdict, heaviest first.
void find_findings(struct verdict *verdict, const struct overview *overview);

// Of the time that is not idle.
struct short_text share_of_time(const struct overview *overview, uint64_t weight);
// Where a row of waits was, as its finding would say.
struct place place_of_row(const struct overview *overview, const struct profile_row *row);
