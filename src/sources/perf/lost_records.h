// Says what each ring's overflow has made unknown, so that nothing is guessed across a gap.
#pragma once

#include "sources/perf/record_dispatch.h"
#include "sources/perf/ring_merge.h"

struct losses {
	struct record_dispatch *dispatch;
	struct syscall_tracker *syscalls;
	uint64_t now_ns;       // As last advanced to.
	uint64_t gap_since_ns; // Of the gap that ends at `dispatch->blind_until_ns`.
	bool needs_rescan;
	uint64_t rescanned_ns;
};

void losses_take_overflow(struct losses *losses, const struct overflow *overflow);
// Call as time passes, before each record.
void losses_advance(struct losses *losses, uint64_t time_ns);
// Call between rounds. After a gap, reads from /proc the threads whose forks were lost.
void losses_mend(struct losses *losses);
