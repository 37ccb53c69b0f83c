// Has io_uring's workers read /dev/zero for half a second. Prints how many reads there were, and how many of
// them failed or came short. Prints nothing where io_uring is not allowed.
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "workload.h"

static char buffer[32 << 20];

int main(void)
{
	struct io_uring_params ring = {0};
	int fd = syscall(SYS_io_uring_setup, 1, &ring), zero = open("/dev/zero", O_RDONLY);
	int reads = 0, spoiled = 0;

	if (fd < 0)
		return 0;

	char *queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *request =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
	volatile unsigned *submitted = (unsigned *)(queues + ring.sq_off.tail);
	volatile unsigned *taken = (unsigned *)(queues + ring.cq_off.head);
	volatile unsigned *completed = (unsigned *)(queues + ring.cq_off.tail);
	volatile struct io_uring_cqe *results = (struct io_uring_cqe *)(queues + ring.cq_off.cqes);

	for (int64_t end_us = now_us() + 500000; now_us() < end_us; reads++) {
		*request = (struct io_uring_sqe){.opcode = IORING_OP_READ,
						 .flags = IOSQE_ASYNC,
						 .fd = zero,
						 .addr = (uintptr_t)buffer,
						 .len = sizeof(buffer)};
		++*submitted;
		syscall(SYS_io_uring_enter, fd, 1, 0, 0, NULL, 0);
		while (*taken == *completed)
			syscall(SYS_io_uring_enter, fd, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0);
		spoiled += results[*taken % ring.cq_entries].res != sizeof(buffer);
		++*taken;
	}
	printf("%d %d\n", reads, spoiled);
}
