// Finds from outside what a blocked thread is waiting for.
#pragma once

#include "base/cleanup.h"
#include "sources/syscall.h"

struct procfs_targets *procfs_targets_new(void);
void procfs_targets_free(struct procfs_targets *targets);
DEFINE_AUTO(procfs_targets)

// Searches take as long as they need, and not only a share of the time.
void procfs_targets_lift_budget(struct procfs_targets *targets);

// Never NULL, but its kind may be FOR_UNKNOWN. It lasts until the next call. The caller must check that the
// thread was still in the call afterwards.
const struct raw_target *procfs_targets_find(struct procfs_targets *targets,
					     const struct syscall_invocation *call);
