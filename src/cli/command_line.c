// argp exits as soon as it meets an unknown option, so the arguments are checked for one before it runs.
#include "cli/command_line.h"

#include <stdbool.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "base/vector.h"
#include "cli/commands.h"
#include "cli/spelling.h"

typedef VECTOR(struct argp_option) option_list;

static void list_options(const struct argp *argp, option_list *options)
{
	for (const struct argp_option *option = argp->options;
	     option && (option->name || option->key || option->doc || option->group); option++)
		vector_push(options, *option);
	for (const struct argp_child *child = argp->children; child && child->argp; child++)
		list_options(child->argp, options);
}

static bool needs_value(const struct argp_option *option)
{
	return option->arg && !(option->flags & OPTION_ARG_OPTIONAL);
}

// As in getopt, a name may be cut short.
static const struct argp_option *find_long(const option_list *options, const char *name)
{
	const struct argp_option *found = NULL;

	vector_for_each (option, options)
		if (option->name && starts_with(option->name, name) &&
		    (!found || strcmp(option->name, name) == 0))
			found = option;
	return found;
}

static const struct argp_option *find_short(const option_list *options, char letter)
{
	vector_for_each (option, options)
		if (option->key == letter)
			return option;
	return NULL;
}

// Returns if no option is close, which leaves the message to argp.
static void suggest(const option_list *options, const char *command, const char *word)
{
	AUTO_FREE char *typed = format_string("%.*s", (int)strcspn(word, "="), word);
	struct spelling spelling = {.typed = typed + strspn(typed, "-")};

	vector_for_each (option, options)
		if (option->name && !(option->flags & OPTION_HIDDEN))
			spelling_offer(&spelling, option->name);
	if (!spelling.best)
		return;

	AUTO_FREE char *safe = text_safe(typed, NULL);
	fprintf(stderr, "%s: unrecognized option '%s'; did you mean --%s?\n", command, safe, spelling.best);
	exit(EXIT_USAGE);
}

// How many arguments the option at `word` takes up, or 0 if it is unknown.
static int measure_option(const option_list *options, const char *word)
{
	if (word[1] == '-') {
		AUTO_FREE char *name = format_string("%.*s", (int)strcspn(word + 2, "="), word + 2);
		const struct argp_option *option = find_long(options, name);

		return option ? 1 + (needs_value(option) && !strchr(word, '=')) : 0;
	}
	while (*++word) {
		const struct argp_option *option = find_short(options, *word);

		if (!option || option->arg)
			return option ? 1 + (needs_value(option) && !word[1]) : 0;
	}
	return 1;
}

static void check_spelling(const struct argp *argp, int argc, char **argv, bool stops_at_plain_argument)
{
	static const struct argp_option built_in[] = {{.name = "help", .key = '?'}, {.name = "usage"}, {0}};
	AUTO(vector) option_list options = {0};

	list_options(argp, &options);
	list_options(&(struct argp){.options = built_in}, &options);
	for (int i = 1, taken; i < argc && strcmp(argv[i], "--") != 0; i += taken) {
		bool is_plain = argv[i][0] != '-' || !argv[i][1];

		if (is_plain && stops_at_plain_argument)
			return;
		taken = is_plain ? 1 : measure_option(&options, argv[i]);
		if (!taken) {
			suggest(&options, argv[0], argv[i]);
			return;
		}
	}
}

void command_line_parse(const struct argp *argp, int argc, char **argv, unsigned flags, void *input)
{
	check_spelling(argp, argc, argv, false);
	argp_parse(argp, argc, argv, flags, NULL, input);
}

void command_line_parse_up_to_program(const struct argp *argp, int argc, char **argv, void *input)
{
	check_spelling(argp, argc, argv, true);
	argp_parse(argp, argc, argv, ARGP_IN_ORDER, NULL, input);
}
