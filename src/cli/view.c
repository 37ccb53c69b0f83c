// dwell view: writes the page and opens it in the browser.
#include <fcntl.h>
#include <spawn.h>

#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/input_files.h"
#include "cli/messages.h"
#include "cli/output_guard.h"
#include "export/export.h"
#include "os/output.h"

struct view_request {
	struct read_arguments read_arguments;
	const char *output;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct view_request *request = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &request->read_arguments;
	else if (key == 'o' && strcmp(value, "-") == 0)
		argp_error(state,
			   "a browser needs a file; 'dwell export --format html' writes to standard output");
	else if (key == 'o')
		request->output = value;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp view_argp = {
	.options =
		(const struct argp_option[]){
			{"output", 'o', "FILE", 0,
			 "Where to write the page (default dwell.data.html, after the input)", 0},
			{0}},
	.parser = parse_option,
	.args_doc = "[FILE...]",
	.doc = "Writes a recording as one offline page, prints its path, and opens it in the browser if "
	       "there is a display.",
	.children = (const struct argp_child[]){{.argp = &read_arguments_argp}, {0}},
};

// After the input, but so that the pattern which named the inputs, as in `run.data.2*`, will not match the
// page.
static char *default_name(const struct read_arguments *read_arguments)
{
	const char *name = basename(read_arguments->inputs.count ? read_arguments->inputs.items[0] : "-");
	const char *stamp = rotation_stamp(name);

	if (!*name || strcmp(name, "-") == 0)
		name = "dwell.data";
	if (read_arguments->inputs.count > 1)
		return format_string("merged-%s.html", name);
	if (stamp)
		return format_string("%.*s-%s.html", (int)(stamp - name), name, stamp + 1);
	return format_string("%s.html", name);
}

// In the current folder if it can be, since sandboxed browsers cannot read /tmp.
static char *choose_path(const struct view_request *request, struct error *err)
{
	AUTO_FREE char *name = default_name(&request->read_arguments);

	if (request->output)
		return copy_string(request->output);
	if (access(".", W_OK) == 0)
		return TAKE(name);
	AUTO_FREE char *folder = format_string("%s/dwell-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	if (!mkdtemp(folder)) {
		error_set_errno(err, "cannot write here or in %s; name a file with -o", folder);
		return NULL;
	}
	return format_string("%s/%s", folder, name);
}

// Returns the page's absolute path.
static char *write_page(const struct view_request *request, struct error *err)
{
	AUTO(profile) struct profile *profile = read_arguments_load(&request->read_arguments, err);
	AUTO(selection)
	struct selection *selection =
		profile ? read_arguments_select(&request->read_arguments, profile, err) : NULL;
	AUTO_FREE char *path = selection ? choose_path(request, err) : NULL;
	AUTO_FILE FILE *out = path ? output_guard_create(&request->read_arguments, path, err) : NULL;

	if (!out || !export_html(out, selection, err) || !output_close(TAKE(out), path, err))
		return NULL;
	return realpath(path, NULL) ?: TAKE(path);
}

static const char *setting(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

// The browser outlives dwell, away from its terminal.
static int spawn_detached(char *const *arguments)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;

	posix_spawn_file_actions_init(&files);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	int code = posix_spawnp(NULL, arguments[0], &files, &attributes, arguments, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	return code;
}

static void open_in_browser(char *path)
{
	AUTO_FREE char *browser = copy_string(setting("BROWSER") ?: "xdg-open");

	if (!setting("DISPLAY") && !setting("WAYLAND_DISPLAY")) {
		print_message("there is no display here; open the page in any browser");
	} else if (geteuid() == 0 && setting("SUDO_UID")) {
		print_message("not starting a browser as root; open the page yourself");
	} else {
		// $BROWSER may list several.
		browser[strcspn(browser, ":")] = 0;
		int code = spawn_detached((char *[]){browser, path, NULL});
		if (code)
			print_message("cannot run %s: %s; open the page yourself, or set BROWSER", browser,
				      strerror(code));
	}
}

int command_view(int argc, char **argv)
{
	struct view_request request = {0};
	struct error err;

	command_line_parse(&view_argp, argc, argv, 0, &request);
	AUTO_FREE char *path = write_page(&request, &err);
	read_arguments_free(&request.read_arguments);
	if (!path)
		return print_error(&err);
	puts(path);
	int status = finish_output();
	open_in_browser(path);
	return status;
}
