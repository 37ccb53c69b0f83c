// What the machine code of small functions tells. They have the shapes that compilers give Ruby's.
#include "runtimes/arch/accessors.h"

#include <fcntl.h>

#include "base/number.h"
#include "support/unit.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define FUNCTION(name, code)                                                                                 \
	__asm__(".pushsection .text\n.globl " name "\n.type " name ", @function\n" name ":\n" code           \
		"\n.size " name ", . - " name "\n.popsection")

__asm__(".pushsection .data\n.balign 8\nsample_variable: .quad 0\n.popsection\n"
	".pushsection .text\nsample_hidden: ret\n.popsection");

#ifdef __aarch64__
#define LOAD_VARIABLE "adrp x0, sample_variable; ldr x0, [x0, :lo12:sample_variable];"
FUNCTION("sample_flag", LOAD_VARIABLE "ldr x0, [x0, 0x4e8]; ldrb w0, [x0, 0x10]; ubfx w0, w0, 5, 1; ret");
FUNCTION("sample_flag_with_frame",
	 "stp x29, x30, [sp, -16]!; mov x29, sp;" LOAD_VARIABLE
	 "ldr x0, [x0, 0x4e8]; ldp x29, x30, [sp], 16; ldr w0, [x0, 0x10]; ubfx x0, x0, 5, 1; ret");
FUNCTION("sample_count", "adrp x0, sample_variable; add x0, x0, :lo12:sample_variable; ldr w0, [x0]; ret");
FUNCTION("sample_unoptimised", LOAD_VARIABLE "str x0, [sp, 8]; ldr x0, [sp, 8]; ret");
FUNCTION("sample_caller", LOAD_VARIABLE "bl sample_hidden; ret");
FUNCTION("sample_unfinished", LOAD_VARIABLE);
FUNCTION("sample_tail_call", "bl sample_hidden; b 1f; nop; 1: mov x0, x1; b sample_hidden");
#else
FUNCTION("sample_flag", "endbr64; mov sample_variable(%rip), %rax; mov 0x4e8(%rax), %rax;"
			"movzbl 0x10(%rax), %eax; shr $5, %al; and $1, %eax; ret");
FUNCTION("sample_flag_with_frame", "push %rbp; mov sample_variable(%rip), %rax; mov %rsp, %rbp;"
				   "mov 0x4e8(%rax), %rax; pop %rbp; mov 0x10(%rax), %eax; shr $5, %eax;"
				   "and $1, %eax; ret");
FUNCTION("sample_count", "mov sample_variable(%rip), %eax; ret");
FUNCTION("sample_unoptimised",
	 "mov sample_variable(%rip), %rax; mov %rax, -8(%rbp); mov -8(%rbp), %rax; ret");
FUNCTION("sample_caller", "mov sample_variable(%rip), %rax; call sample_hidden; ret");
FUNCTION("sample_unfinished", "mov sample_variable(%rip), %rax");
FUNCTION("sample_tail_call", "call sample_hidden; jmp 1f; nop; 1: pop %rbx; jmp sample_hidden");
#endif

static struct binary *open_self(void)
{
	struct binary *self = binary_open("/proc/self/exe", NULL, (struct binary_home){AT_FDCWD, NULL}, NULL);

	assert_non_null(self);
	return self;
}

static uint64_t address_of(struct binary *binary, const char *name)
{
	struct elf_range found;

	assert_true(interpreter_find_symbol(binary, name, true, &found));
	return found.start;
}

TEST(an_accessor_gives_its_variable_its_offsets_and_its_bit)
{
	AUTO(binary) struct binary *self = open_self();
	const char *const names[] = {"sample_flag", "sample_flag_with_frame"};

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		struct accessor found = accessor_decode(self, names[i]);

		assert_int_equal(found.global, address_of(self, "sample_variable"));
		assert_int_equal(found.offsets[0], 0x4e8);
		assert_int_equal(found.offsets[1], 0x10);
		assert_int_equal(found.flag_mask, 1 << 5);
	}
	assert_int_equal(accessor_decode(self, "sample_count").global, address_of(self, "sample_variable"));
}

TEST(a_function_of_another_shape_gives_nothing)
{
	AUTO(binary) struct binary *self = open_self();
	const char *const names[] = {"sample_unoptimised", "sample_caller", "sample_unfinished",
				     "sample_missing"};

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		assert_int_equal(accessor_decode(self, names[i]).global, 0);
		assert_int_equal(accessor_tail_call(self, names[i]), 0);
	}
}

TEST(a_tail_call_is_the_first_jump_that_leaves_the_function)
{
	AUTO(binary) struct binary *self = open_self();

	assert_int_equal(accessor_tail_call(self, "sample_tail_call"), address_of(self, "sample_hidden"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_accessor_gives_its_variable_its_offsets_and_its_bit),
		cmocka_unit_test(a_function_of_another_shape_gives_nothing),
		cmocka_unit_test(a_tail_call_is_the_first_jump_that_leaves_the_function),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
