// The kernel's perf ring buffers: one for each CPU, shared by any number of events.
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/vector.h"

struct ring {
	int cpu;
	int fd;
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size;
	uint64_t head, tail; // Records between these two are known to be there and not yet read.
	void *joined;        // Holds a record that wraps around the end.
};

// Set `ring_bytes` and `poll_fd`, and zero the rest.
struct rings {
	size_t ring_bytes; // Rounded down to a power of two, and halved while locked memory runs short.
	int poll_fd;       // An epoll instance, or -1. Readable once each time a ring passes its watermark.
	VECTOR(struct ring) all;
};

// Sends an event's records to its CPU's ring. The first event of a CPU makes the ring, and its watermark
// applies. Growing `all` moves the rings.
bool rings_connect(struct rings *rings, int cpu, int fd, struct error *err);
void rings_free(struct rings *rings);

// How much this user may lock for the rings of each of `cpu_count` CPUs, or SIZE_MAX.
size_t rings_affordable_bytes(size_t cpu_count);

// The oldest unread record, valid until the next call, or NULL.
const struct perf_event_header *ring_peek(struct ring *ring);

static inline void ring_skip(struct ring *ring, const struct perf_event_header *record)
{
	ring->tail += record->size;
}

// Gives the space of the records read back to the kernel. Returns how much was free until then.
size_t ring_release(struct ring *ring);
