// Records its own reads with the kernel's deferred callchains, as perf does from Linux 6.19, and writes a
// perf.data in pipe form to standard output. Exits with 77 where the kernel refuses.
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "workload.h"

enum {
	READ_BYTES = 40 * 4096,
	RING_BYTES = 512 << 10,
	DEFER_CALLCHAIN_BIT = 38,
	DEFER_OUTPUT_BIT = 39,
};

// The C library has no frame pointers, so the call is made here.
INLINED void read_into_fresh_pages(int fd)
{
	void *pages = mmap(NULL, READ_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	read_directly(fd, pages, READ_BYTES);
	munmap(pages, READ_BYTES);
	STAY_ON_STACK();
}

NAMED static void read_once(int fd)
{
	read_into_fresh_pages(fd);
}

NAMED static void read_twice(int fd)
{
	read_into_fresh_pages(fd);
	read_into_fresh_pages(fd);
}

static int open_event(pid_t pid, struct perf_event_attr attr, int bit)
{
	uint64_t flags, id;

	attr.type = PERF_TYPE_SOFTWARE;
	attr.size = sizeof(attr);
	attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			   PERF_SAMPLE_CALLCHAIN;
	attr.disabled = attr.enable_on_exec = attr.sample_id_all = 1;
	char *flags_place =
		(char *)&attr + offsetof(struct perf_event_attr, read_format) + sizeof(attr.read_format);
	memcpy(&flags, flags_place, sizeof(flags));
	flags |= UINT64_C(1) << bit;
	memcpy(flags_place, &flags, sizeof(flags));

	int fd = (int)syscall(SYS_perf_event_open, &attr, pid, -1, -1, 0);
	struct perf_event_header header = {.type = 64, .size = sizeof(header) + sizeof(attr) + sizeof(id)};

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0) {
		kill(pid, SIGKILL);
		exit(77);
	}
	fwrite(&header, sizeof(header), 1, stdout);
	fwrite(&attr, sizeof(attr), 1, stdout);
	fwrite(&id, sizeof(id), 1, stdout);
	return fd;
}

static int record(char *self)
{
	pid_t child = fork();

	if (child == 0) {
		raise(SIGSTOP);
		execl(self, self, "work", NULL);
		_exit(1);
	}
	waitpid(child, NULL, WUNTRACED);
	fwrite("PERFILE2\x10\0\0\0\0\0\0\0", 16, 1, stdout);

	struct perf_event_attr faults = {.config = PERF_COUNT_SW_PAGE_FAULTS, .sample_period = 1};
	struct perf_event_attr dummy = {.config = PERF_COUNT_SW_DUMMY, .mmap = 1, .mmap2 = 1, .comm = 1};
	int faults_fd = open_event(child, faults, DEFER_CALLCHAIN_BIT);
	int dummy_fd = open_event(child, dummy, DEFER_OUTPUT_BIT);
	struct perf_event_mmap_page *ring =
		mmap(NULL, getpagesize() + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, faults_fd, 0);
	int ready = ring != MAP_FAILED && ioctl(dummy_fd, PERF_EVENT_IOC_SET_OUTPUT, faults_fd) == 0;

	kill(child, ready ? SIGCONT : SIGKILL);
	waitpid(child, NULL, 0);
	if (!ready)
		return 77;
	fwrite((char *)ring + ring->data_offset, ring->data_head, 1, stdout);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 1)
		return record(argv[0]);

	int fd = open("/dev/zero", O_RDONLY);

	for (int i = 0; i < 10; i++) {
		read_once(fd);
		read_twice(fd);
	}
	return 0;
}
