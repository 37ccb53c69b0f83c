// Mappings, names, forks and exits of the whole machine, from dummy perf events on CLOCK_MONOTONIC.
#include "sources/sideband.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>

#include "base/number.h"
#include "perfabi/translate.h"
#include "sources/counters.h"
#include "sources/rings.h"

enum {
	DEFAULT_RING_BYTES = 1 << 20,
	LONGEST_RECORD_BYTES = PATH_MAX + 128,
};

struct sideband {
	struct perf_event_attr attr;
	struct rings rings;
	struct cpu_counter *counter;
};

static bool kernel_gives_build_ids(struct perf_event_attr attr)
{
	struct error refusal;
	AUTO_CLOSE int fd = -1;

	// The attr is checked before the place, so the error tells without any event being made.
	attr.build_id = true;
	fd = counter_open("dummy", &attr, (struct counter_place){.task = INT_MAX, .cpu = -1}, &refusal);
	return fd >= 0 || refusal.code != EINVAL;
}

struct perf_event_attr sideband_attr(void)
{
	struct perf_event_attr attr;

	attr = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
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
	attr.build_id = kernel_gives_build_ids(attr);
	return attr;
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

static bool drain_ring(const struct sideband *sideband, struct ring *ring, struct event_sink sink)
{
	bool whole = true;

	for (const struct perf_event_header *header; (header = ring_peek(ring)); ring_skip(ring, header)) {
		struct perf_record record;
		struct sample_stack stack;
		struct event event;

		if (!perf_record_decode(&sideband->attr, header, &record) ||
		    perf_record_translate(&record, &stack, &event) != TRANSLATED)
			continue;
		event.cpu = ring->cpu;
		whole &= event.type != EVENT_LOSS;
		event_emit(sink, &event);
	}
	// The kernel tells of a loss only with the next record that fits, which may be long in coming.
	return ring_release(ring) >= MIN(LONGEST_RECORD_BYTES, ring->size / 4) && whole;
}

bool sideband_drain(struct sideband *sideband, struct event_sink sink)
{
	bool whole = !cpu_counter_follow_cpus(sideband->counter);

	vector_for_each (ring, &sideband->rings.all)
		whole &= drain_ring(sideband, ring, sink);
	return whole;
}
