// Works and rests in a Boost.Context fiber, and in a coroutine whose return address is 0, as Ruby's are.
#include <boost/context/fiber.hpp>

#include "workload.h"

NAMED static void work_and_rest()
{
	for (int i = 0; i < 3; i++) {
		spin_us(30000);
		sleep_us(30000);
	}
}

NAMED static void in_fiber()
{
	work_and_rest();
	STAY_ON_STACK();
}

NAMED static void in_bare_coroutine()
{
	work_and_rest();
	_exit(0);
}

int main()
{
	alignas(16) static char stack[1 << 16];

	boost::context::fiber([](boost::context::fiber &&back) {
		in_fiber();
		return std::move(back);
	}).resume();
#ifdef __aarch64__
	__asm__ volatile("mov sp, %0; mov x16, %1; mov x29, xzr; mov x30, xzr; br x16"
#else
	__asm__ volatile("mov %0, %%rsp; push $0; jmp *%1"
#endif
			 :
			 : "r"(stack + sizeof(stack) - 256), "r"(in_bare_coroutine));
}
