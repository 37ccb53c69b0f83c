// Reads the values of options. A bad one is a usage error that names the option.
#pragma once

#include <argp.h>
#include <stdbool.h>
#include <stdint.h>

// "OPTION takes WANTED, not 'TEXT'"
void option_refuse(const struct argp_state *state, const char *option, const char *text, const char *wanted);

uint64_t option_number(const struct argp_state *state, const char *option, const char *text, uint64_t least,
		       uint64_t most);
// A bare number is in `unit_ns`.
uint64_t option_time(const struct argp_state *state, const char *option, const char *text, uint64_t unit_ns,
		     bool zero_is_valid);
// From 0 up, with or without its sign.
double option_percent(const struct argp_state *state, const char *option, const char *text);
