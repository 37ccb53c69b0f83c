// A heap of copied events.
#include "sources/ordered_events.h"

#include "base/number.h"
#include "base/vector.h"

// Copies come in sizes that are powers of two, and freed ones wait in a list for each size.
enum { SMALLEST_CLASS = 8, CLASS_COUNT = 40, SPARE_BYTES_MAX = 16 << 20 };

struct copy {
	struct copy *next_spare;
	unsigned size_class;
	struct event event;
	uint64_t room[]; // What the event points to.
};

struct entry {
	uint64_t time_ns, arrival;
	struct copy *copy;
};

struct order {
	VECTOR(struct entry) heap;
	struct copy *spares[CLASS_COUNT];
	size_t queued_bytes, spare_bytes;
	uint64_t arrivals;
};

// Lays out copies one after another. Without a buffer it only measures them.
struct packer {
	char *buffer;
	size_t size;
};

static void *pack(struct packer *packer, const void *bytes, size_t size)
{
	void *copy = packer->buffer && bytes ? memcpy(packer->buffer + packer->size, bytes, size) : NULL;

	packer->size += bytes ? roundup(size, 8) : 0;
	return copy;
}

static const char *pack_text(struct packer *packer, const char *text)
{
	return pack(packer, text, text ? strlen(text) + 1 : 0);
}

static const struct raw_stack *pack_stack(struct packer *packer, const struct raw_stack *stack)
{
	struct raw_stack copy = *stack;
	struct stack_piece *pieces = pack(packer, stack->pieces, stack->piece_count * sizeof(*pieces));
	const char **names = pack(packer, stack->kernel_names, stack->kernel_count * sizeof(*names));

	for (size_t i = 0; i < stack->piece_count; i++) {
		const uint8_t *bytes = pack(packer, stack->pieces[i].bytes, stack->pieces[i].size);

		if (pieces)
			pieces[i].bytes = bytes;
	}
	for (size_t i = 0; stack->kernel_names && i < stack->kernel_count; i++) {
		const char *name = pack_text(packer, stack->kernel_names[i]);

		if (names)
			names[i] = name;
	}
	copy.interpreted =
		pack(packer, stack->interpreted, stack->interpreted ? stack->interpreted->size : 0);
	copy.trace = pack(packer, stack->trace, stack->trace_size);
	copy.pieces = pieces;
	copy.kernel_names = names;
	copy.kernel = pack(packer, stack->kernel, stack->kernel_count * sizeof(uint64_t));
	copy.user = pack(packer, stack->user, stack->user_count * sizeof(uint64_t));
	return pack(packer, &copy, sizeof(copy));
}

static const struct raw_target *pack_target(struct packer *packer, const struct raw_target *target)
{
	struct raw_target copy = *target;

	copy.name = pack_text(packer, target->name);
	copy.holder = pack_text(packer, target->holder);
	return pack(packer, &copy, sizeof(copy));
}

static struct event pack_event(struct packer *packer, const struct event *event)
{
	struct event copy = *event;

	copy.text = pack_text(packer, event->text);
	copy.stack = event->stack ? pack_stack(packer, event->stack) : NULL;
	copy.target = event->target ? pack_target(packer, event->target) : NULL;
	return copy;
}

static struct copy *take_copy(struct order *order, size_t size)
{
	unsigned size_class = SMALLEST_CLASS;

	while (((size_t)1 << size_class) < size)
		size_class++;
	struct copy *copy = order->spares[size_class];
	if (copy) {
		order->spares[size_class] = copy->next_spare;
		order->spare_bytes -= (size_t)1 << size_class;
	} else {
		copy = reallocate(NULL, 1, (size_t)1 << size_class);
		copy->size_class = size_class;
	}
	order->queued_bytes += (size_t)1 << size_class;
	return copy;
}

static void recycle(struct order *order, struct copy *copy)
{
	size_t size = (size_t)1 << copy->size_class;

	order->queued_bytes -= size;
	if (order->spare_bytes + size > SPARE_BYTES_MAX) {
		free(copy);
		return;
	}
	order->spare_bytes += size;
	copy->next_spare = order->spares[copy->size_class];
	order->spares[copy->size_class] = copy;
}

static bool precedes(const struct entry *a, const struct entry *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->arrival < b->arrival;
}

static void enqueue(void *context, const struct event *event)
{
	struct order *order = context;
	struct packer measure = {0};

	pack_event(&measure, event);
	struct entry entry = {event->time_ns, order->arrivals++,
			      take_copy(order, sizeof(struct copy) + measure.size)};
	entry.copy->event = pack_event(&(struct packer){.buffer = (char *)entry.copy->room}, event);

	vector_push(&order->heap, entry);
	struct entry *heap = order->heap.items;
	size_t slot = order->heap.count - 1;
	for (; slot && precedes(&entry, &heap[(slot - 1) / 2]); slot = (slot - 1) / 2)
		heap[slot] = heap[(slot - 1) / 2];
	heap[slot] = entry;
}

static struct copy *dequeue(struct order *order)
{
	struct entry *heap = order->heap.items;
	struct copy *first = heap[0].copy;
	size_t count = --order->heap.count, slot = 0;

	for (size_t child = 1; child < count; slot = child, child = 2 * slot + 1) {
		child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
		if (!precedes(&heap[child], &heap[count]))
			break;
		heap[slot] = heap[child];
	}
	heap[slot] = heap[count];
	return first;
}

struct order *order_new(void)
{
	return NEW(struct order);
}

void order_free(struct order *order)
{
	if (!order)
		return;
	vector_for_each (entry, &order->heap)
		free(entry->copy);
	for (size_t i = 0; i < CLASS_COUNT; i++) {
		while (order->spares[i])
			free(TAKE_AS(order->spares[i], order->spares[i]->next_spare));
	}
	vector_free(&order->heap);
	free(order);
}

struct event_sink order_sink(struct order *order)
{
	return (struct event_sink){enqueue, order};
}

void order_release(struct order *order, uint64_t until_ns, struct event_sink sink)
{
	while (order->heap.count && order->heap.items[0].time_ns <= until_ns) {
		struct copy *copy = dequeue(order);

		event_emit(sink, &copy->event);
		recycle(order, copy);
	}
	event_emit(sink, &(struct event){.type = EVENT_TICK, .time_ns = until_ns, .cpu = -1});
}

size_t order_queued_bytes(const struct order *order)
{
	return order->queued_bytes;
}
