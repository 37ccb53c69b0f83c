// Works and sleeps under frames that are hard to unwind. Each argument names a scene.
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "workload.h"

enum { WORK_NS = 40000000, REST_US = 120000 };

// By CPU time, so that a busy machine leaves no scene without samples.
INLINED int64_t cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

#define FOR_A_WHILE                                                                                          \
	for (int64_t end_ns = cpu_ns() + WORK_NS; cpu_ns() < end_ns;)                                        \
		for (int round = 0; round < 20000; round++)

NAMED static void work(void)
{
	FOR_A_WHILE
	STAY_ON_STACK();
}

NAMED static void rest(void)
{
	sleep_us(REST_US);
}

NAMED static void work_and_rest(void)
{
	work();
	rest();
	STAY_ON_STACK();
}

NAMED static void plain(void)
{
	work_and_rest();
	STAY_ON_STACK();
}

NAMED static void *in_thread(void *unused)
{
	work_and_rest();
	return unused;
}

NAMED static void thread(void)
{
	pthread_t other;

	pthread_create(&other, NULL, in_thread, NULL);
	pthread_join(other, NULL);
}

static volatile sig_atomic_t is_handled;

NAMED static void handler(int number)
{
	work_and_rest();
	is_handled = number;
}

NAMED static void interrupted(int flags)
{
	is_handled = 0;
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
	ualarm(3000, 0);
	while (!is_handled)
		;
}

NAMED static void same_stack(void)
{
	interrupted(0);
	STAY_ON_STACK();
}

NAMED static void alternate_stack(void)
{
	static char stack[1 << 16];

	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
	interrupted(SA_ONSTACK | SA_SIGINFO);
	STAY_ON_STACK();
}

NAMED static void clock_loop(void)
{
	FOR_A_WHILE
	now_us();
}

// The callee does next to nothing, so that many samples land in its stub.
NAMED static void plt_loop(void)
{
	for (int repeat = 0; repeat < 3; repeat++)
		FOR_A_WHILE
		{
			__asm__ volatile("" ::"r"(pthread_getconcurrency()));
		}
}

// The child shares this stack, and the parent waits with its return address in a register.
NAMED static void with_vfork(void)
{
	if (vfork() == 0) {      // NOLINT(clang-analyzer-security.insecureAPI.vfork)
		work_and_rest(); // NOLINT(clang-analyzer-unix.Vfork)
		_exit(0);
	}
	wait(NULL);
	STAY_ON_STACK();
}

NAMED static void recurse(int depth)
{
	volatile char padding[200];

	padding[0] = 0;
	if (depth > 1)
		recurse(depth - 1);
	else
		work_and_rest();
	padding[0]++;
}

NAMED static void deep(void)
{
	recurse(1000);
	STAY_ON_STACK();
}

NAMED static void deepest(void)
{
	recurse(4000);
	STAY_ON_STACK();
}

NAMED static void large_array(void)
{
	volatile char untouched[128 << 10];

	untouched[0] = 0;
	work_and_rest();
	untouched[0]++;
}

#if defined(__LP64__) && defined(__GLIBC__)
// One has no table. The other's table misses its pushes. Both use FP for something else.
#ifdef __aarch64__
#define BODY                                                                                                 \
	"stp x29, x30, [sp, -32]!; str xzr, [sp, 16]; mov x29, 305 << 16;"                                   \
	"1: mul x9, x9, x9; mul x9, x9, x9; subs x29, x29, 1; b.ne 1b;"                                      \
	"adr x9, 2f; add x9, x9, xzr, lsl 4; br x9; 2: blr x0;"                                              \
	"ldp x29, x30, [sp], 32; ret;"
#else
#define BODY                                                                                                 \
	"push %rbp; push %rbx; sub $24, %rsp; movq $0, (%rsp); mov $20000000, %ebp;"                         \
	"1: imul %rbx, %rbx; imul %rbx, %rbx; dec %ebp; jnz 1b; call *%rdi;"                                 \
	"add $24, %rsp; pop %rbx; pop %rbp; ret;"
#endif
#define ASSEMBLY(name, begin, end)                                                                           \
	void name(void (*callee)(void));                                                                     \
	__asm__(".pushsection .text; .type " #name ", @function; " #name ":" begin BODY end ".size " #name   \
		", .-" #name "; .popsection")
ASSEMBLY(without_table, "", "");
ASSEMBLY(with_wrong_table, ".cfi_startproc;", ".cfi_endproc;");

NAMED static void assembly(void)
{
	without_table(rest);
	with_wrong_table(rest);
	STAY_ON_STACK();
}

NAMED static void in_coroutine(void)
{
	work_and_rest();
	STAY_ON_STACK();
}

NAMED static void coroutine(void)
{
	static char stack[1 << 16];
	static ucontext_t outer, inner;

	getcontext(&inner);
	inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
	inner.uc_link = &outer;
	makecontext(&inner, in_coroutine, 0);
	swapcontext(&outer, &inner);
}
#endif

#define SCENE(name)                                                                                          \
	if (strcmp(argv[i], #name) == 0)                                                                     \
	name()

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		SCENE(say_ready);
		SCENE(getchar);
		SCENE(plain);
		SCENE(thread);
		SCENE(same_stack);
		SCENE(alternate_stack);
		SCENE(clock_loop);
		SCENE(plt_loop);
		SCENE(with_vfork);
		SCENE(deep);
		SCENE(deepest);
		SCENE(large_array);
#ifdef ASSEMBLY
		SCENE(assembly);
		SCENE(coroutine);
#endif
	}
	return 0;
}
