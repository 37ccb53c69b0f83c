// Reading and naming the frames of a toy interpreter, which moves at a scripted moment.
#include "runtimes/remote_walk.h"
#include "session/interpreted_frames.h"
#include "support/unit.h"

enum { PAGE_BYTES = 4096, WORD = 8 };

struct toy_frame {
	const struct toy_frame *caller;
	const struct toy_code *code;
};

struct toy_code {
	const uint64_t *name;
	uint64_t name_size;
	char name_bytes[WORD];
};

// The reader takes a page at a time, so the frames and their code lie on different ones.
static struct {
	_Alignas(PAGE_BYTES) const struct toy_frame *innermost;
	struct toy_frame frames[2];
	_Alignas(PAGE_BYTES) struct toy_code codes[2];
} toy;

// Has `outer` call `inner`, with the code of `outer` in the given place and that of `inner` in the other.
static void run_new_code(size_t place)
{
	struct toy_code *outer = &toy.codes[place], *inner = &toy.codes[1 - place];

	*outer = (struct toy_code){&outer->name_size, strlen("outer"), "outer"};
	*inner = (struct toy_code){&inner->name_size, strlen("inner"), "inner"};
	toy.frames[0] = (struct toy_frame){NULL, outer};
	toy.frames[1] = (struct toy_frame){&toy.frames[0], inner};
	toy.innermost = &toy.frames[1];
}

static size_t read_toy(void *context, uint64_t address, void *bytes, size_t size)
{
	bool *moves_before_code_is_read = context;

	if (address - (uintptr_t)&toy >= sizeof(toy))
		return 0;
	if (address == (uintptr_t)toy.codes && TAKE_AS(*moves_before_code_is_read, false))
		run_new_code(1);
	memcpy(bytes, (const char *)&toy + (address - (uintptr_t)&toy), size);
	return size;
}

static bool name_code(const struct code_parts *code, struct code_names *names)
{
	struct cursor name = code->parts[0];

	*names = (struct code_names){0};
	cursor_read(&name, names->function, cursor_left(&name));
	return true;
}

static uint32_t find_line(const struct code_parts *code, uint64_t instruction)
{
	(void)code, (void)instruction;
	return 1;
}

static struct interpreter toy_interpreter(void)
{
	static const struct interpreter_operations operations = {.name_code = name_code,
								 .find_line = find_line};
	struct bit_field first = FIELD_AT(0, WORD);
	struct part_layout name = {.object = first,
				   .header_bytes = WORD,
				   .most_bytes = WORD,
				   .forms = {{{first, 1, WORD}, first, .unit_bytes = 1, .data = WORD}}};

	return (struct interpreter){
		.operations = &operations,
		.layout = {.root = (uintptr_t)&toy,
			   .frame = {.innermost = PATH_OF(0),
				     .bytes = sizeof(struct toy_frame),
				     .caller = first,
				     .code = FIELD_AT(WORD, WORD)},
			   .codes = {{.bytes = WORD, .parts = {name}}}},
	};
}

static void assert_outer_calls_inner(const struct interpreted_stack *stack)
{
	assert_int_equal(stack->count, 2);
	assert_string_equal(interpreted_text(stack, stack->frames[0].name), "inner");
	assert_string_equal(interpreted_text(stack, stack->frames[1].name), "outer");
}

static void code_that_is_replaced_after_its_frame_was_read_gives_no_wrong_stack(void **state)
{
	AUTO(remote_walker) struct remote_walker *walker = remote_walker_new();
	AUTO(id_map) struct id_map passed_states = {0};
	struct interpreter interpreter = toy_interpreter();
	struct remote_thread thread = {.inner_tid = 1, .is_main = true};
	bool moves = false;
	struct remote_request request = {.interpreter = &interpreter,
					 .memory = {read_toy, &moves},
					 .thread = &thread,
					 .passed_states = &passed_states,
					 .is_running = true};

	(void)state;
	run_new_code(0);
	assert_outer_calls_inner(remote_walk(walker, &request));
	moves = true;
	assert_outer_calls_inner(remote_walk(walker, &request));
	assert_false(moves);
}

static void the_made_up_files_of_generated_code_are_not_remembered(void **state)
{
	static const char texts[] = "f\0<lambda-17>";
	AUTO_FREE struct interpreted_stack *stack = calloc(1, sizeof(*stack) + sizeof(texts));

	assert_non_null(stack);
	memcpy(stack->frames, texts, sizeof(texts));

	struct interpreter interpreter = toy_interpreter();
	struct frame_origin origin = {.catalog = catalog_new(), .loaded.interpreter = &interpreter};
	struct interpreted_frames frames = {0};
	frame_id frame = interpreted_frames_intern(&frames, &origin, stack,
						   &(struct interpreted_frame){.file = sizeof("f")});

	(void)state;
	assert_true(origin.catalog->frames.items[frame].looked_up);
	assert_int_equal(frames.paths.values.count + frames.short_paths.values.count, 0);
	interpreted_frames_free(&frames);
	catalog_free(origin.catalog);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(code_that_is_replaced_after_its_frame_was_read_gives_no_wrong_stack),
		cmocka_unit_test(the_made_up_files_of_generated_code_are_not_remembered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
