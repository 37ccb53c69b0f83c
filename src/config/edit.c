// Changes one setting of the configuration file, and keeps the rest as it was written.
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "config/config.h"
#include "config/parser.h"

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
	size_t offset = strlen(text);
	bool found_section = false;

	vector_for_each (setting, &parser->settings) {
		if (setting->in_section && strncmp(config_key_name(setting->key), config_key_name(key),
						   section_length(key) + 1) == 0) {
			offset = setting->line.next;
			found_section = true;
		}
	}
	fwrite(text, 1, offset, out);
	if (offset && !strchr("\r\n", text[offset - 1]))
		fputs(newline, out);
	if (!found_section)
		fprintf(out, "%s[%.*s]%s", offset ? newline : "", (int)section_length(key),
			config_key_name(key), newline);
	fprintf(out, "%s = %s%s%s", short_name(key), value, newline, text + offset);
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
	// Errors in the file do not stop the edit, since the edit may be the fix.
	config_parser_run(&parser, NULL);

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

// Follows a symlink that the user owns, as into a repository of dot files, so that it is not replaced.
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

	AUTO_FREE char *text = config_read_text(path, err);
	AUTO_FREE char *edited = text ? config_edit(text, key, value, err) : NULL;
	AUTO_FREE char *file = file_behind(path);

	if (!edited)
		return false;
	return strcmp(text, edited) == 0 || (make_parents(path, err) && replace_file(file, edited, err));
}
