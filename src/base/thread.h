// Starts threads that work beside the main one.
#pragma once

#include <pthread.h>

#include "base/error.h"

// Signals keep going to the thread that waits for them. Only the new thread's own faults reach it.
bool thread_start(pthread_t *thread, void *(*run)(void *context), void *context, struct error *err);
