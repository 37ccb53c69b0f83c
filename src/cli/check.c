// dwell check: what works for this user on this machine, and what would unlock the rest.
#include <argp.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "session/feature_probe.h"
#include "views/terminal.h"

enum {
	OPTION_JSON = 0x100,
	NAME_COLUMNS = 15,
	VERDICT_COLUMNS = 5,
};

// What this build lacks, on any machine.
static const char *const left_out[] = {
#if !HAVE_BPF
	"the bpf back end",
#endif
#if !HAVE_PT
	"Intel PT",
#endif
#if IS_PORTABLE
	"names from debuginfod",
	"users who are not in /etc/passwd",
#endif
	NULL,
};

static error_t parse_option(int key, char *argument __attribute__((unused)), struct argp_state *state)
{
	if (key != OPTION_JSON)
		return ARGP_ERR_UNKNOWN;
	*(bool *)state->input = true;
	return 0;
}

// NULL if none works.
static const char *automatic_backend(const struct feature *features)
{
	for (enum feature_kind kind = FEATURE_BPF; kind <= FEATURE_POLL; kind++)
		if (features[kind].works)
			return features[kind].name;
	return NULL;
}

static void print_json(const struct feature *features)
{
	struct json json = {.out = stdout};

	json_object(&json, NULL);
	json_string(&json, "backend", automatic_backend(features));
	json_array(&json, "abilities");
	for (const struct feature *feature = features; feature < features + FEATURE_COUNT; feature++) {
		json_object(&json, NULL);
		json_string(&json, "name", feature->name);
		json_string(&json, "gives", feature->gives);
		json_bool(&json, "works", feature->works);
		json_string(&json, "obstacle", feature->works ? NULL : feature->obstacle.message);
		json_end_object(&json);
	}
	json_end_array(&json);
	json_array(&json, "left_out");
	for (const char *const *part = left_out; *part; part++)
		json_string(&json, NULL, *part);
	json_end_array(&json);
	json_end_object(&json);
}

// The cause and each remedy get a line, so that a command is never broken in two.
static void print_obstacle(const char *message)
{
	AUTO_FREE char *safe = text_safe(message, NULL);

	for (const char *rest = safe; *rest;) {
		const char *end = strstr(rest, "; ") ?: rest + strlen(rest);

		printf("%*s%.*s\n", NAME_COLUMNS + VERDICT_COLUMNS + 2, "", (int)(end - rest), rest);
		rest = *end ? end + 2 : end;
	}
}

static void print_table(const struct feature *features)
{
	struct palette colours = terminal_palette(stdout);
	const char *backend = automatic_backend(features);

	for (const struct feature *feature = features; feature < features + FEATURE_COUNT; feature++) {
		printf("%-*s%s%-*s%s%s\n", NAME_COLUMNS, feature->name,
		       feature->works ? colours.green : colours.red, VERDICT_COLUMNS,
		       feature->works ? "yes" : "no", colours.reset, feature->gives);
		if (!feature->works)
			print_obstacle(feature->obstacle.message);
	}
	for (const char *const *part = left_out; *part; part++)
		printf("%s%s%s", part == left_out ? "\nThis build leaves out: " : "", *part,
		       part[1] ? "; " : ".\n");
	if (backend)
		printf("\nUnless told otherwise, dwell record uses the %s%s%s back end.\n", colours.bold,
		       backend, colours.reset);
	else
		puts("\nNo back end works, so dwell can only read recordings here.");
}

int command_check(int argc, char **argv)
{
	static const struct argp_option options[] = {{"json", OPTION_JSON, NULL, 0, "Write JSON", 0}, {0}};
	static const struct argp argp = {
		.options = options,
		.parser = parse_option,
		.doc = "Tries each way of recording, and shows what would unlock those that fail. It changes "
		       "nothing.",
	};
	struct feature features[FEATURE_COUNT];
	struct error err;
	bool as_json = false;

	command_line_parse(&argp, argc, argv, 0, &as_json);
	if (!feature_probe_all(features, &err))
		return print_error(&err);
	if (as_json)
		print_json(features);
	else
		print_table(features);
	return finish_output() ?: automatic_backend(features) ? EXIT_SUCCESS : EXIT_FAILURE;
}
