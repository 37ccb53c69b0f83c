// Finds in a Go binary what it takes to read its goroutines, or says why they cannot be read.
#include "base/memory.h"
#include "base/number.h"
#include "base/text.h"
#include "runtimes/go/arch/operands.h"
#include "runtimes/go/goroutines.h"
#include "runtimes/go/module_data.h"

#define BUILD_INFO ".go.buildinfo"

enum {
	FIRST_MINOR = 19,
	LAST_MINOR = 26,
	// The section is laid out in Go's debug/buildinfo. From 1.18 the version follows its header.
	BUILD_INFO_FLAGS = 15,
	BUILD_INFO_HAS_TEXT = 2,
	BUILD_INFO_HEADER_BYTES = 32,
	VERSION_BYTES = 64,
	FUNCTION_BYTES_MAX = 1024, // Both functions that are searched have less than 400.
};

struct known_binary {
	struct go_program program;
	char version[VERSION_BYTES]; // As "go1.26.1".
	bool is_readable;
};

static void release(void *state)
{
	id_map_free(&((struct known_binary *)state)->program.steps);
	free(state);
}

// Returns the minor version, or 0.
static unsigned long read_version(struct section section, char version[VERSION_BYTES])
{
	struct cursor in = cursor_over(section.bytes, section.size);

	cursor_seek(&in, BUILD_INFO_FLAGS);
	bool has_text = cursor_u8(&in) & BUILD_INFO_HAS_TEXT;

	cursor_seek(&in, BUILD_INFO_HEADER_BYTES);
	struct cursor text = cursor_slice(&in, cursor_uleb(&in));

	if (has_text && !in.failed && text.size)
		memcpy(version, text.bytes, MIN(text.size, VERSION_BYTES - 1));
	else
		snprintf(version, VERSION_BYTES, "a Go from before 1.18");
	return starts_with(version, "go1.") ? strtoul(version + strlen("go1."), NULL, 10) : 0;
}

static bool find_function(const struct go_table *table, const char *name, struct go_frame *frame)
{
	uint64_t address = go_table_function_address(table, name);

	return address && go_table_frame(table, address, frame);
}

static struct section code_of(struct binary *binary, const struct go_table *table, const char *name)
{
	struct go_frame frame;

	if (!find_function(table, name, &frame))
		return (struct section){0};
	struct section code = binary_bytes_at_address(binary, frame.function_address);

	code.size = MIN(code.size, MIN(frame.function_end - frame.function_address, FUNCTION_BYTES_MAX));
	return code;
}

// A stripped binary has no symbols for data, but its functions keep their names.
static bool find_parts(struct binary *binary, struct go_program *program)
{
	struct go_frame wrapper;

	program->architecture = binary_architecture(binary);
	const struct go_operand_finder *finder =
		program->architecture == ARCHITECTURE_ARM64 ? &go_arm64_operands : &go_x86_operands;

	// The linker marks `deferreturn` as a wrapper, to hide it from tracebacks.
	if (program->architecture != ARCHITECTURE_NATIVE || !go_binary_load_table(binary, &program->table) ||
	    !find_function(&program->table, "runtime.deferreturn", &wrapper))
		return false;
	program->wrapper_id = wrapper.function_id;
	// One ranges over all goroutines, and the other begins with `new(g)`.
	program->all_goroutines = finder->loaded_slice(code_of(binary, &program->table, "runtime.forEachG"));
	program->goroutine_type = finder->first_argument(code_of(binary, &program->table, "runtime.malg"));
	return program->wrapper_id && program->all_goroutines && program->goroutine_type;
}

// NULL for a binary that is not Go's.
static struct known_binary *know_binary(struct binary *binary)
{
	static char none; // Stands in the slot of such a binary.
	struct binary_slot *slot = binary_slot(binary, BINARY_SLOT_TASKS);

	if (slot->state == &none || !binary_load(binary))
		return NULL;
	if (slot->state)
		return slot->state;
	struct section build_info = binary_section(binary, BUILD_INFO);

	slot->state = &none;
	if (!build_info.bytes)
		return NULL;
	struct known_binary *known = NEW(struct known_binary);
	unsigned long minor = read_version(build_info, known->version);

	known->is_readable =
		minor >= FIRST_MINOR && minor <= LAST_MINOR && find_parts(binary, &known->program);
	*slot = (struct binary_slot){known, release};
	return known;
}

bool go_runs_in(const struct mapping *mapping, const struct interpreter *interpreter)
{
	(void)interpreter;
	return know_binary(mapping->binary);
}

static bool find_bias(const struct mapping *mapping, const struct go_program *program, uint64_t *bias)
{
	uint64_t file_offset;

	if (!binary_address_to_offset(mapping->binary, program->table.text_address, &file_offset))
		return false;
	*bias = mapping->start - mapping->file_offset + file_offset - program->table.text_address;
	return true;
}

// Whether the process has made a goroutine. Until then, its loader may still be at work.
static bool has_started(const struct go_program *program, uint64_t bias, struct remote_memory memory)
{
	uint64_t items = 0;

	memory.read(memory.context, bias + program->all_goroutines, &items, sizeof(items));
	return items;
}

uint64_t go_list_tasks(const struct task_search *search)
{
	struct known_binary *known = know_binary(search->mapping->binary);
	uint64_t bias;

	if (!known)
		return 0;
	struct go_program *program = &known->program;

	if (known->is_readable && find_bias(search->mapping, program, &bias)) {
		if (!program->layout.bytes && !has_started(program, bias, search->memory))
			return 0;
		if (program->layout.bytes ||
		    goroutine_layout_read(&program->layout, search->memory, bias + program->goroutine_type))
			return goroutines_list(program, bias, search);
	}
	AUTO_FREE char *note = format_string(
		"%s was built with %s, and dwell cannot read its parked goroutines, so only its "
		"threads are shown; it reads 64-bit programs of Go 1.%d to 1.%d",
		binary_path(search->mapping->binary), known->version, FIRST_MINOR, LAST_MINOR);

	search->note(search->context, note);
	return 0;
}
