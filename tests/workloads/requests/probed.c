// Prints its ID, waits for a line, makes 100 calls and says how many gave a wrong result.
// It then exits from inside a function.
// With -DAVX, the function that they call begins with an instruction that has the opcode of a jump.
// With -DTABLE, it reads its result from a table inside itself that looks like an arm64 tail call.
#include <string.h>

#include "../workload.h"

#ifdef AVX
uint64_t bits_of(double number);
__asm__(".text\n.type bits_of, @function\n"
	"bits_of: vmovq %xmm0, %rcx\nmov %rcx, %rax\nret\n"
	".size bits_of, . - bits_of");
#elif defined(TABLE)
uint64_t bits_of(double number);
__asm__(".text\n.type bits_of, %function\n"
	"bits_of: adr x1, 1f\nldr x0, [x1, 8]\nldr x1, [x1]\neor x0, x0, x1\nret\n"
	"1: .word 0xa8c17bfd, 0x15000000, 0xa8c17bfd, 0x2af00000\n"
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
