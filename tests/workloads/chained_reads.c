// Two callers take turns at long reads into fresh pages. The call is made here and not in libc, so that a
// chain of frame pointers holds its caller.
#include <fcntl.h>
#include <sys/mman.h>

#include "workload.h"

enum { ROUNDS = 10, MB = 1 << 20 };

static NAMED void read_zeros(int fd, size_t size)
{
	char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, size, MADV_NOHUGEPAGE);
	read_directly(fd, memory, size);
	munmap(memory, size);
	STAY_ON_STACK();
}

static NAMED void read_little(int fd)
{
	read_zeros(fd, 10 * MB);
	STAY_ON_STACK();
}

static NAMED void read_much(int fd)
{
	read_zeros(fd, 30 * MB);
	STAY_ON_STACK();
}

int main(void)
{
	int fd = open("/dev/zero", O_RDONLY);

	for (int i = 0; i < ROUNDS; i++) {
		read_little(fd);
		read_much(fd);
	}
}
