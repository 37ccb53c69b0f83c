// Runs code whose stack must be cut, to see what dwell advises.
#include <string.h>
#include <sys/mman.h>

#include "workload.h"

// Each sleeps for 0.2 s, having put SP out of reach of any search for its caller.
void without_table(void), by_other_register(void);
#ifdef __aarch64__
#define SLEEP "mov x1, 3052 << 16; stp xzr, x1, [sp, -16]!; mov x0, sp; mov x1, 0; mov x8, 101; svc 0\n"
__asm__(".text\n"
	"without_table: stp x29, x30, [sp, -16]!; mov x29, 0; mov x9, sp; and sp, x9, -4096\n"
	"sub sp, sp, 16384\n" SLEEP "mov sp, x9; ldp x29, x30, [sp], 16; ret\n"
	"by_other_register: .cfi_startproc; stp x19, x30, [sp, -16]!; mov x19, sp; .cfi_def_cfa x19, 16\n"
	".cfi_offset x30, -8; sub sp, sp, 16384\n" SLEEP
	"mov sp, x19; ldp x19, x30, [sp], 16; .cfi_def_cfa sp, 0; .cfi_restore x30; ret; .cfi_endproc");

// As a JIT that keeps no frame pointer would write it:
// stp x29, x30, [sp, -16]!; mov x29, 0; blr x0; ldp x29, x30, [sp], 16; ret
static const uint32_t code[] = {0xa9bf7bfd, 0xd280001d, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
#define SLEEP "push $200000000; push $0; mov %rsp, %rdi; xor %esi, %esi; mov $35, %eax; syscall\n"
__asm__(".text\n"
	"without_table: mov %rsp, %rdx; and $-4096, %rsp; sub $16384, %rsp\n" SLEEP "mov %rdx, %rsp; ret\n"
	"by_other_register: .cfi_startproc; push %rbx; mov %rsp, %rbx; .cfi_def_cfa rbx, 16; sub $16384, "
	"%rsp\n" SLEEP "mov %rbx, %rsp; pop %rbx; .cfi_def_cfa rsp, 8; ret; .cfi_endproc");

// As a JIT that keeps no frame pointer would write it: push %rbp; xor %ebp, %ebp; call *%rdi; pop %rbp; ret
static const char code[] = "\x55\x31\xed\xff\xd7\x5d\xc3";
#endif

NAMED static void rest(void)
{
	sleep_us(200000);
}

NAMED static void through_generated_code(void)
{
	void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, (char *)page + sizeof(code));
	((void (*)(void (*)(void)))page)(rest);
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
