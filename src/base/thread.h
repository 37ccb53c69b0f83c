// Starts threads that work beside the main one.
#pragma once

#include <pthread.h>

#include "base/error.h"

// The new thread blocks every signal but SIGBUS, so that signals reach the thread that handles them.
bool thread_start(pthread_t *thread, void *(*run)(void *context), void *context, struct error *err);
