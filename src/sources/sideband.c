// Mappings, names, forks and exits of the whole machine, from dummy perf events on CLOCK_MONOTONIC.
#include "sources/sideband.h"

#include <limits.h>
#include <sys/epoll.h>

#include "base/number.h"
#include "perfabi/translate.h"
#include "sources/perf_events.h"
#include "sources/perf_rings.h"

enum {
	DEFAULT_RING_BYTES = 1 << 20, // For each CPU: the records of about a thousand execs.
	LONGEST_RECORD_BYTES = PATH_MAX + 128,
};

struct sideband {
	struct perf_event_attr attr;
	struct rings rings;
	struct cpu_counter *counter;
	uint64_t drained_ns;
};

// It must not set `build_id`. The kernel reuses one record for all listeners, and many versions, such as
// Debian's 6.1.0-47, leave the flag that says "has a build ID" set for those that come later. `perf record`
// then takes a device number for the ID's size, and aborts. Nothing tells which kernels have the fix.
struct perf_event_attr sideband_attr(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(struct perf_event_attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.disabled = true,
		.exclude_kernel = true,
		.mmap = true,
		.mmap2 = true,
		.comm = true,
		.comm_exec = true,
		.task = true,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
}

static bool connect_ring(void *context, int cpu, int fd, struct error *err)
{
	return rings_connect(context, cpu, fd, err);
}

struct sideband *sideband_open(size_t ring_bytes, struct error *err)
{
	AUTO(sideband) struct sideband *sideband = NEW(struct sideband);

	sideband->attr = sideband_attr();
	sideband->rings.ring_bytes = ring_bytes ? ring_bytes : DEFAULT_RING_BYTES;
	sideband->rings.poll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (sideband->rings.poll_fd < 0) {
		error_set_errno(err, "watching perf buffers");
		return NULL;
	}
	sideband->counter = cpu_counter_open(&(struct cpu_counter_options){.name = "dummy",
									   .attr = sideband->attr,
									   .attach = connect_ring,
									   .context = &sideband->rings},
					     err);
	if (!sideband->counter)
		return NULL;
	sideband->drained_ns = monotonic_ns();
	cpu_counter_enable(sideband->counter, true);
	return TAKE(sideband);
}

void sideband_free(struct sideband *sideband)
{
	if (!sideband)
		return;
	cpu_counter_free(sideband->counter);
	rings_free(&sideband->rings);
	descriptor_cleanup(&sideband->rings.poll_fd);
	free(sideband);
}

int sideband_fd(const struct sideband *sideband)
{
	return sideband->rings.poll_fd;
}

static void lose_mappings(uint64_t since_ns, struct event_sink sink)
{
	event_emit(sink, &(struct event){.type = EVENT_LOSS,
					 .cpu = -1,
					 .time_ns = since_ns,
					 .loss.mappings_until_ns = monotonic_ns()});
}

static void drain_ring(const struct sideband *sideband, struct ring *ring, struct event_sink sink)
{
	size_t margin = MIN(LONGEST_RECORD_BYTES, ring->size / 4);
	// Up to this position the ring has room for any record, so none can have been turned away.
	uint64_t roomy_until = ring->tail + ring->size - margin, whole_until_ns = sideband->drained_ns;

	for (const struct perf_event_header *header; (header = ring_peek(ring)); ring_skip(ring, header)) {
		struct perf_record record;
		struct sample_stack stack;
		struct event event;

		if (!perf_record_decode(&sideband->attr, header, &record) ||
		    perf_record_translate(&record, &stack, &event) != TRANSLATED)
			continue;
		event.cpu = ring->cpu;
		if (ring->tail <= roomy_until)
			whole_until_ns = event.time_ns;
		event_emit(sink, &event);
	}
	// The kernel tells of a loss only with the next record that fits, when the gap's samples are long
	// gone.
	if (ring_release(ring) < margin)
		lose_mappings(whole_until_ns, sink);
}

void sideband_drain(struct sideband *sideband, struct event_sink sink)
{
	uint64_t began_ns = monotonic_ns();

	if (cpu_counter_follow_cpus(sideband->counter))
		lose_mappings(sideband->drained_ns, sink);
	vector_for_each (ring, &sideband->rings.all)
		drain_ring(sideband, ring, sink);
	sideband->drained_ns = began_ns;
}
