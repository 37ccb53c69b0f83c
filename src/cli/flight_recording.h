// dwell record --last: the flight recorder.
#pragma once

#include "cli/record_options.h"
#include "session/flight_recorder.h"

// Adds the value of --trigger: KIND:TIME, or several with commas.
void option_trigger(const struct argp_state *state, const char *text, struct triggers *triggers);
// Turns on what the triggers need, records, and returns the exit status.
int record_in_flight(struct record_arguments *arguments, struct flight_recorder_options options);
