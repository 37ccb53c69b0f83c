// A queue of finished profiles.
#include "session/segment_window.h"

#include "analysis/merge/merge_profiles.h"
#include "base/number.h"

void segment_window_free(struct segment_window *window)
{
	vector_for_each (segment, &window->segments)
		profile_free(*segment);
	vector_free(&window->segments);
}

void segment_window_add(struct segment_window *window, struct profile *segment)
{
	vector_push(&window->segments, segment);
}

static size_t first_reaching_past(const struct segment_window *window, uint64_t time_ns)
{
	size_t first = 0;

	while (first + 1 < window->segments.count && window->segments.items[first]->info.end_ns <= time_ns)
		first++;
	return first;
}

void segment_window_drop_before(struct segment_window *window, uint64_t time_ns)
{
	struct profile **segments = window->segments.items;
	size_t dropped = first_reaching_past(window, time_ns);

	if (!dropped)
		return;
	for (size_t i = 0; i < dropped; i++)
		profile_free(segments[i]);
	window->segments.count -= dropped;
	memmove(segments, segments + dropped, window->segments.count * sizeof(*segments));
}

uint64_t segment_window_end_ns(const struct segment_window *window)
{
	return window->segments.count ? window->segments.items[window->segments.count - 1]->info.end_ns : 0;
}

struct profile *segment_window_join(const struct segment_window *window, uint64_t from_ns)
{
	size_t first = first_reaching_past(window, from_ns);
	const struct profile *oldest = window->segments.items[first];
	AUTO(vector) VECTOR(struct profile *) parts = {0};

	vector_append(&parts, window->segments.items + first, window->segments.count - first);

	struct profile *joined = merge_profiles(parts.items, parts.count);
	joined->info.boot_id =
		catalog_string(joined->catalog, catalog_text(oldest->catalog, oldest->info.boot_id));
	// Time that has no stack yet comes in a later segment. It is not lost, so as in a rotated file, the
	// thread's life is cut to fit.
	vector_for_each (thread, &joined->threads) {
		thread->start_ns = thread->end_ns;
		for (int state = 0; state < STATE_COUNT; state++)
			thread->start_ns = saturating_sub(thread->start_ns, thread->state_ns[state]);
	}
	return joined;
}

// Each segment has a catalog and a row for every thread, so a long window has longer ones and not more.
uint64_t segment_length_for_window(uint64_t window_ns)
{
	enum { SEGMENTS_MAX = 60 };

	return MAX(NS_PER_S, window_ns / SEGMENTS_MAX);
}
