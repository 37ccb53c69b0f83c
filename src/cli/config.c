// dwell config: lists, reads and sets the user's defaults.
#include <argp.h>

#include "base/cleanup.h"
#include "base/vector.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "config/config.h"

struct request {
	enum config_key key;
	const char *value; // NULL to read it.
};

struct arguments {
	VECTOR(struct request) requests;
	bool show_path;
};

enum { OPTION_PATH = 0x100 };

static void add_request(struct argp_state *state, char *argument)
{
	struct arguments *arguments = state->input;
	struct request request = {0};
	struct config trial = {0};
	struct error err;
	const char *name = strsep(&argument, "=");
	const struct request *last =
		arguments->requests.count ? &arguments->requests.items[arguments->requests.count - 1] : NULL;

	request.value = argument;
	if (!argument && last && !last->value && !strchr(name, '.')) {
		print_message("'%s' is not a key; to set one, write KEY=VALUE, as in %s=%s", name,
			      config_key_name(last->key), name);
		exit(EXIT_USAGE);
	}
	if (!config_key_find(name, &request.key, &err) ||
	    (argument && *argument && !config_take(&trial, request.key, argument, &err))) {
		print_error(&err);
		exit(EXIT_USAGE);
	}
	vector_push(&arguments->requests, request);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	if (key == OPTION_PATH)
		arguments->show_path = true;
	else if (key == ARGP_KEY_ARG)
		add_request(state, argument);
	else if (key != 'l')
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static void print_setting(const struct config *config, enum config_key key)
{
	printf("%s=%s\n", config_key_name(key),
	       config_has(config, key) ? config->text[key] : config_key_default(key));
}

static bool list_settings(struct error *err)
{
	struct config config;

	if (!config_load(&config, err))
		return false;
	for (enum config_key key = 0; key < CONFIG_KEY_COUNT; key++)
		print_setting(&config, key);
	return true;
}

static bool serve(const struct request *request, struct error *err)
{
	struct config config;

	if (request->value)
		return config_set(request->key, request->value, err);
	if (!config_load(&config, err))
		return false;
	print_setting(&config, request->key);
	return true;
}

static bool print_path(struct error *err)
{
	AUTO_FREE char *path = config_path();

	if (!path)
		return fail(err, "this user has no home folder; set XDG_CONFIG_HOME");
	puts(path);
	return true;
}

static bool run(const struct arguments *arguments, struct error *err)
{
	struct config config;

	if (arguments->show_path)
		return print_path(err);
	if (!arguments->requests.count)
		return list_settings(err);
	vector_for_each (request, &arguments->requests)
		if (!serve(request, err))
			return false;
	// An edit works around mistakes on other lines, but they would stop the next recording.
	return config_load(&config, err);
}

static char *describe_keys(int key, const char *text, void *input)
{
	(void)input;
	if (key != ARGP_KEY_HELP_POST_DOC)
		return text ? copy_string(text) : NULL;

	char *help = copy_string("Keys:");

	for (enum config_key each = 0; each < CONFIG_KEY_COUNT; each++)
		append_format(&help, "\n  %s\n      %s", config_key_name(each), config_key_values(each));
	return help;
}

int command_config(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{"list", 'l', NULL, 0, "List every key with its value (the default)", 0},
		{"path", OPTION_PATH, NULL, 0, "Print where the file is", 0},
		{0},
	};
	static const struct argp argp = {
		.options = options,
		.parser = parse_option,
		.args_doc = "[KEY[=VALUE]...]",
		.doc = "Lists, reads or sets defaults. KEY= with no value unsets it.\v",
		.help_filter = describe_keys,
	};
	struct arguments arguments = {0};
	struct error err;

	command_line_parse(&argp, argc, argv, 0, &arguments);

	bool done = run(&arguments, &err);

	vector_free(&arguments.requests);
	return done ? finish_output() : print_error(&err);
}
