// PHP: recognises a build, says where its frames and functions are, and names them.
#include "runtimes/php/php.h"

#include "base/number.h"
#include "runtimes/php/offsets.h"
#include "runtimes/registry.h"

// Every build has this header's text, and most export nothing else that tells the version.
#define VERSION_HEADER "X-Powered-By: PHP/"

enum {
	WORD = 8,
	TEXT_BYTES_MOST = 1024,
	// A function's first byte.
	FUNCTION_INTERNAL = 1,
	FUNCTION_USER = 2,
	FUNCTION_EVAL = 4,
};

// The last holds the function's first and last lines.
enum { PART_NAME, PART_CLASS, PART_FILE, PART_LINES };

static struct part_layout describe_string(const struct php_version *at, uint32_t offset_in_function)
{
	struct bit_field length = FIELD_AT(at->string_length, WORD);

	return (struct part_layout){
		.object = FIELD_AT(offset_in_function, WORD),
		.header_bytes = at->string_data,
		.most_bytes = TEXT_BYTES_MOST,
		.forms = {{{length, 0, UINT32_MAX}, length, .unit_bytes = 1, .data = at->string_data}}};
}

static struct code_layout describe_functions(const struct php_version *at, enum code_kind kind)
{
	struct bit_field type = FIELD_AT(0, 1);
	// A file's own code has no name.
	struct code_layout code = {
		.applies = {type, FUNCTION_INTERNAL, FUNCTION_INTERNAL},
		.bytes = at->function_class + WORD,
		.parts = {describe_string(at, at->function_name), describe_string(at, at->function_class)},
		.may_lack_first_part = true};

	code.parts[PART_CLASS].further = PATH_OF(at->class_name);
	if (kind == CODE_BUILTIN)
		return code;
	code.applies = (struct field_test){type, FUNCTION_USER, FUNCTION_EVAL};
	code.bytes = at->function_file + WORD;
	code.parts[PART_FILE] = describe_string(at, at->function_file);
	code.parts[PART_LINES] = (struct part_layout){
		.source = PART_IN_CODE,
		.most_bytes = WORD,
		.forms = {{code.applies, .fixed_bytes = WORD, .data = at->function_lines}}};
	return code;
}

void php_describe(struct interpreter *interpreter, const struct php_version *at, uint64_t globals)
{
	struct bit_field function = FIELD_AT(at->frame_function, WORD),
			 instruction = FIELD_AT(at->frame_instruction, WORD);
	// An instruction states its own line, so that is what the walk takes for it.
	struct frame_layout frame = {
		.innermost = PATH_OF(at->current_frame),
		.bytes = at->frame_caller + WORD,
		.caller = FIELD_AT(at->frame_caller, WORD),
		.extra = instruction,
		.extra_offset = (int32_t)at->instruction_line - 2 * WORD, // The line is in its last word.
		.is_hidden = {{function, 0, 0}},
		.position = instruction,
		.code = function,
		.instruction = FIELD_AT(EXTRA_WORD(2), sizeof(uint32_t)),
		.entry_kind = ENTRY_BY_COUNT,
		.is_entry = {{at->frame_flags * 8 + at->entry_flag_bit, 1}, 1, 1},
	};

	interpreter->layout = (struct interpreter_layout){
		.root = globals,
		.dialect = at->number,
		.frame = frame,
		.codes = {describe_functions(at, CODE_INTERPRETED), describe_functions(at, CODE_BUILTIN)},
	};
	interpreter->is_readable = interpreter->has_jit = true;
}

// As 802 for 8.2, or 0.
static uint32_t read_version(struct binary *binary)
{
	struct section data = binary_section(binary, ".rodata");
	const uint8_t *found =
		data.bytes ? memmem(data.bytes, data.size, VERSION_HEADER, strlen(VERSION_HEADER)) : NULL;
	char text[INTERPRETER_TEXT_BYTES], *end;

	if (!found)
		return 0;
	interpreter_copy_text(cursor_over(found, data.size - (found - data.bytes)), text);

	uint32_t major = strtoul(text + strlen(VERSION_HEADER), &end, 10);

	return *end == '.' ? major * 100 + strtoul(end + 1, NULL, 10) : 0;
}

static bool recognise(struct binary *binary, struct interpreter *interpreter)
{
	if (!interpreter_find_symbol(binary, "execute_ex", false, &interpreter->loop))
		return false;

	struct elf_range globals;
	// A thread-safe build has these for each thread, in place of the variable.
	bool has_globals = interpreter_find_symbol(binary, "executor_globals", false, &globals);
	uint32_t version = read_version(binary);

	snprintf(interpreter->title, sizeof(interpreter->title), "PHP %u.%u%s", version / 100, version % 100,
		 has_globals ? "" : ", thread-safe (ZTS)");
	interpreter_find_symbol(binary, "zend_gc_collect_cycles", false, &interpreter->collector);
	for (size_t i = 0; i < COUNT_OF(php_versions); i++)
		if (php_versions[i].number == version && has_globals)
			php_describe(interpreter, &php_versions[i], globals.start);
	return true;
}

static bool name_code(const struct code_parts *code, struct code_names *names)
{
	char function[INTERPRETER_TEXT_BYTES], class[INTERPRETER_TEXT_BYTES];

	interpreter_copy_text(code->parts[PART_NAME], function);
	// An anonymous class's name goes on after a NUL, with where it was declared.
	interpreter_copy_text(code->parts[PART_CLASS], class);
	interpreter_copy_text(code->parts[PART_FILE], names->file);
	// A file's own code takes the class of the method that included it.
	if (!*function)
		*class = '\0';
	snprintf(names->function, sizeof(names->function), "%.*s%s%.*s", TEXT_BYTES_MOST, class,
		 *class ? "::" : "", TEXT_BYTES_MOST, *function ? function : "{main}");
	// A fiber's stack begins with a builtin that has no name.
	return *function || !code->is_builtin;
}

// PHP saves a running function's position only where it may need it. Until the first time, the frame still
// has that of an earlier call, of any function.
static uint32_t find_line(const struct code_parts *code, uint64_t line)
{
	struct cursor in = code->parts[PART_LINES];
	uint32_t first = cursor_u32(&in), last = cursor_u32(&in);

	return line >= first && line <= last ? (uint32_t)line : 0;
}

// A package's files go by its name, and a project's from its composer.json.
static const char *shorten_path(const char *path, int root_fd)
{
	const char *packages = strstr(path, "/vendor/");

	return packages ? packages + strlen("/vendor/")
			: interpreter_path_in_project(path, root_fd, "composer.json");
}

static const struct family_names families[] = {
	{FAMILY_SYSTEM, .binaries = "php php7* php8* php-* libphp*", .sources = BUILTIN_FILE},
	// Clients of servers and databases. A wait in one is told by the code that called it.
	{FAMILY_SYSTEM,
	 .sources = "*/vendor/guzzlehttp/* */vendor/doctrine/* */vendor/predis/* "
		    "*/vendor/symfony/http-client/* */Illuminate/Database/* */Illuminate/Redis/*"},
};

const struct runtime php_runtime = {
	.name = "PHP",
	.frame_families = {families, COUNT_OF(families)},
	.file_prefixes = (const char *const[]){"php", "libphp", NULL},
	.interpreter = &(const struct interpreter_operations){.recognise = recognise,
							      .name_code = name_code,
							      .find_line = find_line,
							      .shorten_path = shorten_path},
};
