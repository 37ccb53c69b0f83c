// Checks here what a server would refuse only after the first interval.
#include "cli/push_options.h"

#include <ctype.h>

#include "base/number.h"
#include "base/text.h"
#include "cli/idle_options.h"
#include "cli/messages.h"
#include "cli/option_values.h"

enum {
	// A prime, so that it keeps step with no timer. A fleet makes up in hosts for what each one leaves
	// out.
	PUSH_FREQUENCY_HZ = 19,
	// Within Pyroscope's defaults, which also allow 30 labels in all.
	LABELS_MAX = 20,
	LABEL_KEY_MAX = 1024,
	LABEL_VALUE_MAX = 2048,
};

enum { OPTION_PUSH = 0x700, OPTION_PUSH_FORMAT, OPTION_LABEL };

static const struct argp_option definitions[] = {
	{NULL, 0, NULL, 0, "Pushing to a profile store:", 13},
	{"push", OPTION_PUSH, "URL", 0,
	 "Send each interval there. The defaults become --rotate 15s -F 19 --no-wakers, and no file", 0},
	{"push-format", OPTION_PUSH_FORMAT, "NAME", 0, "pyroscope (the default) or otlp", 0},
	{"label", OPTION_LABEL, "KEY=VALUE", 0, "Add a label to each profile, or set service_name or host",
	 0},
	{0},
};

void push_arguments_free(struct push_arguments *arguments)
{
	push_server_free(&arguments->options.server);
	vector_free(&arguments->options.labels);
	arena_free(&arguments->texts);
}

static bool is_label_key(const char *key)
{
	for (const char *at = key; *at; at++)
		if (!isalpha((unsigned char)*at) && *at != '_' &&
		    (at == key || (!isdigit((unsigned char)*at) && *at != '.')))
			return false;
	return *key && !starts_with(key, "__") && strlen(key) <= LABEL_KEY_MAX;
}

static bool is_label_value(const char *value)
{
	AUTO_FREE char *safe = text_safe(value, NULL);

	return *value && strlen(value) <= LABEL_VALUE_MAX && strcmp(safe, value) == 0;
}

// Either format's name for the service or the host does for both.
static void add_label(struct push_arguments *arguments, const char *text, struct argp_state *state)
{
	struct pusher_options *options = &arguments->options;
	char *value = arena_copy(&arguments->texts, text, strlen(text));
	const char *key = strsep(&value, "=");

	if (!value || !is_label_key(key) || !is_label_value(value))
		option_refuse(state, "--label", text,
			      "KEY=VALUE, with a key of letters, digits and single _, and text of up to "
			      "2,048 bytes");
	if (!strcmp(key, "state") || !strcmp(key, "wait") || !strcmp(key, "idle"))
		argp_error(state, "dwell gives each sample the label %s itself; choose another key", key);
	vector_for_each (label, &options->labels)
		if (strcmp(label->key, key) == 0)
			argp_error(state, "--label %s is given twice", key);
	if (!strcmp(key, pyroscope_format.service_key) || !strcmp(key, otlp_format.service_key))
		options->service = value;
	else if (!strcmp(key, pyroscope_format.host_key) || !strcmp(key, otlp_format.host_key))
		options->host = value;
	else
		vector_push(&options->labels, (struct label){key, value});
	if (options->labels.count > LABELS_MAX)
		argp_error(state, "--label may be given up to %d times", LABELS_MAX);
}

static void complete(struct push_arguments *arguments, struct argp_state *state)
{
	struct pusher_options *options = &arguments->options;
	struct query defaults = {0};
	struct error err;

	if (!arguments->url) {
		if (options->server.format || options->labels.count || options->service || options->host)
			argp_error(state, "--push-format and --label need --push");
		return;
	}
	options->server.format = options->server.format ?: &pyroscope_format;
	vector_for_each (label, &options->labels)
		if (strchr(label->key, '.') && !options->server.format->keys_have_dots)
			argp_error(state, "%s takes no dot in a label's key; write _ for each in %s",
				   options->server.format->name, label->key);
	if (!push_server_set_url(&options->server, arguments->url, &err))
		argp_error(state, "%s", err.message);
	if (!credentials_take(&options->server.credentials, &err))
		exit(print_error(&err));
	idle_options_take_defaults(&defaults, &arguments->texts);
	options->idle = defaults.idle;
	options->not_idle = defaults.not_idle;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct push_arguments *arguments = state->input;
	struct record_arguments *shared = arguments->shared;

	switch (key) {
	case OPTION_PUSH:
		if (TAKE_AS(arguments->url, text))
			argp_error(state, "--push takes one server");
		if (!shared->has_frequency)
			shared->options.record.frequency_hz = PUSH_FREQUENCY_HZ;
		if (!shared->has_wakers_choice)
			shared->options.record.no_wakers = true;
		break;
	case OPTION_PUSH_FORMAT:
		arguments->options.server.format = push_format_named(text);
		if (!arguments->options.server.format)
			option_refuse(state, "--push-format", text, "pyroscope or otlp");
		break;
	case OPTION_LABEL:
		add_label(arguments, text, state);
		break;
	case ARGP_KEY_END:
		complete(arguments, state);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp push_argp = {.options = definitions, .parser = parse_option};
