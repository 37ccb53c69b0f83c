// Reads and edits the configuration file.
#include "config/config.h"

#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <pwd.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "base/vector.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define SPACES " \t"

// Offsets into the text.
struct line {
	size_t start, comment, end, next; // `comment` is `end` without one. `next` is after the line break.
};

struct setting {
	enum config_key key;
	struct line line;
	bool in_section; // Otherwise the line gives the key's full name.
};

struct parser {
	const char *text;
	struct line line;
	unsigned line_number;
	struct config *config;
	VECTOR(struct setting) settings;
	unsigned failed_line;
	struct error error;
};

static void parser_free(struct parser *parser)
{
	vector_free(&parser->settings);
}
DEFINE_AUTO_VALUE(parser)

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

// Goes on after an error, so that `settings` is whole.
static bool parse(struct parser *parser, struct error *err)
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

	return check_is_text(text, size, err) && parse(&parser, err);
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

// "" where there is no file, or it lies in a home that is not this user's, as after `su`.
static char *read_text(const char *path, struct error *err)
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
	AUTO_FREE char *text = path ? read_text(path, err) : copy_string("");

	return text && (config_parse(text, strlen(text), config, err) || fail_while(err, "%s", path));
}

static size_t section_length(enum config_key key)
{
	return strcspn(config_key_name(key), ".");
}

static const char *short_name(enum config_key key)
{
	return config_key_name(key) + section_length(key) + 1;
}

// Keeps the line's indentation and its comment.
static void rewrite_line(FILE *out, const char *text, const struct setting *setting, const char *value)
{
	const struct line *line = &setting->line;
	bool has_comment = line->comment < line->end;

	if (!*value && !has_comment)
		return;
	fwrite(text + line->start, 1, strspn(text + line->start, SPACES), out);
	if (*value)
		fprintf(out, "%s = %s%s",
			setting->in_section ? short_name(setting->key) : config_key_name(setting->key), value,
			has_comment ? " " : "");
	fwrite(text + line->comment, 1, line->next - line->comment, out);
}

// After the last setting of its section, or else in a new section at the end.
static void add_setting(FILE *out, const struct parser *parser, enum config_key key, const char *value)
{
	const char *text = parser->text, *newline = strstr(text, "\r\n") ? "\r\n" : "\n";
	size_t place = strlen(text);
	bool found_section = false;

	vector_for_each (setting, &parser->settings) {
		if (setting->in_section && strncmp(config_key_name(setting->key), config_key_name(key),
						   section_length(key) + 1) == 0) {
			place = setting->line.next;
			found_section = true;
		}
	}
	fwrite(text, 1, place, out);
	if (place && !strchr("\r\n", text[place - 1]))
		fputs(newline, out);
	if (!found_section)
		fprintf(out, "%s[%.*s]%s", place ? newline : "", (int)section_length(key),
			config_key_name(key), newline);
	fprintf(out, "%s = %s%s%s", short_name(key), value, newline, text + place);
}

static void write_edited(FILE *out, const struct parser *parser, enum config_key key, const char *value)
{
	size_t copied = 0;

	vector_for_each (setting, &parser->settings) {
		if (setting->key != key)
			continue;
		fwrite(parser->text + copied, 1, setting->line.start - copied, out);
		rewrite_line(out, parser->text, setting, value);
		copied = setting->line.next;
	}
	if (copied || !*value)
		fputs(parser->text + copied, out);
	else
		add_setting(out, parser, key, value);
}

char *config_edit(const char *text, enum config_key key, const char *value, struct error *err)
{
	struct config config = {0};
	AUTO(parser) struct parser parser = {.text = text, .config = &config};
	char *edited = NULL;
	size_t size;

	if (*value && !config_take(&config, key, value, err))
		return NULL;
	// Mistakes do not stop an edit, which may be what mends one.
	parse(&parser, NULL);

	FILE *out = open_memstream(&edited, &size);

	if (!out) {
		error_set_errno(err, "editing the configuration");
		return NULL;
	}
	write_edited(out, &parser, key, value);
	fclose(out);
	return edited;
}

static bool make_parents(const char *path, struct error *err)
{
	for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		AUTO_FREE char *folder = format_string("%.*s", (int)(slash - path), path);

		if (access(folder, F_OK) != 0 && mkdir(folder, S_IRWXU) != 0 && errno != EEXIST)
			return fail_errno(err, "creating %s", folder);
	}
	return true;
}

// A link of the user's own, as into a repository of dot files, is kept.
static char *file_behind(const char *path)
{
	struct stat link;
	bool follow = lstat(path, &link) == 0 && S_ISLNK(link.st_mode) && link.st_uid == geteuid();
	char *target = follow ? realpath(path, NULL) : NULL;

	return target ? target : copy_string(path);
}

// By renaming, so that a full disk cannot leave half a file.
static bool replace_file(const char *path, const char *text, struct error *err)
{
	AUTO_FREE char *temporary = format_string("%s.XXXXXX", path);
	AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC);
	struct stat old;

	if (fd < 0)
		return fail_errno(err, "writing %s", path);
	if (lstat(path, &old) == 0 && S_ISREG(old.st_mode))
		fchmod(fd, old.st_mode & ACCESSPERMS);
	if (file_write_all(fd, text, strlen(text), err) &&
	    (rename(temporary, path) == 0 || fail_errno(err, "renaming")))
		return true;
	unlink(temporary);
	return fail_while(err, "writing %s", path);
}

bool config_set(enum config_key key, const char *value, struct error *err)
{
	AUTO_FREE char *path = config_path();

	if (!path)
		return fail(err, "this user has no home folder; set XDG_CONFIG_HOME");

	AUTO_FREE char *text = read_text(path, err);
	AUTO_FREE char *edited = text ? config_edit(text, key, value, err) : NULL;
	AUTO_FREE char *file = file_behind(path);

	if (!edited)
		return false;
	return strcmp(text, edited) == 0 || (make_parents(path, err) && replace_file(file, edited, err));
}
