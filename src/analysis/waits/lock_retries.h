// Gives a waker to the waits for a lock that timed out only to be made again.
#pragma once

#include "model/profile.h"

// One waiter for a runtime's lock may wake up now and then to look at it. Those waits were for the thread
// that ended the last of the series, and not for the timer.
void infer_retry_wakers(struct profile *profile);
