// Messages and the status line, on standard error.
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"
#include "base/progress.h"

// One line on standard error, after "dwell: ". Control characters in it are escaped.
void print_message(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Prints the error and returns EXIT_FAILURE.
int print_error(const struct error *err);
// Flushes standard output. Returns the exit status, having said why if writing failed.
int finish_output(void);

// A line on standard error that each call overwrites. Nothing unless that is a terminal.
void status_show(const char *format, ...) __attribute__((format(printf, 1, 2)));
void status_clear(void);
// Shows work on the status line once it has taken a noticeable time. Call status_clear() after it.
struct progress status_progress(void);
