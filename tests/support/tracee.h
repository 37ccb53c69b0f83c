// Runs a program under ptrace, and captures its first thread's stack wherever that is stopped.
#pragma once

#include "binary/machine.h"
#include "model/event.h"

struct tracee {
	int32_t pid;
	int pending_signal; // Delivered when it next runs.
	struct machine *machine;
	char *maps;
	unsigned maps_version;
	bool has_run_freely; // Since the mappings were read.

	struct raw_stack stack; // The last capture.
	struct stack_piece piece;
	uint8_t *bytes;
};

// Leaves it stopped at its first instruction, with its output discarded. Each of these is false once it has
// gone.
bool tracee_start(struct tracee *tracee, char **command);
bool tracee_run_for(struct tracee *tracee, unsigned microseconds);
bool tracee_step(struct tracee *tracee);
bool tracee_capture(struct tracee *tracee);
void tracee_free(struct tracee *tracee);
DEFINE_AUTO_VALUE(tracee)
