// Tells the user something, by way of the recording.
#pragma once

#include "model/event.h"

static inline void emit_note(struct event_sink sink, uint64_t time_ns, const char *text)
{
	event_emit(sink, &(struct event){.type = EVENT_NOTE, .cpu = -1, .time_ns = time_ns, .text = text});
}
