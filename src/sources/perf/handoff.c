// Passes events in batches from the thread that collects them to the thread that unwinds them.
#include "sources/perf/handoff.h"

#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/number.h"
#include "sources/order.h"

// Switches can come by the million a second, so they are kept apart: small, and already in order. At equal
// times they go first, so one that must follow an event of the heap joins it there.
struct packed_switch {
	uint64_t time_ns;
	int32_t pid, tid, cpu;
	enum thread_state state;
};

struct batch {
	struct order *events;
	VECTOR(struct packed_switch) switches;
	uint64_t horizon_ns;
	uint64_t packable_from_ns; // An earlier switch would overtake an event, or be out of order.
	bool is_last;              // No target is left.
	stack_extents learnt;
};

struct handoff {
	struct batch filling, published;
	struct order *future;
	atomic_bool waiting; // While set, `published` belongs to the unwinding thread.
	int fd;
	uint64_t delivering_ns; // The time of the event being delivered, or 0.
};

struct handoff *handoff_new(struct error *err)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0) {
		error_set_errno(err, "making an eventfd");
		return NULL;
	}

	struct handoff *handoff = NEW(struct handoff);

	handoff->filling.events = order_new();
	handoff->published.events = order_new();
	handoff->future = order_new();
	handoff->fd = fd;
	return handoff;
}

static void batch_free(struct batch *batch)
{
	order_free(batch->events);
	vector_free(&batch->switches);
	vector_free(&batch->learnt);
}

void handoff_free(struct handoff *handoff)
{
	if (!handoff)
		return;
	batch_free(&handoff->filling);
	batch_free(&handoff->published);
	order_free(handoff->future);
	close(handoff->fd);
	free(handoff);
}

static void take_event(void *context, const struct event *event)
{
	struct handoff *handoff = context;
	struct batch *batch = &handoff->filling;

	if (event->type == EVENT_TICK)
		return;
	if (event->time_ns > batch->horizon_ns) {
		event_emit(order_sink(handoff->future), event);
	} else if (event->type == EVENT_SWITCH && event->time_ns >= batch->packable_from_ns) {
		vector_push(&batch->switches, (struct packed_switch){event->time_ns, event->pid, event->tid,
								     event->cpu, event->to.state});
		batch->packable_from_ns = event->time_ns;
	} else {
		event_emit(order_sink(batch->events), event);
		batch->packable_from_ns = MAX(batch->packable_from_ns, event->time_ns + 1);
	}
}

struct event_sink handoff_sink(struct handoff *handoff)
{
	return (struct event_sink){take_event, handoff};
}

void handoff_advance(struct handoff *handoff, uint64_t horizon_ns)
{
	handoff->filling.horizon_ns = horizon_ns;
	order_release(handoff->future, horizon_ns, handoff_sink(handoff));
}

size_t handoff_backlog_bytes(const struct handoff *handoff)
{
	const struct batch *batch = &handoff->filling;

	return order_queued_bytes(batch->events) + batch->switches.count * sizeof(struct packed_switch);
}

const stack_extents *handoff_publish(struct handoff *handoff, bool is_last)
{
	if (atomic_load(&handoff->waiting))
		return NULL;

	struct batch emptied = handoff->published;

	handoff->published = handoff->filling;
	handoff->published.is_last = is_last;
	handoff->published.learnt.count = 0;
	handoff->filling = emptied;
	handoff->filling.horizon_ns = handoff->published.horizon_ns;
	atomic_store(&handoff->waiting, true);
	eventfd_write(handoff->fd, 1);
	return &handoff->filling.learnt;
}

int handoff_fd(const struct handoff *handoff)
{
	return handoff->fd;
}

struct delivery {
	const struct packed_switch *next, *end;
	struct event_sink sink;
	uint64_t *time_ns;
};

// Delivers the switches that precede the event, and then the event.
static void interleave(void *context, const struct event *event)
{
	struct delivery *delivery = context;
	bool last = event->type == EVENT_TICK;
	struct event change = {.type = EVENT_SWITCH};

	for (; delivery->next != delivery->end && (last || delivery->next->time_ns <= event->time_ns);
	     delivery->next++) {
		change.time_ns = delivery->next->time_ns;
		change.pid = delivery->next->pid;
		change.tid = delivery->next->tid;
		change.cpu = delivery->next->cpu;
		change.to.state = delivery->next->state;
		event_emit(delivery->sink, &change);
	}
	*delivery->time_ns = last ? 0 : event->time_ns;
	if (!last)
		event_emit(delivery->sink, event);
}

uint64_t handoff_deliver(struct handoff *handoff, struct event_sink sink, bool *is_last)
{
	struct batch *batch = &handoff->published;
	struct delivery delivery = {.sink = sink, .time_ns = &handoff->delivering_ns};
	eventfd_t count;

	eventfd_read(handoff->fd, &count);
	if (!atomic_load(&handoff->waiting))
		return 0;

	uint64_t horizon_ns = batch->horizon_ns;

	*is_last = batch->is_last;
	if (batch->switches.count) {
		delivery.next = batch->switches.items;
		delivery.end = delivery.next + batch->switches.count;
	}
	order_release(batch->events, horizon_ns, (struct event_sink){interleave, &delivery});
	batch->switches.count = 0;
	atomic_store(&handoff->waiting, false);
	return horizon_ns;
}

void handoff_learn(struct handoff *handoff, int32_t tid, uint64_t sp, uint64_t top)
{
	if (handoff->delivering_ns)
		vector_push(&handoff->published.learnt,
			    (struct stack_extent){tid, sp, top, handoff->delivering_ns});
}
