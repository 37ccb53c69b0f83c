// One trace as a queue of steps: the packets that bear on control flow and time, with whole addresses.
#pragma once

#include "base/vector.h"
#include "pt/clock.h"

enum trace_step_kind {
	STEP_BRANCHES,  // Whether the next `count` conditional branches were taken; the first is the top bit.
	STEP_TARGET,    // Where an indirect branch or an interrupt went.
	STEP_ENABLE,    // Tracing resumes at this address.
	STEP_DISABLE,   // Tracing pauses. The address, if not 0, is where execution went.
	STEP_INTERRUPT, // Before the instruction at this address. A target or a pause follows.
	STEP_POSITION,  // Execution is at this address.
	STEP_TIME,      // Nothing after this happened earlier, in nanoseconds.
	STEP_GAP,       // Something is missing here, for this enum gap_cause.
};

enum gap_cause {
	GAP_LOST_DATA,
	GAP_BETWEEN_WINDOWS,
	GAP_OVERFLOW,
	GAP_BAD_PACKET,
	GAP_ABORTED_TRANSACTION,
	GAP_NO_CODE,
	GAP_MISMATCH,
	GAP_CAUSE_COUNT
};

struct trace_step {
	uint64_t value;
	uint8_t kind, count;
};

// Where more of a trace comes from. `refill` feeds the queue or adds a gap, and is false at the end.
struct step_supply {
	bool (*refill)(void *context);
	void *context;
};

struct step_queue {
	VECTOR(struct trace_step) steps;
	size_t head;
	struct step_supply supply; // May be zeroed.
	struct packet_reader *reader;
};

enum {
	STEP_FEED_BYTES = 4096,      // A page of trace is decoded at a time, which keeps the queue short.
	STEP_LOOKAHEAD_MAX = 1 << 20 // 16 MiB of steps: bounds a search for a timestamp that never comes.
};

// `timing` must outlive the queue, and is read afresh.
void step_queue_init(struct step_queue *queue, const struct trace_timing *timing);
void step_queue_free(struct step_queue *queue);

// Takes the trace's next bytes, which may end inside a packet.
void step_queue_feed(struct step_queue *queue, const uint8_t *bytes, size_t size);
// The next bytes do not follow the last. They are skipped up to a synchronisation point.
void step_queue_add_gap(struct step_queue *queue, enum gap_cause cause);
// Whether these bytes hold a whole time stamp, so that they occur only once in the trace.
bool step_queue_has_timestamp(const struct step_queue *queue, const uint8_t *bytes, size_t size);
// How many of the last bytes fed were padding.
size_t step_queue_padding(const struct step_queue *queue);

const struct trace_step *step_queue_refill(struct step_queue *queue, size_t ahead);

// The step that is `ahead` places after the head, or NULL. It lasts until the next call.
static inline const struct trace_step *step_queue_peek(struct step_queue *queue, size_t ahead)
{
	size_t index = queue->head + ahead;

	return index < queue->steps.count ? &queue->steps.items[index] : step_queue_refill(queue, ahead);
}

static inline size_t step_queue_length(const struct step_queue *queue)
{
	return queue->steps.count - queue->head;
}
