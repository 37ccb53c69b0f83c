// The kernel's perf ring buffers: one for each CPU, shared by any number of events.
#include "sources/perf_rings.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/number.h"
#include "os/procfs.h"

static size_t page_bytes(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

size_t rings_affordable_bytes(size_t cpu_count)
{
	struct procfs_status status;
	struct rlimit limit = {0};
	int64_t allowance_kb = 0;

	if (procfs_read_status(getpid(), getpid(), &status) && (status.capabilities >> CAP_IPC_LOCK & 1))
		return SIZE_MAX;
	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY)
		return SIZE_MAX;
	procfs_read_sysctl("kernel/perf_event_mlock_kb", &allowance_kb);
	return ((size_t)allowance_kb * 1024 * (size_t)sysconf(_SC_NPROCESSORS_ONLN) + limit.rlim_cur) /
	       cpu_count;
}

static void *map_largest(struct rings *rings, int fd)
{
	rings->ring_bytes = (size_t)1 << (63 - __builtin_clzll(MAX(rings->ring_bytes, page_bytes())));
	for (;; rings->ring_bytes /= 2) {
		void *memory = mmap(NULL, page_bytes() + rings->ring_bytes, PROT_READ | PROT_WRITE,
				    MAP_SHARED, fd, 0);

		if (memory != MAP_FAILED)
			return memory;
		if ((errno != EPERM && errno != ENOMEM) || rings->ring_bytes == page_bytes())
			return NULL;
	}
}

static bool add_ring(struct rings *rings, int cpu, int event_fd, struct error *err)
{
	AUTO_CLOSE int fd = fcntl(event_fd, F_DUPFD_CLOEXEC, 0);
	struct epoll_event interest = {.events = EPOLLIN};

	if (fd < 0 || (rings->poll_fd >= 0 && epoll_ctl(rings->poll_fd, EPOLL_CTL_ADD, fd, &interest) < 0))
		return fail_errno(err, "watching the perf buffer of CPU %d", cpu);

	uint8_t *memory = map_largest(rings, fd);

	if (!memory) {
		error_set_errno(err, "locking memory for the perf buffer of CPU %d", cpu);
		error_advise(err, "raise `ulimit -l`, or run `sudo sysctl kernel.perf_event_mlock_kb=2048`");
		return false;
	}
	vector_push(&rings->all, (struct ring){.cpu = cpu,
					       .fd = TAKE_FD(fd),
					       .control = (void *)memory,
					       .data = memory + page_bytes(),
					       .size = rings->ring_bytes,
					       .joined = allocate(1, UINT16_MAX)});
	return true;
}

bool rings_connect(struct rings *rings, int cpu, int fd, struct error *err)
{
	vector_for_each (ring, &rings->all) {
		if (ring->cpu == cpu)
			return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 ||
			       fail_errno(err, "sharing the perf buffer of CPU %d", cpu);
	}
	return add_ring(rings, cpu, fd, err);
}

void rings_free(struct rings *rings)
{
	vector_for_each (ring, &rings->all) {
		munmap(ring->control, page_bytes() + ring->size);
		close(ring->fd);
		free(ring->joined);
	}
	vector_free(&rings->all);
}

const struct perf_event_header *ring_peek(struct ring *ring)
{
	if (ring->tail == ring->head)
		ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	if (ring->tail == ring->head)
		return NULL;

	size_t offset = ring->tail & (ring->size - 1), before_end = ring->size - offset;
	const struct perf_event_header *record = (const void *)(ring->data + offset);

	if (record->size <= before_end)
		return record;
	memcpy(ring->joined, record, before_end);
	memcpy((uint8_t *)ring->joined + before_end, ring->data, record->size - before_end);
	return ring->joined;
}

size_t ring_release(struct ring *ring)
{
	uint64_t used =
		__atomic_load_n(&ring->control->data_head, __ATOMIC_RELAXED) - ring->control->data_tail;

	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
	return ring->size - used;
}
