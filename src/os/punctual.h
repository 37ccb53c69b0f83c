// A thread that wakes often, works briefly, and must get a CPU on time.
#pragma once

#include <pthread.h>

#include "base/error.h"

// The thread takes no signals. `run` should begin with punctual_claim_cpu().
bool punctual_start(pthread_t *thread, void *(*run)(void *context), void *context, struct error *err);
// Asks the scheduler, as far as this user may, to let the calling thread go first when it wakes.
void punctual_claim_cpu(void);
