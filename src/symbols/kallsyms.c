// Does a binary search on the text, without parsing it first. A profile needs a few hundred of its 100,000
// lines, and the kernel's own are sorted by address.
#include "symbols/kallsyms.h"

#include <sys/stat.h>

#include "base/number.h"
#include "base/text.h"
#include "symbols/symbol_table.h"

enum {
	// The last function of a piece of code is known to reach no further than its page.
	TAIL_BYTES = 4096,
	FUNCTION_BYTES_MAX = 1 << 20, // A larger distance to the next symbol is a gap between pieces of code.
	ALIASES_MAX = 1024, // Real addresses have a few names. This bounds the search in a damaged file.
};

// "ADDRESS TYPE NAME", and for a module's symbol a tab and its owner, such as "[ext4]".
struct line {
	size_t start, end; // The end is the next line's start.
	uint64_t address;
	char type; // 0 if the line is malformed.
	struct cursor name, owner;
};

static struct line line_at(struct cursor text, size_t start)
{
	const char *next = (const char *)text.bytes + start;
	size_t room = MIN(text.size - start, KALLSYMS_LINE_BYTES_MAX);
	const char *newline = memchr(next, '\n', room), *end = newline ?: next + room;
	struct line line = {.start = start, .end = start + (size_t)(end - next) + (newline != NULL)};

	for (; next < end && ((*next >= '0' && *next <= '9') || (*next >= 'a' && *next <= 'f')); next++)
		line.address = line.address << 4 | (uint64_t)((*next & 15) + (*next >> 6) * 9);
	if (end - next < 4 || next[0] != ' ' || next[2] != ' ')
		return line;
	const char *name = next + 3, *tab = memchr(name, '\t', (size_t)(end - name)) ?: end;

	line.type = next[1];
	line.name = cursor_over(name, (size_t)(tab - name));
	line.owner = cursor_over(tab, (size_t)(end - tab));
	return line;
}

// The line that holds the byte at `position`, and starts no earlier than `floor`.
static struct line line_around(struct cursor text, size_t floor, size_t position)
{
	floor = MAX(floor, saturating_sub(position, KALLSYMS_LINE_BYTES_MAX - 1));
	const uint8_t *newline = memrchr(text.bytes + floor, '\n', position - floor);

	return line_at(text, newline ? (size_t)(newline + 1 - text.bytes) : floor);
}

static bool is_above(const struct line *line, uint64_t address)
{
	return line->address > address;
}

static bool has_owner(const struct line *line, uint64_t address)
{
	(void)address;
	return line->owner.size;
}

// Where the lines for which `is_past` holds begin. They must follow all others.
static size_t bisect(struct cursor text, bool (*is_past)(const struct line *line, uint64_t address),
		     uint64_t address)
{
	size_t low = 0, high = text.size;

	while (low < high) {
		struct line line = line_around(text, low, low + (high - low) / 2);

		if (is_past(&line, address))
			high = line.start;
		else
			low = line.end;
	}
	return low;
}

// Linker scripts mark the edges of sections with symbols that look like functions.
static bool is_marker(const char *name)
{
	static const char *const markers[] = {"_text", "_stext", "_etext", "_sinittext", "_einittext"};

	if (name[0] != '_')
		return false;
	const char *last_word = strrchr(name, '_');
	if (last_word - name >= 5 && starts_with(last_word - 5, "_text_"))
		return strcmp(last_word, "_start") == 0 || strcmp(last_word, "_end") == 0;
	for (size_t i = 0; last_word == name && i < COUNT_OF(markers); i++)
		if (strcmp(name, markers[i]) == 0)
			return true;
	return false;
}

static bool is_function(char type, const char *name)
{
	return *name && strchr("tTwW", type) && !is_marker(name) && !starts_with(name, "__pfx_");
}

// kallsyms gives no sizes.
static uint64_t size_of(const struct line *line, const struct line *next)
{
	uint64_t gap = next->type ? next->address - line->address : UINT64_MAX;

	if (gap <= FUNCTION_BYTES_MAX && line->owner.size == next->owner.size &&
	    memcmp(line->owner.bytes, next->owner.bytes, line->owner.size) == 0)
		return gap;
	return MIN(gap, TAIL_BYTES - line->address % TAIL_BYTES);
}

