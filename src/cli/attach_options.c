// Parses -p and --children, which `record`, `trace` and `stacks` share.
#include "cli/attach_options.h"

#include "base/text.h"
#include "cli/messages.h"
#include "cli/option_values.h"
#include "os/process_tree.h"
#include "os/procfs.h"
#include "sources/attach.h"

enum { OPTION_CHILDREN = 0x580 };

static const char EXPECTED[] = "process IDs or names with commas between them";

static const struct argp_option definitions[] = {
	{"children", OPTION_CHILDREN, NULL, 0, "With -p PID, also the descendants that exist already", 10},
	{0},
};

// Spaces may separate them, as in the output of pidof.
static void add_numbers(struct record_arguments *arguments, char *numbers, const struct argp_state *state)
{
	char *rest = NULL;
	uint64_t pid;

	for (char *word = strtok_r(numbers, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		if (parse_number(word, 1, INT32_MAX, &pid))
			vector_push(&arguments->pids, (int32_t)pid);
		else
			option_refuse(state, "-p", word, EXPECTED);
	}
}

static void add_name(struct record_arguments *arguments, const char *name, const struct argp_state *state)
{
	AUTO(vector) pid_list found = {0};

	process_tree_list_named(name, &found);
	if (!found.count) {
		AUTO_FREE char *similar = process_tree_similar_name(name);
		AUTO_FREE char *advice = similar ? format_string("did you mean '%s'?", similar)
						 : copy_string("`ps -e` lists the names");
		AUTO_FREE char *message = format_string("no process is named '%s'; %s", name, advice);
		AUTO_FREE char *safe = text_safe(message, NULL);

		argp_failure(state, argp_err_exit_status, 0, "%s", safe);
	}
	vector_append(&arguments->pids, found.items, found.count);
	vector_append(&arguments->tree_roots, found.items, found.count);
}

void attach_options_add(struct record_arguments *arguments, const char *list, const struct argp_state *state)
{
	AUTO_FREE char *copy = copy_string(list);
	struct target *target = &arguments->options.record.target;
	char *rest = NULL;

	for (char *item = strtok_r(copy, ",\n", &rest); item; item = strtok_r(NULL, ",\n", &rest)) {
		// What begins with a dash is an option, after a $(pidof NAME) that found nothing.
		if (*item == '-' || !item[strspn(item, "0123456789 ")])
			add_numbers(arguments, item, state);
		else
			add_name(arguments, item + strspn(item, " "), state);
	}
	if (!arguments->pids.count)
		option_refuse(state, "-p", list, EXPECTED);
	target->kind = TARGET_PROCESSES;
	target->pids = arguments->pids.items;
	target->pid_count = arguments->pids.count;
}

// If none is left, attaching fails and says so.
static void warn_of_exited(const struct target *target)
{
	AUTO(vector) pid_list exited = {0};

	for (size_t i = 0; i < target->pid_count; i++)
		if (!procfs_is_alive(target->pids[i]))
			vector_push(&exited, target->pids[i]);
	for (size_t i = 0; exited.count < target->pid_count && i < exited.count; i++)
		print_message("process %d has exited, or never existed; going on without it",
			      exited.items[i]);
}

static void complete_target(struct record_arguments *arguments)
{
	struct target *target = &arguments->options.record.target;
	const pid_list *roots = arguments->children ? &arguments->pids : &arguments->tree_roots;

	target->tree_roots = roots->items;
	target->tree_root_count = roots->count;
	target->children_left_out = attach_count_left_out(target);
	if (target->children_left_out && !arguments->quiet)
		print_message("%s child %s left out; add --children to include %s",
			      format_count(target->children_left_out).text,
			      target->children_left_out == 1 ? "process is" : "processes are",
			      target->children_left_out == 1 ? "it" : "them");
	warn_of_exited(target);
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct record_arguments *arguments = state->input;

	(void)text;
	// Every other kind of target has its descendants anyway.
	if (key == OPTION_CHILDREN)
		arguments->children = true;
	else if (key != ARGP_KEY_SUCCESS)
		return ARGP_ERR_UNKNOWN;
	else if (arguments->options.record.target.kind == TARGET_PROCESSES)
		complete_target(arguments);
	return 0;
}

const struct argp children_option_argp = {.options = definitions, .parser = parse_option};
