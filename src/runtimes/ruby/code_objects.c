// Decodes what describes an instruction sequence: its label, its file and its table of lines.
#include "runtimes/ruby/ruby.h"

bool ruby_name_code(const struct code_parts *code, struct code_names *names)
{
	interpreter_copy_text(code->parts[RUBY_PART_NAME], names->function);
	interpreter_copy_text(code->parts[RUBY_PART_FILE], names->file);
	// The compiler's own helpers, which a backtrace leaves out too, are named as `core#define_method` is.
	return *names->function && !(code->is_builtin && strchr(names->function, '#'));
}

// The index has a bit for each position at which an entry begins. This counts those up to the position, or
// gives 0 past the index's end.
static uint64_t count_entries(struct cursor in, uint64_t position)
{
	if (position < RUBY_INDEX_FIRST_POSITIONS) {
		cursor_take(&in, position / RUBY_INDEX_WORD_POSITIONS * sizeof(uint64_t));
		return cursor_u64(&in) >> position % RUBY_INDEX_WORD_POSITIONS * 7 & 0x7f;
	}
	position -= RUBY_INDEX_FIRST_POSITIONS;
	cursor_take(&in,
		    RUBY_INDEX_FIRST_BYTES + position / RUBY_INDEX_BLOCK_POSITIONS * RUBY_INDEX_BLOCK_BYTES);

	// A block has the count before it, a word of running counts that only save time, and its bits.
	uint64_t count = (uint32_t)cursor_u64(&in);

	cursor_u64(&in);
	for (position %= RUBY_INDEX_BLOCK_POSITIONS; position >= 64; position -= 64)
		count += __builtin_popcountll(cursor_u64(&in));
	count += __builtin_popcountll(cursor_u64(&in) << (63 - position));
	return in.failed ? 0 : count;
}

uint32_t ruby_find_line(const struct code_parts *code, uint64_t instruction)
{
	struct cursor entries = code->parts[RUBY_PART_LINES];
	// A frame points past the instruction that it is running.
	uint64_t position = instruction / sizeof(uint64_t) - (instruction >= sizeof(uint64_t));
	uint64_t count = cursor_left(&entries) == RUBY_LINE_ENTRY_BYTES
				 ? 1
				 : count_entries(code->parts[RUBY_PART_LINE_INDEX], position);

	if (!count)
		return 0;
	cursor_take(&entries, (count - 1) * RUBY_LINE_ENTRY_BYTES);

	int32_t line = (int32_t)cursor_u32(&entries);

	return line > 0 ? (uint32_t)line : 0;
}

// A gem's files go by the gem, the standard library's as they are required, and a project's from its Gemfile.
const char *ruby_shorten_path(const char *path, int root_fd)
{
	const char *in_gem = NULL, *library = strstr(path, "/lib/ruby/");

	for (const char *at = path; (at = strstr(at, "/gems/")); at++)
		in_gem = at + strlen("/gems/");
	if (in_gem)
		return in_gem;
	// The version's folder comes next.
	if (library && (library = strchr(library + strlen("/lib/ruby/"), '/')))
		return library + 1;
	return interpreter_path_in_project(path, root_fd, "Gemfile");
}