static const char *find_in(struct cursor text, uint64_t address, char *best_name)
{
	size_t end = bisect(text, is_above, address);

	if (!end)
		return NULL;
	struct line line = line_around(text, 0, end - 1), next = line_at(text, end);
	struct table_symbol best = {0};
	uint64_t start = line.address;
	char name[KALLSYMS_LINE_BYTES_MAX + 1];

	for (int i = 0; i < ALIASES_MAX && start && line.type && line.address == start; i++) {
		struct table_symbol alias = {name, line.type == 'T' ? RANK_GLOBAL : RANK_LOCAL};

		*(char *)mempcpy(name, line.name.bytes, line.name.size) = '\0';
		if (address - start < size_of(&line, &next) && is_function(line.type, name) &&
		    (!best.name || symbol_is_better_alias(&alias, &best)))
			best = (struct table_symbol){memcpy(best_name, name, line.name.size + 1), alias.rank};
		if (!line.start)
			break;
		line = line_around(text, 0, line.start - 1);
	}
	return best.name;
}

const char *kallsyms_find(struct kallsyms *symbols, uint64_t address)
{
	return find_in(symbols->modules, address, symbols->name)
		       ?: find_in(symbols->kernel, address, symbols->name);
}

// `ending` is a space, the name and a newline.
static uint64_t address_of(struct cursor text, const char *ending)
{
	const uint8_t *found = memmem(text.bytes, text.size, ending, strlen(ending));

	return found ? line_around(text, 0, (size_t)(found - text.bytes)).address : 0;
}

static void take_kernel(struct kallsyms *symbols, struct cursor text)
{
	symbols->kernel = cursor_over(text.bytes, bisect(text, has_owner, 0));
	symbols->text_address = address_of(symbols->kernel, " _text\n");
	symbols->stext_address = address_of(symbols->kernel, " _stext\n");
}

struct module_line {
	uint64_t address;
	size_t start, end;
};

static int compare_lines(const void *left, const void *right)
{
	return COMPARE(((const struct module_line *)left)->address,
		       ((const struct module_line *)right)->address);
}

// Modules list their symbols in no order.
static void take_modules(struct kallsyms *symbols, struct cursor text)
{
	AUTO(vector) VECTOR(struct module_line) lines = {0};
	AUTO(vector) VECTOR(char) sorted = {0};

	for (struct line line = {.end = symbols->kernel.size}; line.end < text.size;) {
		line = line_at(text, line.end);
		if (line.type && line.address)
			vector_push(&lines, (struct module_line){line.address, line.start, line.end});
	}
	vector_sort(&lines, compare_lines);
	vector_for_each (line, &lines) {
		vector_append(&sorted, text.bytes + line->start, line->end - line->start);
		if (text.bytes[line->end - 1] != '\n')
			vector_push(&sorted, '\n');
	}
	symbols->modules = cursor_over(sorted.items, sorted.count);
	symbols->sorted_modules = TAKE(sorted.items);
}

void kallsyms_take_text(struct kallsyms *symbols, char *text)
{
	struct cursor all = cursor_over(text, strlen(text));

	symbols->text = text;
	take_kernel(symbols, all);
	take_modules(symbols, all);
}

bool kallsyms_map_kernel(struct kallsyms *symbols, int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0 || !image_map(&symbols->image, fd, 0, (size_t)status.st_size, NULL))
		return false;
	take_kernel(symbols, cursor_over(symbols->image.bytes, symbols->image.size));
	return true;
}

bool kallsyms_has_addresses(const struct kallsyms *symbols)
{
	return symbols->modules.size || bisect(symbols->kernel, is_above, 0) < symbols->kernel.size;
}

void kallsyms_free(struct kallsyms *symbols)
{
	image_free(&symbols->image);
	free(symbols->text);
	free(symbols->sorted_modules);
	*symbols = (struct kallsyms){0};
}
