// A 32-bit arm program that works and then sleeps. It needs no C library, so clang alone can build it.
#ifdef __arm__
enum { CALL_EXIT = 1, CALL_NANOSLEEP = 162, WORK_ROUNDS = 30000000, REST_NS = 300000000 };

static inline __attribute__((always_inline)) void call_kernel(long number, const void *argument)
{
	register long r7 __asm__("r7") = number;
	register const void *r0 __asm__("r0") = argument, *r1 __asm__("r1") = 0;

	__asm__ volatile("svc 0" : "+r"(r0) : "r"(r1), "r"(r7) : "memory");
}

__attribute__((noinline)) void work(void)
{
	for (volatile int round = 0; round < WORK_ROUNDS; round++)
		;
}

__attribute__((noinline)) void rest(void)
{
	static const long duration[] = {0, REST_NS};

	call_kernel(CALL_NANOSLEEP, duration);
}

void _start(void)
{
	work();
	rest();
	call_kernel(CALL_EXIT, 0);
}
#endif
