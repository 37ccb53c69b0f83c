// Any bytes are a Go process's memory and code, and reading its goroutines stays within bounds.
#include <assert.h>

#include "base/number.h"
#include "model/options.h"
#include "runtimes/go/arch/operands.h"
#include "runtimes/go/goroutines.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

// The input begins with the slice of goroutines, then the address of their type and that of the table.
enum { SLICE_BYTES = 16, GOROUTINES_READ = 8 };

static size_t read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct cursor *memory = context;

	if (address >= memory->size)
		return 0;
	size = MIN(size, memory->size - address);
	memcpy(bytes, memory->bytes + address, size);
	return size;
}

static void take(void *context, const struct suspended_task *task)
{
	(void)context;
	assert(task->chain_length && task->chain_length <= USER_DEPTH_MAX && *task->name);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct cursor memory = cursor_over(bytes, size), in = memory;
	struct go_program program = {.architecture = size % 2 ? ARCHITECTURE_ARM64 : ARCHITECTURE_X86_64,
				     .wrapper_id = 1};
	struct task_search search = {.memory = {read_memory, &memory},
				     .stride = 1,
				     .most = GOROUTINES_READ,
				     .wants_names = true,
				     .take = take};
	const struct go_operand_finder *finder = size % 2 ? &go_arm64_operands : &go_x86_operands;

	finder->loaded_slice((struct section){.bytes = bytes, .size = size});
	finder->first_argument((struct section){.bytes = bytes, .size = size});
	cursor_seek(&in, SLICE_BYTES);
	uint64_t type = cursor_u64(&in), table = cursor_u64(&in);

	cursor_seek(&in, table);
	if (!go_table_parse(&program.table, cursor_slice(&in, cursor_left(&in))) ||
	    !goroutine_layout_read(&program.layout, search.memory, type))
		return 0;
	assert(program.layout.bytes <= GOROUTINE_BYTES_MAX);
	go_table_function_address(&program.table, "runtime.malg");
	goroutines_list(&program, 0, &search);
	id_map_free(&program.steps);
	return 0;
}
