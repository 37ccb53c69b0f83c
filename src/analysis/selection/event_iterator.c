// A heap of slices and calls, each keyed by the time of its next entry.
#include "analysis/selection/event_iterator.h"

#include "base/number.h"

// The kernel's shortest period for a clock event. A count that implies faster sampling is damaged.
#define SAMPLE_INTERVAL_MIN_NS (10 * NS_PER_US)

struct upcoming {
	uint64_t time_ns;
	size_t source; // An index into the profile's calls, then the selection's slices, then its requests.
	uint32_t given, count;
};

struct event_iterator {
	const struct selection *selection;
	VECTOR(struct upcoming) heap;
	struct slice current;
};

static bool is_earlier(const struct upcoming *a, const struct upcoming *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->source < b->source;
}

static void sift_down(struct event_iterator *event_iterator, size_t at)
{
	struct upcoming *heap = event_iterator->heap.items, moved = heap[at];

	for (size_t child; (child = 2 * at + 1) < event_iterator->heap.count; at = child) {
		child += child + 1 < event_iterator->heap.count && is_earlier(&heap[child + 1], &heap[child]);
		if (!is_earlier(&heap[child], &moved))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
}

// The time of one of the slice's `count` samples. Each is taken at the end of the running time that it stands
// for.
static uint64_t time_of(const struct slice *slice, uint32_t index, uint32_t count)
{
	if (slice->state != STATE_RUNNING)
		return slice->start_ns;
	return slice->start_ns + scale(slice->end_ns - slice->start_ns, index + 1, count);
}

static void add_slice(struct event_iterator *event_iterator, const struct slice *slice, size_t source)
{
	uint32_t count = 1;

	if (event_iterator->selection->query->view == VIEW_WALL && slice->state == STATE_RUNNING &&
	    slice->interval->counter == WALL_TIME)
		count = (uint32_t)MAX(1, MIN(slice->count, slice->weight / SAMPLE_INTERVAL_MIN_NS));
	vector_push(&event_iterator->heap, (struct upcoming){time_of(slice, 0, count), source, 0, count});
}

struct event_iterator *event_iterator_new(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	const struct query *query = selection->query;
	struct event_iterator *event_iterator = NEW(struct event_iterator);

	event_iterator->selection = selection;
	for (size_t i = 0; i < selection->picks.count; i++) {
		struct slice slice = selection_slice(selection, i);

		if (!query->every_event || slice.state != STATE_RUNNING ||
		    slice.interval->counter != WALL_TIME ||
		    !profile->threads.items[slice.thread].keeps_samples)
			add_slice(event_iterator, &slice, profile->syscalls.count + i);
	}
	vector_for_each (call, &profile->syscalls)
		if (query->every_event && selection_allows_syscall(selection, call))
			vector_push(&event_iterator->heap,
				    (struct upcoming){call->start_ns + call->duration_ns,
						      call - profile->syscalls.items, 0, 1});
	for (size_t i = 0; query->every_event && i < selection->requests.count; i++)
		vector_push(&event_iterator->heap,
			    (struct upcoming){selection->requests.items[i]->start_ns +
						      selection->requests.items[i]->duration_ns,
					      profile->syscalls.count + selection->picks.count + i, 0, 1});
	for (size_t i = event_iterator->heap.count / 2; i-- > 0;)
		sift_down(event_iterator, i);
	return event_iterator;
}

void event_iterator_free(struct event_iterator *event_iterator)
{
	if (event_iterator)
		vector_free(&event_iterator->heap);
	free(event_iterator);
}

bool event_iterator_next(struct event_iterator *event_iterator, struct timed_event *entry)
{
	if (!event_iterator->heap.count)
		return false;

	const struct profile *profile = event_iterator->selection->profile;
	struct upcoming *first = event_iterator->heap.items;
	size_t first_request = profile->syscalls.count + event_iterator->selection->picks.count;
	if (first->source < profile->syscalls.count) {
		const struct slow_syscall *call = &profile->syscalls.items[first->source];

		*entry = (struct timed_event){first->time_ns, call->duration_ns, NULL, call, NULL};
	} else if (first->source >= first_request) {
		const struct request *request =
			event_iterator->selection->requests.items[first->source - first_request];

		*entry = (struct timed_event){first->time_ns, request->duration_ns * request->count, NULL,
					      NULL, request};
	} else {
		event_iterator->current =
			selection_slice(event_iterator->selection, first->source - profile->syscalls.count);
		*entry = (struct timed_event){
			first->time_ns,
			scale(event_iterator->current.weight, first->given + 1, first->count) -
				scale(event_iterator->current.weight, first->given, first->count),
			&event_iterator->current, NULL, NULL};
	}
	if (++first->given < first->count)
		first->time_ns = time_of(&event_iterator->current, first->given, first->count);
	else
		*first = event_iterator->heap.items[--event_iterator->heap.count];
	sift_down(event_iterator, 0);
	return true;
}
