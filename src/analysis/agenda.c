// A heap of slices and calls, each keyed by the time of its next entry.
#include "analysis/agenda.h"

#include "base/number.h"

// No clock samples faster, so a count that says otherwise is damaged.
#define SAMPLE_INTERVAL_MIN_NS (10 * NS_PER_US)

struct upcoming {
	uint64_t time_ns;
	size_t source; // An index into the profile's calls, or past them into the selection's slices.
	uint32_t given, count;
};

struct agenda {
	const struct selection *selection;
	VECTOR(struct upcoming) heap;
	struct slice current;
};

static bool is_earlier(const struct upcoming *a, const struct upcoming *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->source < b->source;
}

static void sift_down(struct agenda *agenda, size_t at)
{
	struct upcoming *heap = agenda->heap.items, moved = heap[at];

	for (size_t child; (child = 2 * at + 1) < agenda->heap.count; at = child) {
		child += child + 1 < agenda->heap.count && is_earlier(&heap[child + 1], &heap[child]);
		if (!is_earlier(&heap[child], &moved))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
}

// A sample stands for the running time before it.
static uint64_t time_of(const struct slice *slice, uint32_t index, uint32_t count)
{
	if (slice->state != STATE_RUNNING)
		return slice->start_ns;
	return slice->start_ns + scale(slice->end_ns - slice->start_ns, index + 1, count);
}

static void add_slice(struct agenda *agenda, const struct slice *slice, size_t source)
{
	uint32_t count = 1;

	if (agenda->selection->query->view == VIEW_WALL && slice->state == STATE_RUNNING &&
	    slice->span->counter == WALL_TIME)
		count = (uint32_t)MAX(1, MIN(slice->count, slice->weight / SAMPLE_INTERVAL_MIN_NS));
	vector_push(&agenda->heap, (struct upcoming){time_of(slice, 0, count), source, 0, count});
}

struct agenda *agenda_new(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	const struct query *query = selection->query;
	struct agenda *agenda = NEW(struct agenda);

	agenda->selection = selection;
	for (size_t i = 0; i < selection->picks.count; i++) {
		struct slice slice = selection_slice(selection, i);

		if (!query->every_event || slice.state != STATE_RUNNING || slice.span->counter != WALL_TIME ||
		    !profile->threads.items[slice.thread].keeps_samples)
			add_slice(agenda, &slice, profile->calls.count + i);
	}
	vector_for_each (call, &profile->calls)
		if (query->every_event && query_allows_call(query, profile, call))
			vector_push(&agenda->heap, (struct upcoming){call->start_ns + call->duration_ns,
								     call - profile->calls.items, 0, 1});
	for (size_t i = agenda->heap.count / 2; i-- > 0;)
		sift_down(agenda, i);
	return agenda;
}

void agenda_free(struct agenda *agenda)
{
	if (agenda)
		vector_free(&agenda->heap);
	free(agenda);
}

bool agenda_next(struct agenda *agenda, struct entry *entry)
{
	if (!agenda->heap.count)
		return false;

	const struct profile *profile = agenda->selection->profile;
	struct upcoming *first = agenda->heap.items;
	if (first->source < profile->calls.count) {
		const struct call *call = &profile->calls.items[first->source];

		*entry = (struct entry){first->time_ns, call->duration_ns, NULL, call};
	} else {
		agenda->current = selection_slice(agenda->selection, first->source - profile->calls.count);
		*entry = (struct entry){first->time_ns,
					scale(agenda->current.weight, first->given + 1, first->count) -
						scale(agenda->current.weight, first->given, first->count),
					&agenda->current, NULL};
	}
	if (++first->given < first->count)
		first->time_ns = time_of(&agenda->current, first->given, first->count);
	else
		*first = agenda->heap.items[--agenda->heap.count];
	sift_down(agenda, 0);
	return true;
}
