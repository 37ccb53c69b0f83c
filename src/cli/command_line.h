// Parses a command's arguments with argp, and suggests the right spelling of a mistyped option.
#pragma once

#include <argp.h>

// Each exits on a usage error.
void command_line_parse(const struct argp *argp, int argc, char **argv, unsigned flags, void *input);
// For a command whose first plain argument begins another program's command line.
void command_line_parse_up_to_program(const struct argp *argp, int argc, char **argv, void *input);
