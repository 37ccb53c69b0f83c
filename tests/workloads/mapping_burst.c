// Overflows the ring of mapping records, and then starts a program whose code lies at its own addresses.
// Built twice without -pie, once with -DCHILD. It waits for a line before the burst, and the child for
// another.
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "workload.h"

#ifdef CHILD
NAMED static void in_gap(void)
{
	spin_us(50000);
}

NAMED static void after_gap(void)
{
	for (int i = 0; i < 10; i++) {
		spin_us(40000);
		sleep_us(40000);
	}
}

int main(void)
{
	in_gap();
	say_ready();
	getchar();
	after_gap();
}
#else
enum { PAGES = 50000 };

// Covers the child's code, wherever the compiler puts that.
__attribute__((section(".text.unlikely"), used)) static void never_called(void)
{
	__asm__(".fill 4096, 1, 0x90");
}

NAMED static void bystander(void)
{
	spin_us(50000);
}

int main(int argc, char **argv)
{
	cpu_set_t one = {0};

	// Each CPU has its own ring.
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	say_ready();
	getchar();
	for (int i = 0; i < PAGES; i++)
		munmap(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
	bystander();
	if (argc > 1 && !fork())
		_exit(execl(argv[1], argv[1], NULL));
	wait(NULL);
}
#endif
