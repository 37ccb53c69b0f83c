// Prints its ID, waits for a line, makes 100 calls and says how many gave a wrong result.
// It then exits from inside a function.
// With -DAVX, the function that they call begins with an instruction that has the opcode of a jump.
#include <string.h>

#include "../workload.h"

#ifdef AVX
uint64_t bits_of(double number);
__asm__(".text\n.type bits_of, @function\n"
	"bits_of: vmovq %xmm0, %rcx\nmov %rcx, %rax\nret\n"
	".size bits_of, . - bits_of");
#else
NAMED static uint64_t bits_of(double number)
{
	uint64_t bits;

	memcpy(&bits, &number, sizeof(bits));
	return bits;
}
#endif

NAMED static int handle(void)
{
	return bits_of(1.0) != 0x3ff0000000000000;
}

NAMED static void leave(int status)
{
	if (status >= 0)
		exit(status);
}

int main(void)
{
	int wrong = 0;

	printf("%d\n", getpid());
	fflush(stdout);
	getchar();
	for (int i = 0; i < 100; i++) {
		wrong += handle();
		usleep(1000);
	}
	printf("%d wrong\n", wrong);
	leave(0);
	return 1;
}
