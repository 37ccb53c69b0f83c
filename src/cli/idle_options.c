// Parses the options that overrule the idle rule.
#include "cli/idle_options.h"

#include "base/pattern.h"
#include "cli/messages.h"
#include "cli/read_arguments.h"
#include "config/config.h"

enum { OPTION_IDLE = 0x1080, OPTION_NOT_IDLE };

static const struct argp_option options[] = {
	{"idle", OPTION_IDLE, "REGEX", 0, "Count waits with a matching frame as waiting for work", 11},
	{"not-idle", OPTION_NOT_IDLE, "REGEX", 0, "Never count waits with a matching frame as idle", 11},
	{0},
};

// A repeated option matches what any of its values does.
static void add_pattern(struct argp_state *state, const char *option, const char *text, const char **pattern)
{
	struct read_arguments *read_arguments = state->input;
	AUTO_FREE char *joined = *pattern ? format_string("%s|%s", *pattern, text) : copy_string(text);
	struct error err;

	if (!*text)
		argp_error(state, "%s needs a regular expression, such as 'take_job|heartbeat'", option);
	if (!pattern_check(text, &err))
		argp_error(state, "%s needs an extended regular expression: %s", option, err.message);
	*pattern = arena_copy(&read_arguments->texts, joined, strlen(joined));
}

static const char *default_of(const struct config *config, enum config_key key, struct arena *texts)
{
	return config_has(config, key) ? arena_copy(texts, config->text[key], strlen(config->text[key]))
				       : NULL;
}

void idle_options_take_defaults(struct query *query, struct arena *texts)
{
	struct config config;
	struct error err;

	// A mistake in a key for recording is no reason to refuse to read.
	if (!config_load(&config, &err)) {
		print_message("ignoring the configuration: %s", err.message);
		return;
	}
	query->idle = query->idle ?: default_of(&config, CONFIG_IDLE, texts);
	query->not_idle = query->not_idle ?: default_of(&config, CONFIG_NOT_IDLE, texts);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct read_arguments *read_arguments = state->input;

	if (key == OPTION_IDLE)
		add_pattern(state, "--idle", argument, &read_arguments->query.idle);
	else if (key == OPTION_NOT_IDLE)
		add_pattern(state, "--not-idle", argument, &read_arguments->query.not_idle);
	else if (key == ARGP_KEY_END)
		idle_options_take_defaults(&read_arguments->query, &read_arguments->texts);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

const struct argp idle_options_argp = {.options = options, .parser = parse_option};
