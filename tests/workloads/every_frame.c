// A short run through many shapes of frame, for a test that stops at each of its instructions.
#include <alloca.h>
#include <signal.h>
#include <string.h>

#include "workload.h"

static volatile int sink;

NAMED static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

NAMED static void sort_and_print(void)
{
	char words[][8] = {"pear", "fig", "apple", "lime"};
	char *text = malloc(64);

	qsort(words, 4, sizeof(words[0]), compare);
	snprintf(text, 64, "%s %d %f", words[0], sink, 1.5);
	sink = (int)strtol(text + 6, NULL, 10) + (int)(now_us() & 1);
	free(text);
}

NAMED static void realigned(int size)
{
	_Alignas(64) volatile char block[64];
	volatile char *more = alloca(size);

	block[0] = more[0] = 1;
	sort_and_print();
	sink += block[0];
}

NAMED static void recurse(int depth)
{
	volatile char *bytes = alloca(depth * 48 + 16);

	bytes[0] = 1;
	if (depth)
		recurse(depth - 1);
	else
		sleep_us(1);
	sink += bytes[0];
}

NAMED static void on_signal(int number)
{
	recurse(number % 2);
	STAY_ON_STACK();
}

#ifdef __x86_64__
// Like OpenSSL's bn_gather5, it keeps SP in another register, and its table says that nothing moves.
void keeps_sp(void);
__asm__(".pushsection .text; .type keeps_sp, @function; keeps_sp: .cfi_startproc;"
	"lea (%rsp), %r10; mov $100, %ecx; sub $264, %rsp; and $-16, %rsp; movq $0, (%rsp);"
	"1: dec %ecx; jnz 1b; lea (%r10), %rsp; ret;"
	".cfi_endproc; .size keeps_sp, .-keeps_sp; .popsection");

// Its callee's alloca space holds two old frames that lead to the root. The outer one covers the true link.
void has_old_frames(void);
__asm__(".pushsection .text; has_old_frames: .cfi_startproc;"
	"sub $8, %rsp; .cfi_def_cfa_offset 16; call 3f; add $8, %rsp; .cfi_def_cfa_offset 8; ret;"
	".cfi_def_cfa_offset 16; call *%rax; 1: .cfi_def_cfa_offset 56; call *%rax; 2: ud2; .cfi_endproc;"
	"3: .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16;"
	"mov %rsp, %rbp; .cfi_def_cfa_register %rbp; mov $64, %eax; sub %rax, %rsp;"
	"mov (%rbp), %rax; mov %rax, 8(%rsp); lea 2b(%rip), %rax; mov %rax, 32(%rsp);"
	"lea 1b(%rip), %rax; mov %rax, 16(%rsp); nop; movq $0, 16(%rsp); movq $0, 32(%rsp);"
	"leave; .cfi_def_cfa %rsp, 8; .cfi_restore %rbp; ret; .cfi_endproc; .popsection");
#endif

int main(void)
{
	signal(SIGUSR2, SIG_IGN);
	raise(SIGUSR2);
#ifdef __x86_64__
	keeps_sp();
	has_old_frames();
#endif
	realigned(100 + sink);
	recurse(3);
	recurse(1);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
	raise(SIGUSR1);
	return 0;
}
