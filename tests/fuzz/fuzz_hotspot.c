// Any bytes are a JVM's layout, memory and stack, and reading its frames and threads stays within bounds.
#include <assert.h>

#include "base/number.h"
#include "runtimes/hotspot/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum { STEPS = 8, STACK_ADDRESS = 4096, MEMORY_BYTES_MIN = 64, READS_TABLES = 1 << JVM_FLAG_KINDS };

// The input repeats through the address space, so that nearly every pointer leads somewhere.
static size_t read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct cursor *memory = context;

	if (address >> 47)
		return 0;
	for (size_t done = 0, step; done < size; done += step) {
		size_t start = (address + done) % memory->size;

		step = MIN(memory->size - start, size - done);
		memcpy((char *)bytes + done, memory->bytes + start, step);
	}
	return size;
}

// The variables lie one after another, in the order in which they are asked for.
static uint64_t next_symbol(void *context, const char *name, bool may_be_hidden)
{
	uint64_t *address = context;

	(void)name, (void)may_be_hidden;
	return *address += JVM_WORD;
}

// False if the tables in the memory are refused.
static bool describe(struct jvm *jvm)
{
	uint64_t address = 0;
	AUTO_FREE char *reason = jvm_describe(jvm, jvm->memory, (struct jvm_symbols){next_symbol, &address});

	return !reason;
}

static void check_name(struct jit_reader *reader, struct jit_frame_id id)
{
	static struct locations found;

	found.count = 0;
	reader->operations->name(reader, id, &found);
	assert(found.count);
	for (uint32_t i = 0; i < found.count; i++)
		assert(strlen(found.items[i].function) + strlen(found.items[i].file) <
		       (size_t)4 * JVM_TEXT_BYTES);
}

static void walk(struct jit_reader *reader, struct registers registers, struct cursor stack, uint64_t time_ns)
{
	struct stack_piece piece = {STACK_ADDRESS, stack.bytes, stack.size};
	struct stack_copy copy = {.pieces = &piece, .piece_count = 1};

	reader->operations->begin_walk(reader);
	for (int i = 0; i < STEPS && reader->operations->holds(reader, registers.value[REGISTER_IP], false);
	     i++) {
		struct jit_step step = {.kind = JIT_STEP_CUT, .end = WALK_NO_RULE};

		reader->operations->step(
			reader, &(struct jit_frame){&registers, &copy, i > 0, .time_ns = time_ns}, &step);
		check_name(reader, step.id);
		if (step.kind != JIT_STEP_CALLER)
			break;
		registers = step.caller;
	}
}

// The input is a version, options, a 16-bit number for each field and each register, and then the memory.
// With one bit among the options, the layout comes from tables in the memory instead.
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const uint32_t versions[] = {11, 17, 21, 25};
	struct cursor in = cursor_over(bytes, size), memory;
	struct jvm jvm = {.memory = {read_memory, &memory},
			  .version = versions[cursor_u8(&in) % COUNT_OF(versions)]};
	struct registers registers = {.architecture = size % 2 ? ARCHITECTURE_ARM64 : ARCHITECTURE_X86_64};
	uint8_t flags = cursor_u8(&in);

	jvm.architecture = registers.architecture;
	for (int i = 0; i < JVM_FLAG_KINDS; i++)
		jvm.flags[i] = flags >> i & 1;
	for (int i = 0; i < JVM_FIELD_COUNT; i++)
		jvm.fields[i] = cursor_u16(&in);
	jvm.stub_list = cursor_u16(&in);
	jvm.unloaded_classes = jvm.return_barrier = cursor_u16(&in);
	for (unsigned i = 0; i < register_count(registers.architecture); i++)
		register_set(&registers, i, cursor_u16(&in));
	memory = cursor_slice(&in, cursor_left(&in));
	if (memory.size < MEMORY_BYTES_MIN || ((flags & READS_TABLES) && !describe(&jvm)))
		return 0;

	struct jit_reader *reader = hotspot_reader_new(&jvm);
	struct jit_thread thread = {.wants_holder = true};

	walk(reader, registers, memory, 0);
	walk(reader, registers, memory, UINT64_MAX); // All that was kept is checked again.
	reader->operations->read_thread(reader, 1, &thread);
	assert(strlen(thread.name) < sizeof(thread.name));
	reader->operations->free(reader);
	return 0;
}
