// What the runtimes' readers learn from arm64 code. It is given as words, so this runs on any machine.
#include "base/number.h"
#include "binary/arch/arm64_code.h"
#include "runtimes/arch/accessors.h"
#include "runtimes/go/arch/operands.h"
#include "runtimes/v8/arch/arm64_instructions.h"
#include "support/unit.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define CODE(...)                                                                                            \
	((struct section){.bytes = (const uint8_t *)(const uint32_t[]){__VA_ARGS__},                         \
			  .size = sizeof((uint32_t[]){__VA_ARGS__}),                                         \
			  .address = PAGE})

#define ADRP_X0 0x90000000 // Both form the address of their own page.
#define ADRP_X27 0x9000001b
#define RET 0xd65f03c0
#define CALL 0x94000010
#define SAVE_LINK 0xa9bf7bfd          // stp x29, x30, [sp, #-16]!
#define RESTORE_LINK 0xa8c17bfd       // ldp x29, x30, [sp], #16
#define SET_FP 0x910003fd             // mov x29, sp
#define SP_FROM_FP 0x910003bf         // mov sp, x29
#define RESTORE_LINK_ALONE 0xa8c17ffe // ldp x30, xzr, [sp], #16
#define POP_32 0x910083ff             // add sp, sp, #32

enum { PAGE = 0x10000 };

static size_t read_code(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct section *code = context;

	memset(bytes, 0, size);
	if (address == code->address)
		memcpy(bytes, code->bytes, MIN(size, code->size));
	return size;
}

static struct v8_exit exit_of(struct section code, bool is_return_address)
{
	AUTO_FREE struct v8_heap *heap = NEW(struct v8_heap);

	heap->memory = (struct remote_memory){read_code, &code};
	return v8_arm64_find_exit(heap, code.address, is_return_address);
}

TEST(an_accessor_gives_its_variable_its_offsets_and_its_bit)
{
	// ldr x0, [x0, #3072]; ldr x0, [x0, #1128]; ldr x0, [x0, #16]; ubfx w0, w0, #5, #1
	struct accessor found =
		arm64_accessor_decode(CODE(ADRP_X0, 0xf9460000, 0xf9423400, 0xf9400800, 0x53051400, RET));

	assert_int_equal(found.global, PAGE + 3072);
	assert_int_equal(found.offsets[0], 1128);
	assert_int_equal(found.offsets[1], 16);
	assert_int_equal(found.flag_mask, 1 << 5);
	assert_int_equal(arm64_accessor_decode(CODE(ADRP_X0, 0xf9460000, CALL, RET)).global, 0);
	assert_int_equal(arm64_accessor_decode(CODE(ADRP_X0, 0xf9460000)).global, 0);
}

TEST(go_loads_a_slice_a_word_at_a_time_or_as_a_pair)
{
	const uint32_t add_848 = 0x910d437b, first_word = 0xf9400361, second_word = 0xf9400762,
		       pair = 0xa9400b61;

	assert_int_equal(go_arm64_operands.loaded_slice(CODE(ADRP_X27, add_848, first_word, second_word)),
			 PAGE + 848);
	assert_int_equal(go_arm64_operands.loaded_slice(CODE(ADRP_X27, add_848, pair)), PAGE + 848);
	assert_int_equal(go_arm64_operands.loaded_slice(CODE(ADRP_X27, add_848, first_word)), 0);
	assert_int_equal(go_arm64_operands.loaded_slice(CODE(ADRP_X27, pair, add_848, pair)), 0);
	assert_int_equal(go_arm64_operands.loaded_slice(CODE(ADRP_X27, CALL, pair)), 0);
}

TEST(sp_is_followed_only_through_constant_changes)
{
	// and sp, x8, #-16; add sp, sp, x1; st1 {v0.1d, v1.1d}, [sp], x8
	const uint32_t unknown[] = {0x927ced1f, 0x8b2163ff, 0x0c88afe0, SP_FROM_FP};
	// str q0, [sp, #-32]!; cmp sp, x8
	const uint32_t known[] = {0x3c9e0fe0, 0xeb2863ff, SAVE_LINK, SET_FP, POP_32};
	int64_t rise = 0;

	for (size_t i = 0; i < COUNT_OF(unknown); i++)
		assert_false(arm64_follow_sp(unknown[i], &rise));
	for (size_t i = 0; i < COUNT_OF(known); i++)
		assert_true(arm64_follow_sp(known[i], &rise));
	assert_int_equal(rise, -16);
}

TEST(v8_has_a_frame_only_between_its_prologue_and_its_epilogue)
{
	const uint32_t add_index = 0x8b214a10, jump_to_x16 = 0xd61f0200, skip_two_if_equal = 0x54000060,
		       trap = 0xd4200000;

	assert_int_equal(exit_of(CODE(SAVE_LINK, SET_FP), false).kind, V8_EXIT_MAKES_FRAME);
	assert_int_equal(exit_of(CODE(SET_FP, CALL), false).kind, V8_EXIT_MAKES_FRAME);
	assert_int_equal(exit_of(CODE(CALL, CALL), false).kind, V8_EXIT_CALLS);
	assert_int_equal(exit_of(CODE(SP_FROM_FP, RESTORE_LINK, RET), false).kind, V8_EXIT_REMOVES_FRAME);
	assert_int_equal(exit_of(CODE(POP_32, RET), false).kind, V8_EXIT_RETURNS);
	assert_int_equal(exit_of(CODE(jump_to_x16, RESTORE_LINK), false).kind, V8_EXIT_JUMPS);
	assert_int_equal(exit_of(CODE(add_index, jump_to_x16, RESTORE_LINK), false).kind,
			 V8_EXIT_REMOVES_FRAME);
	assert_int_equal(exit_of(CODE(skip_two_if_equal, CALL, trap, RET), false).kind, V8_EXIT_RETURNS);
	assert_int_equal(exit_of(CODE(0x14000000), false).kind, V8_EXIT_UNCLEAR); // It jumps to itself.
}

TEST(v8_may_call_without_a_frame)
{
	struct v8_exit exit = exit_of(CODE(POP_32, RESTORE_LINK_ALONE, RET), true);

	assert_int_equal(exit.kind, V8_EXIT_RESTORES_LINK);
	assert_int_equal(exit.link_slot, 32);
	assert_int_equal(exit.rise, 48);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_accessor_gives_its_variable_its_offsets_and_its_bit),
		cmocka_unit_test(go_loads_a_slice_a_word_at_a_time_or_as_a_pair),
		cmocka_unit_test(sp_is_followed_only_through_constant_changes),
		cmocka_unit_test(v8_has_a_frame_only_between_its_prologue_and_its_epilogue),
		cmocka_unit_test(v8_may_call_without_a_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
