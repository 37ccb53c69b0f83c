// Counts a trace's gaps, and writes the notes on them.
#include "pt/gap_notes.h"

#if HAVE_PT

#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"

static const char *const CAUSES[GAP_CAUSE_COUNT] = {
	[GAP_LOST_DATA] = "trace data lost",
	[GAP_BETWEEN_WINDOWS] = "windows do not overlap",
	[GAP_OVERFLOW] = "overflow in the processor",
	[GAP_BAD_PACKET] = "bad packet",
	[GAP_ABORTED_TRANSACTION] = "transaction aborted",
	[GAP_NO_CODE] = "code not found",
	[GAP_MISMATCH] = "trace does not match the code",
};

// Frees `text`.
static void emit(const struct trace_notes *notes, char *text)
{
	event_emit_note(notes->sink, notes->time_ns, text);
	free(text);
}

void trace_notes_add_gap(void *context, const struct gap *gap)
{
	struct trace_notes *notes = context;

	notes->gaps[gap->cause]++;
	if (!notes->lists_errors || gap->cause == GAP_BETWEEN_WINDOWS || ++notes->listed > LISTED_ERRORS_MAX)
		return;
	emit(notes, format_string("Intel PT error %" PRIu64 ": %s, at time %" PRIu64 ".%09" PRIu64
				  ", process %d, address 0x%" PRIx64,
				  notes->listed, CAUSES[gap->cause], gap->time_ns / NS_PER_S,
				  gap->time_ns % NS_PER_S, gap->pid, gap->address));
}

static void note_cost(const struct trace_notes *notes)
{
	char *text = format_string(
		"Intel PT: gaps in the trace cost %.1f%% of samples (%s of %s) their outer frames",
		100.0 * (double)notes->cut_samples / (double)notes->samples,
		format_count(notes->cut_samples).text, format_count(notes->samples).text);

	for (size_t cause = 0; cause < GAP_CAUSE_COUNT; cause++) {
		if (!notes->gaps[cause])
			continue;

		AUTO_FREE char *start = text;

		text = format_string("%s; %s: %s", start, CAUSES[cause],
				     format_count(notes->gaps[cause]).text);
	}
	emit(notes, text);
}

void trace_notes_finish(const struct trace_notes *notes, struct missing_code missing)
{
	if (notes->samples)
		note_cost(notes);
	if (notes->listed > LISTED_ERRORS_MAX)
		emit(notes, format_string("Intel PT: %s more errors are not listed",
					  format_count(notes->listed - LISTED_ERRORS_MAX).text));
	if (missing.binaries)
		emit(notes, format_string("Intel PT: the trace cannot be decoded, as binaries are missing: "
					  "at least %zu, such as %s (%s)%s",
					  missing.binaries, binary_path(missing.first_binary),
					  binary_missing_reason(missing.first_binary),
					  notes->is_live ? "" : "; give their folder with --symfs"));
	if (missing.kernel)
		emit(notes,
		     copy_string("Intel PT: the kernel was traced, but its code is missing; record with "
				 "perf record --kcore, or trace only user code with intel_pt//u"));
	if (missing.generated)
		emit(notes, copy_string("Intel PT: the trace cannot be followed through JIT code"));
}

#endif
