// Finds the counters that --event names.
#pragma once

#include "base/error.h"
#include "model/profile.h"

#define WALL_TIME_NAME "wall-time"

// Processors have up to three kinds of core.
enum { CORE_KINDS_MAX = 4 };

// One counter, or on a hybrid processor that event's counter on each kind of core.
struct named_event {
	const char *name; // Lasts as long as the profile.
	uint16_t counters[CORE_KINDS_MAX];
	size_t count;
};

// A NULL name is the first event that has samples. The error lists those that there are.
bool event_find(const struct profile *profile, const char *name, struct named_event *event,
		struct error *err);
// Whether `name` is `wanted`, apart from the modifiers and terms that perf adds.
bool event_name_is(const char *name, const char *wanted);

static inline bool event_has_counter(const struct named_event *event, uint16_t counter)
{
	for (size_t i = 0; i < event->count; i++)
		if (event->counters[i] == counter)
			return true;
	return false;
}
