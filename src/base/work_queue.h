// A thread that runs jobs in the order that they were added, behind a bounded queue.
#pragma once

#include <stddef.h>

#include "base/error.h"

// `capacity` is in the unit of the jobs' sizes. A job counts until it has run.
struct work_queue *work_queue_start(size_t capacity, struct error *err);
// Runs the jobs that are left, and ends the thread.
void work_queue_free(struct work_queue *queue);

// Any other thread may add jobs. It waits while the queue is full.
void work_queue_add(struct work_queue *queue, void (*run)(void *job), void *job, size_t size);
bool work_queue_is_full(struct work_queue *queue);
