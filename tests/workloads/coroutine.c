// Spins on a coroutine's stack, which lies far below the thread's control block.
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

enum { STACK_BYTES = 1 << 16, MAPPING_BYTES = 64 << 20 };

static void spin(void)
{
	while (clock() < CLOCKS_PER_SEC / 4)
		for (volatile int i = 0; i < 100000; i++)
			;
}

int main(void)
{
	ucontext_t caller, coroutine;

	getcontext(&coroutine);
	coroutine.uc_stack.ss_sp =
		mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	coroutine.uc_stack.ss_size = STACK_BYTES;
	coroutine.uc_link = &caller;
	makecontext(&coroutine, spin, 0);
	return swapcontext(&caller, &coroutine);
}
