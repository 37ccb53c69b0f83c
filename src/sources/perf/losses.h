// Says what each ring's overflow has made unknown, so that nothing is guessed across a gap.
#pragma once

#include "sources/perf/intake.h"
#include "sources/perf/merge.h"

struct losses {
	struct intake *intake;
	struct calls *calls;
	uint64_t now_ns;       // As last advanced to.
	uint64_t gap_since_ns; // Of the gap that ends at `intake->blind_until_ns`.
	bool needs_rescan;
	uint64_t rescanned_ns;
};

void losses_take_overflow(struct losses *losses, const struct overflow *overflow);
// Call as time passes, before each record.
void losses_advance(struct losses *losses, uint64_t time_ns);
// Call between rounds. After a gap, reads from /proc what its records would have told.
void losses_mend(struct losses *losses);
