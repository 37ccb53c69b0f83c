// Writes a snapshot of threads, as text or JSON.
#pragma once

#include <stdio.h>

#include "session/thread_snapshot.h"

// Deadlocks first; then each process's other threads, with identical ones in one group.
void stacks_print(FILE *out, const struct snapshot *snapshot, bool shows_native);
void stacks_write_json(FILE *out, const struct snapshot *snapshot);
