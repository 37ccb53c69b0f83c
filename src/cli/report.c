// dwell report: where the time went.
#include "base/number.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/option_values.h"
#include "cli/read_arguments.h"
#include "views/report/json.h"
#include "views/report/text_report.h"

enum layout {
	LAYOUT_OVERVIEW,
	LAYOUT_TOP_DOWN,
	LAYOUT_BOTTOM_UP,
	LAYOUT_LINES,
	LAYOUT_GROUPS,
};

enum {
	OPTION_JSON = 256,
	OPTION_TOP_DOWN,
	OPTION_BOTTOM_UP,
	OPTION_LINES,
	OPTION_GROUP_BY,
	OPTION_KERNEL,
	OPTION_MIN_PERCENT,
	OPTION_ALL,
	OPTION_STDIO,
};

enum {
	JSON_ROWS = 100,
};

struct report_options {
	struct read_arguments read_arguments;
	enum layout layout;
	const char *function;
	enum grouping grouping;
	bool json, kernel;
	double least_percent;
	size_t limit;
};

static const struct argp_option options[] = {
	{NULL, 0, NULL, 0, "What to show:", 1},
	{"top-down", OPTION_TOP_DOWN, NULL, 0, "A tree of functions and what they called", 0},
	{"bottom-up", OPTION_BOTTOM_UP, NULL, 0, "A tree of innermost functions and their callers", 0},
	{"kernel", OPTION_KERNEL, NULL, 0, "Include kernel frames in a tree (bottom-up by default)", 0},
	{"min-percent", OPTION_MIN_PERCENT, "N", 0, "Leave out of a tree what has less (default 1)", 0},
	{"lines", OPTION_LINES, "FUNCTION", 0, "One function's time by source line", 0},
	{"group-by", OPTION_GROUP_BY, "WHAT", 0, "The time of each service, container or cgroup", 0},
	{"limit", 'n', "N", 0, "Show up to N rows in each list", 0},
	{"all", OPTION_ALL, NULL, 0, "Show every row, and every thread on its own", 0},
	{"json", OPTION_JSON, NULL, 0, "Write JSON", 0},
	{"stdio", OPTION_STDIO, NULL, OPTION_HIDDEN, "Ignored: perf needs it to write text", 0},
	{0},
};

static void choose_layout(struct argp_state *state, enum layout layout)
{
	struct report_options *report = state->input;

	if (report->layout != LAYOUT_OVERVIEW && report->layout != layout)
		argp_error(state, "choose one of --top-down, --bottom-up, --lines and --group-by");
	report->layout = layout;
}

static enum grouping parse_grouping(struct argp_state *state, const char *name)
{
	enum grouping grouping = 0;

	while (grouping < GROUPING_COUNT && strcasecmp(name, grouping_name(grouping)) != 0)
		grouping++;
	if (grouping == GROUPING_COUNT)
		option_refuse(state, "--group-by", name, "service, container or cgroup");
	return grouping;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct report_options *report = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &report->read_arguments;
		return 0;
	case OPTION_JSON:
		report->json = true;
		return 0;
	case OPTION_TOP_DOWN:
		choose_layout(state, LAYOUT_TOP_DOWN);
		return 0;
	case OPTION_BOTTOM_UP:
		choose_layout(state, LAYOUT_BOTTOM_UP);
		return 0;
	case OPTION_KERNEL:
		report->kernel = true;
		return 0;
	case ARGP_KEY_END:
		if (report->kernel && report->layout != LAYOUT_TOP_DOWN)
			choose_layout(state, LAYOUT_BOTTOM_UP);
		return 0;
	case OPTION_LINES:
		choose_layout(state, LAYOUT_LINES);
		report->function = argument;
		return 0;
	case OPTION_GROUP_BY:
		choose_layout(state, LAYOUT_GROUPS);
		report->grouping = parse_grouping(state, argument);
		return 0;
	case OPTION_MIN_PERCENT:
		report->least_percent = option_percent(state, "--min-percent", argument);
		if (report->least_percent > 100)
			option_refuse(state, "--min-percent", argument, "at most 100");
		return 0;
	case 'n':
		report->limit = option_number(state, "--limit", argument, 1, UINT32_MAX);
		return 0;
	case OPTION_ALL:
		report->limit = SIZE_MAX;
		return 0;
	case OPTION_STDIO:
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static tree_rows build_tree(const struct report_options *report, const struct selection *selection)
{
	uint64_t least = scale(selection->total.weight, (uint64_t)(report->least_percent * 1e6), 100000000);

	if (report->layout == LAYOUT_TOP_DOWN)
		return tree_top_down(selection, least, report->kernel);
	return report->layout == LAYOUT_BOTTOM_UP ? tree_bottom_up(selection, least, report->kernel)
						  : (tree_rows){0};
}

static bool write_report(const struct report_options *report, const struct selection *selection,
			 struct error *err)
{
	bool has_tree = report->layout == LAYOUT_TOP_DOWN || report->layout == LAYOUT_BOTTOM_UP;
	AUTO(vector) tree_rows tree = build_tree(report, selection);
	AUTO(vector) line_times lines = {0};
	bool has_groups = report->layout == LAYOUT_GROUPS;
	AUTO(process_sets) struct process_sets sets =
		has_groups ? process_sets_find(selection->profile, report->grouping)
			   : (struct process_sets){0};
	AUTO(vector) set_totals groups = set_totals_find(&sets, selection);

	if (report->function && !lines_of_function(selection, report->function, &lines, err))
		return false;

	struct overview_options wanted = {.few = report->json ? SIZE_MAX : MAX(report->limit, FEW_THREADS),
					  .only_thread_groups =
						  !report->json && report->layout != LAYOUT_OVERVIEW,
					  .causes = report->layout == LAYOUT_OVERVIEW ? CAUSES_SHOWN : 0};
	AUTO(overview) struct overview *overview = overview_new(selection, wanted);
	if (report->json) {
		report_write_json(stdout, overview, report->limit ?: JSON_ROWS,
				  (struct report_extras){has_tree ? &tree : NULL,
							 report->function ? &lines : NULL,
							 has_groups ? &groups : NULL});
		return true;
	}

	struct text_report text = text_report_open(stdout, overview, report->limit);
	print_title(&text);
	if (has_tree)
		print_tree(&text, &tree, report->layout == LAYOUT_TOP_DOWN);
	else if (report->function)
		print_lines(&text, report->function, &lines);
	else if (has_groups)
		print_process_sets(&text, &groups, report->grouping);
	else
		print_overview(&text);
	return true;
}

static bool run(const struct report_options *report, struct error *err)
{
	AUTO(profile) struct profile *profile = read_arguments_load(&report->read_arguments, err);
	AUTO(selection)
	struct selection *selection =
		profile ? read_arguments_select(&report->read_arguments, profile, err) : NULL;

	return selection && write_report(report, selection, err);
}

int command_report(int argc, char **argv)
{
	const struct argp_child children[] = {{.argp = &read_arguments_argp}, {0}};
	const struct argp argp = {.options = options,
				  .parser = parse_option,
				  .args_doc = "[FILE...]",
				  .doc = "Shows where the time in a recording went.",
				  .children = children};
	struct report_options report = {.read_arguments.sums_suffice = true, .least_percent = 1};
	struct error err;

	command_line_parse(&argp, argc, argv, 0, &report);
	report.read_arguments.shares_suffice = report.limit != SIZE_MAX && !report.function;

	bool done = run(&report, &err);
	read_arguments_free(&report.read_arguments);
	return done ? finish_output() : print_error(&err);
}
