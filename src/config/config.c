// Reads the configuration file.
#include "config/config.h"

#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <pwd.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "config/parser.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

static struct line line_at(const char *text, size_t start)
{
	struct line line = {.start = start, .end = start + strcspn(text + start, "\r\n")};

	line.comment = start + strcspn(text + start, ";#\r\n");
	line.next = line.end + (starts_with(text + line.end, "\r\n") ? 2 : text[line.end] != '\0');
	return line;
}

static void keep_first_error(struct parser *parser, const struct error *error)
{
	if (parser->failed_line)
		return;
	parser->failed_line = parser->line_number;
	parser->error = *error;
}

// Hands inih a line without its comment, which may be of any length, and without its indentation, which
// inih would take as continuing the value before.
static char *read_line(char *buffer, int size, void *context)
{
	struct parser *parser = context;

	if (!parser->text[parser->line.next])
		return NULL;
	parser->line = line_at(parser->text, parser->line.next);
	parser->line_number++;

	size_t start = parser->line.start + strspn(parser->text + parser->line.start, SPACES "\f\v");
	size_t length = parser->line.comment - start;

	while (length && strchr(SPACES, parser->text[start + length - 1]))
		length--;
	if (length + 2 > (size_t)size) {
		struct error error;

		error_set(&error, "too long for a setting; start a comment with #");
		keep_first_error(parser, &error);
		length = 0;
	}
	snprintf(buffer, size, "%.*s\n", (int)length, parser->text + start);
	// These come with text that is pasted from a web page.
	for (char *space; (space = strstr(buffer, NO_BREAK_SPACE));)
		memset(space, ' ', strlen(NO_BREAK_SPACE));
	length = strspn(buffer, SPACES "\f\v");
	memmove(buffer, buffer + length, strlen(buffer + length) + 1);
	return buffer;
}

// A copy without the characters in `edges` at either end.
static char *trimmed(const char *text, const char *edges)
{
	char *copy = copy_string(text + strspn(text, edges));

	for (size_t length = strlen(copy); length && strchr(edges, copy[length - 1]);)
		copy[--length] = '\0';
	return copy;
}

static int take_setting(void *context, const char *section, const char *name, const char *value)
{
	struct parser *parser = context;
	struct setting setting = {.line = parser->line, .in_section = *section && !strchr(name, '.')};
	AUTO_FREE char *bare_section = trimmed(section, SPACES);
	AUTO_FREE char *bare_value = trimmed(value ? value : "", SPACES "\"'");
	AUTO_FREE char *full_name =
		setting.in_section ? format_string("%s.%s", bare_section, name) : copy_string(name);
	struct error error;
	bool known = config_key_find(full_name, &setting.key, &error);

	if (known)
		vector_push(&parser->settings, setting);
	if (known && !*bare_value)
		parser->config->text[setting.key][0] = '\0';
	else if (!known || !config_take(parser->config, setting.key, bare_value, &error))
		keep_first_error(parser, &error);
	return true;
}

bool config_parser_run(struct parser *parser, struct error *err)
{
	*parser->config = (struct config){0};
	if (starts_with(parser->text, BYTE_ORDER_MARK))
		parser->line.next = strlen(BYTE_ORDER_MARK);

	int bad_line = ini_parse_stream(read_line, parser, take_setting, parser);

	if (bad_line && (!parser->failed_line || (unsigned)bad_line < parser->failed_line))
		return fail(err, "line %d: expected \"[section]\" or \"key = value\"", bad_line);
	if (parser->failed_line)
		return fail(err, "line %u: %s", parser->failed_line, parser->error.message);
	return true;
}

static bool check_is_text(const char *text, size_t size, struct error *err)
{
	return !memchr(text, '\0', size) ||
	       fail(err, "line 1: the file holds zero bytes, as UTF-16 does; save it as UTF-8");
}

bool config_parse(const char *text, size_t size, struct config *config, struct error *err)
{
	AUTO_FREE char *terminated = format_string("%.*s", (int)size, text);
	AUTO(parser) struct parser parser = {.text = terminated, .config = config};

	return check_is_text(text, size, err) && config_parser_run(&parser, err);
}

char *config_path(void)
{
	const char *folder = secure_getenv("XDG_CONFIG_HOME"), *home = secure_getenv("HOME");

	if (folder && folder[0] == '/')
		return format_string("%s/dwell/config", folder);
	if (!home || !*home) {
		const struct passwd *user = getpwuid(getuid());

		home = user ? user->pw_dir : NULL;
	}
	return home ? format_string("%s/.config/dwell/config", home) : NULL;
}

char *config_read_text(const char *path, struct error *err)
{
	struct stat status;
	size_t size;

	if (stat(path, &status) != 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES))
		return copy_string("");

	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, err);

	if (fd < 0)
		return NULL;

	AUTO_FREE char *text = file_read_all(fd, CONFIG_FILE_MAX, &size, err);

	if (!text || !check_is_text(text, size, err)) {
		error_prefix(err, "%s", path);
		return NULL;
	}
	return TAKE(text);
}

bool config_load(struct config *config, struct error *err)
{
	AUTO_FREE char *path = config_path();
	AUTO_FREE char *text = path ? config_read_text(path, err) : copy_string("");

	return text && (config_parse(text, strlen(text), config, err) || fail_while(err, "%s", path));
}
