// Any bytes are a Node.js process's memory and stack, and stepping and naming its frames stays within bounds.
#include <assert.h>

#include "base/number.h"
#include "runtimes/v8/inlining.h"
#include "runtimes/v8/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum {
	PAGE_BYTES = 4096,
	READS_MAX = 3000, // The process then ends, which keeps each run short.
	OBJECTS = 16,
	OBJECT_BYTES = 128,
};

struct process {
	struct cursor memory;
	unsigned reads;
};

// The input repeats through the address space, so that nearly every pointer leads somewhere.
static size_t read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
	struct process *process = context;
	const struct cursor *memory = &process->memory;

	if (address >> 47 || ++process->reads > READS_MAX)
		return 0;
	for (size_t done = 0, step; done < size; done += step) {
		size_t start = (address + done) % memory->size;

		step = MIN(memory->size - start, size - done);
		memcpy((char *)bytes + done, memory->bytes + start, step);
	}
	return size;
}

// That of Node.js 24, with small numbers for types. Without InstructionStream, it is like that of 18.
static struct v8_layout make_layout(bool has_instructions)
{
	struct v8_layout layout = {13, 6, .operand_counts = "643321343331003311101111111111111111101111121",
				   .at = {[V8_FUNCTION_SHARED] = 32,
					  [V8_SHARED_NAME] = 24,
					  [V8_SHARED_SCRIPT] = 40,
					  [V8_SHARED_FLAGS] = 56,
					  [V8_SCOPE_FIRST_VARIABLE_INDEX] = has_instructions ? 5 : 3,
					  [V8_CODE_DATA] = 8,
					  [V8_CODE_POSITIONS] = 16,
					  [V8_CODE_START] = 40,
					  [V8_CODE_SIZE] = 56,
					  [V8_CODE_FLAGS] = 52,
					  [V8_KIND_REGEXP] = 3,
					  [V8_KIND_BASELINE] = 10,
					  [V8_POSITION_FLAG_BITS] = 1,
					  [V8_SAFEPOINT_COUNT] = 4,
					  [V8_DEOPT_LITERALS_INDEX] = 3,
					  [V8_DEOPT_ID_INDEX] = 6,
					  [V8_DEOPT_INLININGS_INDEX] = 8}};

	for (uint32_t type = 0; type <= V8_TYPE_SHARED_WRAPPER; type++)
		layout.at[type] = 129 + type;
	layout.at[V8_TYPE_INSTRUCTIONS] *= has_instructions;
	return layout;
}

static void check_name(struct jit_reader *reader, uint64_t id)
{
	struct locations found;

	found.count = 0;
	reader->operations->name(reader, (struct jit_frame_id){.code = id}, &found);
	assert(!id == !found.count);
	for (uint32_t i = 0; i < found.count; i++)
		assert(strlen(found.items[i].function) < INTERPRETER_TEXT_BYTES);
}

// Its last words are registers.
static void step_frame(struct jit_reader *reader, struct cursor input, bool is_caller)
{
	struct stack_piece piece = {.bytes = input.bytes, .size = (uint32_t)input.size};
	struct stack_copy copy = {.pieces = &piece, .piece_count = 1};
	struct mapping mapping = {.start = PAGE_BYTES, .end = UINT64_C(1) << 32};
	struct registers registers = {.architecture = ((struct v8_reader *)reader)->heap.layout.architecture};
	struct jit_step step = {0};

	cursor_seek(&input, input.size - register_count(registers.architecture) * sizeof(uint64_t));
	for (unsigned number = 0; number < register_count(registers.architecture); number++)
		register_set(&registers, number, cursor_u64(&input));
	reader->operations->step(reader, &(struct jit_frame){&registers, &copy, is_caller, 1, {&mapping, 1}},
				 &step);
	check_name(reader, step.id.code);
}

// A step seldom gets as far as these with bytes that are not a real heap's.
static void decode_directly(struct v8_reader *reader, v8_object object)
{
	struct v8_functions *functions = &reader->identities.functions;
	const struct v8_name *name = v8_name_function(functions, &reader->heap, object);
	char text[INTERPRETER_TEXT_BYTES];
	struct v8_code code;

	v8_read_string(&reader->heap, object, text);
	assert(strlen(text) < sizeof(text));
	check_name(&reader->base, name ? name->id : 0);
	if (!v8_read_code(&reader->heap, object, object + OBJECT_BYTES / 2, &code))
		return;
	name = v8_intern_name(functions, (struct location){.function = text}, NULL);
	name = v8_name_inlined(functions, &reader->heap, &code, name, object + OBJECT_BYTES / 2, true).name;
	check_name(&reader->base, name ? name->id : 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size < 256)
		return 0;
	struct process process = {.memory = cursor_over(bytes, size)};
	struct v8_layout layout = make_layout(bytes[0] & 1);

	layout.architecture = size % 2 ? ARCHITECTURE_ARM64 : ARCHITECTURE_X86_64;
	struct v8_reader *reader =
		v8_reader_new(&(struct jit_target){.memory = {read_memory, &process}}, &layout);

	reader->builtins.code = (struct section){bytes, size / 2, UINT64_C(1) << 20};
	for (enum v8_builtin_role role = 0; role <= V8_BUILTIN_DEOPTIMIZER; role++)
		vector_push(&reader->builtins.list,
			    (struct v8_builtin){role * 16, role * 16 + bytes[1], role, "Some"});
	for (uint64_t i = 0; i < OBJECTS; i++)
		decode_directly(reader, i * OBJECT_BYTES + 1);
	for (int is_caller = 0; is_caller < 2; is_caller++)
		step_frame(&reader->base, process.memory, is_caller);
	reader->base.operations->free(&reader->base);
	return 0;
}
