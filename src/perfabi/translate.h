// Turns a decoded kernel record into the event that the session takes.
#pragma once

#include "perfabi/sample_stack.h"

enum translation {
	TRANSLATED,
	TRANSLATION_IGNORED, // No event corresponds to it, as for a mapping of data.
	TRANSLATION_UNKNOWN,
	TRANSLATION_MALFORMED,
};

// `event` points into `stack` and into the record's bytes.
//
//   SAMPLE                    EVENT_SAMPLE with its period; `event`, `running` and `counted` are left 0
//   CALLCHAIN_DEFERRED        EVENT_USER_STACK
//   MMAP, MMAP2               EVENT_MAP, if executable
//   COMM                      EVENT_NAME or EVENT_EXEC
//   FORK, EXIT                EVENT_THREAD, EVENT_EXIT
//   SWITCH, SWITCH_CPU_WIDE   EVENT_SWITCH, but not for the idle thread or one that is already reaped
//   LOST, LOST_SAMPLES        EVENT_LOSS of no thread; `since_ns` is left 0
//   THROTTLE                  EVENT_NOTE
enum translation perf_record_translate(const struct perf_record *record, struct sample_stack *stack,
				       struct event *event);
