// A callback through which slow work reports its progress to cli/. A zeroed one reports nowhere.
#pragma once

#include <stdint.h>

struct progress {
	// `total` is 0 where unknown. May be called often: the receiver limits its own rate.
	void (*report)(void *context, const char *activity, uint64_t done, uint64_t total);
	void *context;
};

static inline void progress_report(struct progress progress, const char *activity, uint64_t done,
				   uint64_t total)
{
	if (progress.report)
		progress.report(progress.context, activity, done, total);
}
