// Reads a perf.data's description: from the header and feature sections of a file, or from a pipe's records.
#pragma once

#include "sources/perfdata/file_description.h"
#include "sources/perfdata/record_stream.h"

// Leaves the input at the first record, and ending with the last. `warning` gets a message if the file is
// readable but not whole.
bool header_read(struct input *input, struct description *description, struct error *warning,
		 struct error *err);

// Takes one of perf's own records, and ignores it unless it describes the recording.
bool header_take_record(struct description *description, const struct stream_record *record,
			struct error *err);
