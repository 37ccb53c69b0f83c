// Creating output files safely, as root too.
#pragma once

#include <stdio.h>

#include "base/error.h"

// Each of these makes a new file in the place of whatever had the name, so a symlink or a hard link is
// replaced and never written through. Devices, the user's own FIFOs, /dev/stdout and /dev/fd/N are opened
// as they are. Under sudo the new file belongs to the calling user.

// A recording: mode 0600, with an existing file renamed to PATH.old. Returns a descriptor, or -1.
int output_create_recording(const char *path, bool *kept_old, struct error *err);
// Undoes that, for a recording that never began.
void output_abandon_recording(const char *path, bool kept_old);

// Any other output. Close it with output_close().
FILE *output_create(const char *path, struct error *err);
// Closes the stream, and reports any error that writing to it met.
bool output_close(FILE *out, const char *path, struct error *err);
