// Passes events in batches from the thread that collects them to the thread that unwinds them.
#include "sources/perf/batch_queue.h"

#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/number.h"
#include "sources/ordered_events.h"

// Switches can come by the million a second, so they are kept apart: small, and already in order. At equal
// times they are delivered before other events, so a switch that must come after one is queued with those.
struct packed_switch {
	uint64_t time_ns;
	int32_t pid, tid, cpu;
	enum thread_state state;
};

struct batch {
	struct order *events;
	VECTOR(struct packed_switch) switches;
	uint64_t horizon_ns;       // The batch is complete up to then.
	uint64_t packable_from_ns; // An earlier switch would overtake an event, or be out of order.
	bool is_last;              // No target is left.
	stack_extents learnt;
};

struct batch_queue {
	struct batch filling, published;
	struct order *future; // Events beyond the horizon.
	atomic_bool waiting;  // While set, `published` belongs to the unwinding thread.
	int fd;
	uint64_t delivering_ns; // The time of the event being delivered, or 0.
};

struct batch_queue *batch_queue_new(struct error *err)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0) {
		error_set_errno(err, "making an eventfd");
		return NULL;
	}

	struct batch_queue *batches = NEW(struct batch_queue);

	batches->filling.events = order_new();
	batches->published.events = order_new();
	batches->future = order_new();
	batches->fd = fd;
	return batches;
}

static void batch_free(struct batch *batch)
{
	order_free(batch->events);
	vector_free(&batch->switches);
	vector_free(&batch->learnt);
}

void batch_queue_free(struct batch_queue *batches)
{
	if (!batches)
		return;
	batch_free(&batches->filling);
	batch_free(&batches->published);
	order_free(batches->future);
	close(batches->fd);
	free(batches);
}

static void take_event(void *context, const struct event *event)
{
	struct batch_queue *batches = context;
	struct batch *batch = &batches->filling;

	if (event->type == EVENT_TICK)
		return;
	if (event->time_ns > batch->horizon_ns) {
		event_emit(order_sink(batches->future), event);
	} else if (event->type == EVENT_SWITCH && event->time_ns >= batch->packable_from_ns) {
		vector_push(&batch->switches, (struct packed_switch){event->time_ns, event->pid, event->tid,
								     event->cpu, event->to.state});
		batch->packable_from_ns = event->time_ns;
	} else {
		event_emit(order_sink(batch->events), event);
		batch->packable_from_ns = MAX(batch->packable_from_ns, event->time_ns + 1);
	}
}

struct event_sink batch_queue_sink(struct batch_queue *batches)
{
	return (struct event_sink){take_event, batches};
}

void batch_queue_advance(struct batch_queue *batches, uint64_t horizon_ns)
{
	batches->filling.horizon_ns = horizon_ns;
	order_release(batches->future, horizon_ns, batch_queue_sink(batches));
}

size_t batch_queue_backlog_bytes(const struct batch_queue *batches)
{
	const struct batch *batch = &batches->filling;

	return order_queued_bytes(batch->events) + batch->switches.count * sizeof(struct packed_switch);
}

const stack_extents *batch_queue_publish(struct batch_queue *batches, bool is_last)
{
	if (atomic_load(&batches->waiting))
		return NULL;

	struct batch emptied = batches->published;

	batches->published = batches->filling;
	batches->published.is_last = is_last;
	batches->published.learnt.count = 0;
	batches->filling = emptied;
	batches->filling.horizon_ns = batches->published.horizon_ns;
	atomic_store(&batches->waiting, true);
	eventfd_write(batches->fd, 1);
	return &batches->filling.learnt;
}

int batch_queue_fd(const struct batch_queue *batches)
{
	return batches->fd;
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

uint64_t batch_queue_deliver(struct batch_queue *batches, struct event_sink sink, bool *is_last)
{
	struct batch *batch = &batches->published;
	struct delivery delivery = {.sink = sink, .time_ns = &batches->delivering_ns};
	eventfd_t count;

	eventfd_read(batches->fd, &count);
	if (!atomic_load(&batches->waiting))
		return 0;

	uint64_t horizon_ns = batch->horizon_ns;

	*is_last = batch->is_last;
	if (batch->switches.count) {
		delivery.next = batch->switches.items;
		delivery.end = delivery.next + batch->switches.count;
	}
	order_release(batch->events, horizon_ns, (struct event_sink){interleave, &delivery});
	batch->switches.count = 0;
	atomic_store(&batches->waiting, false);
	return horizon_ns;
}

void batch_queue_learn(struct batch_queue *batches, int32_t tid, uint64_t sp, uint64_t top)
{
	if (batches->delivering_ns)
		vector_push(&batches->published.learnt,
			    (struct stack_extent){tid, sp, top, batches->delivering_ns});
}
