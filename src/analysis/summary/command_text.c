// Picks words from command lines.
#include "analysis/summary/command_text.h"

#include <ctype.h>

#include "analysis/selection/call_paths.h"
#include "base/text.h"

char *command_role(const char *command)
{
	size_t size = strcspn(command, " ");

	if (size < 2 || command[size - 1] != ':' || !command[size])
		return NULL;
	size += 1 + strcspn(command + size + 1, " ");
	return format_string("%.*s", (int)size, command);
}

static bool has_word(const char *text, const char *word)
{
	size_t size = strlen(word);

	for (const char *at = text; (at = strstr(at, word)); at++)
		if ((at == text || strchr(" /", at[-1])) && strchr(" ", at[size]))
			return true;
	return false;
}

// As `heavy.cc`, but not `127.0.0.1`.
static bool names_file(const char *word)
{
	const char *dot = strrchr(word, '.');

	return *word != '-' && dot && isalpha((unsigned char)dot[1]);
}

// Whether a compiler's option makes the next word the name of a by-product. The driver's -MD takes no value,
// but that of `cc1` does.
static bool is_by_product(const char *option, const char *word)
{
	if (has_word("-MD -MMD", option))
		return strcmp(strrchr(word, '.'), ".d") == 0;
	return has_word("-dumpbase -dumpbase-ext -auxbase-strip -MF -MT -MQ", option);
}

// Appends the files among the arguments, until the text is `width` long. An output is named only if no input
// has been.
static void append_files(char **text, char *arguments, const char *sibling, size_t width)
{
	size_t bare_size = strlen(*text);

	for (const char *previous = "-", *word; strlen(*text) < width && (word = strsep(&arguments, " "));
	     previous = *word ? word : previous) {
		bool is_output = strcmp(previous, "-o") == 0;

		if (names_file(word) && !is_by_product(previous, word) &&
		    !(is_output && strlen(*text) > bare_size) && !has_word(sibling, word) &&
		    !has_word(*text, module_short_name(word)))
			append_format(text, " %s", module_short_name(word));
	}
}

char *command_text(const char *name, const char *command, const char *sibling, size_t width)
{
	AUTO_FREE char *role = command_role(command);
	AUTO_FREE char *words = copy_string(command);
	char *rest = words;
	const char *program = module_short_name(strsep(&rest, " "));

	if (role)
		return format_string("%.*s", 2 * (int)width, command);

	// A script, or a process that renamed itself, is known by another name than its program's.
	bool has_name = starts_with(program, name) || (rest && strstr(rest, name));
	AUTO_FREE char *start = has_name ? copy_string(program) : format_string("%s: %s", name, program);
	AUTO_FREE char *whole = format_string("%s%s%s", start, rest ? " " : "", rest ?: "");
	AUTO_FREE char *files = copy_string(start);
	if (strlen(whole) > width)
		append_files(&files, rest, sibling, width);

	const char *text = strlen(files) > strlen(start) ? files : whole;
	return format_string("%.*s%s", (int)width, text, strlen(text) > width ? "..." : "");
}
