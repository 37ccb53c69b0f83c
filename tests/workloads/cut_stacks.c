// Runs code whose stack must be cut, to see what dwell advises.
#include <string.h>
#include <sys/mman.h>

#include "workload.h"

// Each sleeps for 0.2 s, having put SP out of reach of any search for its caller.
#define SLEEP "push $200000000; push $0; mov %rsp, %rdi; xor %esi, %esi; mov $35, %eax; syscall\n"
void without_table(void), by_other_register(void);
__asm__(".text\n"
	"without_table: mov %rsp, %rdx; and $-4096, %rsp; sub $16384, %rsp\n" SLEEP "mov %rdx, %rsp; ret\n"
	"by_other_register: .cfi_startproc; push %rbx; mov %rsp, %rbx; .cfi_def_cfa rbx, 16; sub $16384, "
	"%rsp\n" SLEEP "mov %rbx, %rsp; pop %rbx; .cfi_def_cfa rsp, 8; ret; .cfi_endproc");

NAMED static void rest(void)
{
	sleep_us(200000);
}

// As a JIT that keeps no frame pointer would write it: push %rbp; xor %ebp, %ebp; call *%rdi; pop %rbp; ret
NAMED static void through_generated_code(void)
{
	static const char code[] = "\x55\x31\xed\xff\xd7\x5d\xc3";
	void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	((void (*)(void (*)(void)))memcpy(page, code, sizeof(code)))(rest);
}

NAMED static void recurse(int depth) // NOLINT(misc-no-recursion)
{
	if (depth)
		recurse(depth - 1);
	else
		rest();
	STAY_ON_STACK();
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";

	if (strcmp(scene, "without_table") == 0)
		without_table();
	else if (strcmp(scene, "by_other_register") == 0)
		by_other_register();
	else if (strcmp(scene, "generated") == 0)
		through_generated_code();
	else
		recurse(5000);
	return 0;
}
