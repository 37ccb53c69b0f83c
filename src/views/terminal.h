// What the terminal behind a stream can show: colour and width.
#pragma once

#include <stdbool.h>
#include <stdio.h>

// Whether the stream is a terminal that takes escape sequences.
bool terminal_has_escapes(FILE *out);

// Escape sequences, each "" unless the stream is a terminal and NO_COLOR is unset.
struct palette {
	const char *bold, *dim, *red, *green, *yellow, *blue, *reset;
};
struct palette terminal_palette(FILE *out);
// The terminal's width, or 0 for another kind of stream.
unsigned terminal_columns(FILE *out);
