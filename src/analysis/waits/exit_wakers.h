// perf events stop following a task before its exit wakes its parent, so those waits lack their waker.
#pragma once

#include "model/profile.h"

// Where a recording has wakers, gives such a wait the child that exited just before it ended.
void infer_exit_wakers(struct profile *profile);
