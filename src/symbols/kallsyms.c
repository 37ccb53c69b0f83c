// Parses kallsyms in place, and works out the sizes that it does not give.
#include "symbols/kallsyms.h"

#include "base/number.h"
#include "base/text.h"

enum {
	// The last function of a piece of code is known to reach no further than its page.
	TAIL_BYTES = 4096,
	FUNCTION_BYTES_MAX = 1 << 20,
};

struct line {
	uint64_t address;
	const char *name;
	const char *owner; // "[ext4]", or "" for the kernel itself.
	char type;
};

// strtoull would take half of the whole parse.
static char *read_address(char *text, uint64_t *address)
{
	uint64_t value = 0;

	for (; (*text >= '0' && *text <= '9') || (*text >= 'a' && *text <= 'f'); text++)
		value = value << 4 | (uint64_t)((*text & 15) + (*text >> 6) * 9);
	*address = value;
	return text;
}

static bool parse_line(char *text, struct line *line)
{
	text = read_address(text, &line->address);
	if (!line->address || text[0] != ' ' || !text[1] || text[2] != ' ' || !text[3] || text[3] == '\t')
		return false;
	char *tab = strchrnul(text + 3, '\t');

	line->type = text[1];
	line->name = text + 3;
	line->owner = *tab ? tab + 1 : tab;
	*tab = '\0';
	return true;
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

static uint64_t size_of(const struct line *line, const struct line *next)
{
	uint64_t gap = next ? next->address - line->address : UINT64_MAX;

	if (gap <= FUNCTION_BYTES_MAX && strcmp(line->owner, next->owner) == 0)
		return gap;
	return MIN(gap, TAIL_BYTES - line->address % TAIL_BYTES);
}

static void add_line(struct kallsyms *symbols, const struct line *line, const struct line *next)
{
	if (is_marker(line->name)) {
		if (strcmp(line->name, "_text") == 0)
			symbols->text_address = line->address;
		if (strcmp(line->name, "_stext") == 0)
			symbols->stext_address = line->address;
		if (strcmp(line->name, "_etext") == 0)
			symbols->etext_address = line->address;
	} else if (strchr("tTwW", line->type) && !starts_with(line->name, "__pfx_")) {
		symbol_table_add(&symbols->table, line->address, size_of(line, next), line->name,
				 line->type == 'T' ? RANK_GLOBAL : RANK_LOCAL);
	}
}

static int compare_lines(const void *a, const void *b)
{
	return COMPARE(((const struct line *)a)->address, ((const struct line *)b)->address);
}

// The kernel's own symbols come in order, so only the modules' that follow need sorting.
static void sort_lines(struct line *lines, size_t count)
{
	size_t settled = 1;

	while (settled < count && lines[settled - 1].address <= lines[settled].address)
		settled++;
	for (size_t i = settled; i < count; i++)
		while (settled && lines[settled - 1].address > lines[i].address)
			settled--;
	if (settled < count)
		qsort(lines + settled, count - settled, sizeof(*lines), compare_lines);
}

void kallsyms_parse(struct kallsyms *symbols, char *text)
{
	AUTO(vector) VECTOR(struct line) lines = {0};
	struct line line;

	symbols->text = text;
	for (char *end; *text; text = end) {
		end = strchrnul(text, '\n');
		if (*end)
			*end++ = '\0';
		if (parse_line(text, &line))
			vector_push(&lines, line);
	}
	sort_lines(lines.items, lines.count);
	for (size_t i = 0, next = 0; i < lines.count; i++) {
		while (next < lines.count && lines.items[next].address <= lines.items[i].address)
			next++;
		add_line(symbols, &lines.items[i], next < lines.count ? &lines.items[next] : NULL);
	}
}

void kallsyms_free(struct kallsyms *symbols)
{
	symbol_table_free(&symbols->table);
	free(symbols->text);
	*symbols = (struct kallsyms){0};
}
