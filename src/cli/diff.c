// dwell diff: what got slower or faster between two recordings.
#include <math.h>
#include <strings.h>

#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/option_values.h"
#include "cli/output_guard.h"
#include "export/diff_output.h"
#include "export/export.h"
#include "os/output.h"
#include "views/diff_text.h"

enum {
	EXIT_SLOWER = 3,
	OPTION_JSON = 0x2000,
	OPTION_FAIL_ABOVE,
	OPTION_NOISE,
};

struct diff_request {
	struct read_arguments read_arguments;
	const char *paths[SIDE_COUNT];
	const char *format, *output;
	double fail_above_percent, noise_percent;
};

static void settle_request(struct diff_request *request, const struct argp_state *state)
{
	const struct exporter *implied = request->output ? exporter_for_path(request->output) : NULL;
	const char *suffix = request->output ? strrchr(request->output, '.') : NULL;

	if (!request->read_arguments.inputs.count) {
		vector_push(&request->read_arguments.inputs, "dwell.data.old");
		vector_push(&request->read_arguments.inputs, "dwell.data");
	}
	if (request->read_arguments.inputs.count != SIDE_COUNT)
		argp_error(state, "name two recordings, the old one first");
	else
		memcpy(request->paths, request->read_arguments.inputs.items, sizeof(request->paths));
	if (!request->format && implied && implied->write == export_html)
		request->format = "html";
	if (!request->format)
		request->format = suffix && strcasecmp(suffix, ".json") == 0 ? "json" : "text";
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct diff_request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->read_arguments;
		return 0;
	case 'f':
		if (strcasecmp(value, "text") != 0 && strcasecmp(value, "json") != 0 &&
		    strcasecmp(value, "html") != 0)
			argp_error(state, "--format takes text, json or html");
		request->format = value;
		return 0;
	case OPTION_JSON:
		request->format = "json";
		return 0;
	case 'o':
		request->output = strcmp(value, "-") == 0 ? NULL : value;
		return 0;
	case OPTION_FAIL_ABOVE:
		request->fail_above_percent = option_percent(state, "--fail-above", value);
		return 0;
	case OPTION_NOISE:
		request->noise_percent = option_percent(state, "--noise", value);
		return 0;
	case ARGP_KEY_END:
		settle_request(request, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp diff_argp = {
	.options =
		(const struct argp_option[]){
			{"format", 'f', "FORMAT", 0,
			 "text (default), json, or html for a differential flame graph", 0},
			{"json", OPTION_JSON, NULL, 0, "The same as --format json", 0},
			{"output", 'o', "FILE", 0, "Write to FILE, not to standard output", 0},
			{"fail-above", OPTION_FAIL_ABOVE, "PERCENT", 0,
			 "Exit with status 3 if the notable changes add more than this to the old run", 0},
			{"noise", OPTION_NOISE, "PERCENT", 0,
			 "How much a path's time must change by to be notable (default 25)", 0},
			{0}},
	.parser = parse_option,
	.args_doc = "[OLD NEW]",
	.doc = "Shows the call paths that gained or lost the most time.\vWithout OLD and NEW, compares the "
	       "last two "
	       "recordings: dwell.data.old and dwell.data.",
	.children = (const struct argp_child[]){{.argp = &read_arguments_argp}, {0}},
};

static bool write_diff(const struct diff_request *request, const struct diff *diff, struct error *err)
{
	AUTO_FILE FILE *file =
		request->output ? output_guard_create(&request->read_arguments, request->output, err) : NULL;
	FILE *out = request->output ? file : stdout;

	if (!out)
		return false;
	if (strcasecmp(request->format, "text") == 0)
		diff_print(out, diff);
	else if (strcasecmp(request->format, "json") == 0)
		diff_write_json(out, diff, request->paths);
	else if (!diff_write_html(out, diff, request->paths, err))
		return false;
	return !file || output_close(TAKE(file), request->output, err);
}

static struct selection *select_side(const struct diff_request *request, enum diff_side side,
				     const struct profile *profile, struct error *err)
{
	struct selection *selection = read_arguments_select(&request->read_arguments, profile, err);

	if (!selection)
		error_prefix(err, "%s", request->paths[side]);
	return selection;
}

// A run may well have no time in one state, view or event, but then it still has the chosen threads.
static bool has_chosen_threads(const struct selection *selection)
{
	struct query query = *selection->query;

	if (selection->total.weight)
		return true;
	query.view = VIEW_WALL;
	query.states = 0;
	query.event = NULL;

	AUTO(selection) struct selection *wider = selection_new(selection->profile, &query, NULL);
	return wider && wider->total.weight;
}

// Time that is missing from the comparison would pass for time that was saved.
static bool check_gate(const struct diff_request *request, const struct selection *const sides[SIDE_COUNT],
		       struct error *err)
{
	if (!sides[SIDE_OLD]->total.weight && !sides[SIDE_NEW]->total.weight)
		return fail(err,
			    "--fail-above has nothing to compare in either recording; check the filters");
	for (enum diff_side side = 0; side < SIDE_COUNT; side++) {
		if (!has_chosen_threads(sides[side]))
			return fail(err, "--fail-above has nothing to compare in %s; check the filters",
				    request->paths[side]);
		if (!sides[side]->profile->info.finished)
			return fail(err, "--fail-above cannot judge %s, which is incomplete; record it again",
				    request->paths[side]);
	}
	return true;
}

static bool compare(const struct diff_request *request, double *growth_percent, struct error *err)
{
	const struct read_arguments *read_arguments = &request->read_arguments;
	AUTO(profile) struct profile *old_profile =
		read_arguments_load_path(read_arguments, request->paths[SIDE_OLD], err);
	AUTO(profile)
	struct profile *new_profile =
		old_profile ? read_arguments_load_path(read_arguments, request->paths[SIDE_NEW], err) : NULL;
	AUTO(selection)
	struct selection *old = new_profile ? select_side(request, SIDE_OLD, old_profile, err) : NULL;
	AUTO(selection) struct selection *new = old ? select_side(request, SIDE_NEW, new_profile, err) : NULL;

	if (!new)
		return false;
	if (!read_arguments->query.event && strcmp(old->event, new->event) != 0)
		return fail(err,
			    "%s measures %s, but %s measures %s; choose an event that both have with --event",
			    request->paths[SIDE_OLD], old->event, request->paths[SIDE_NEW], new->event);
	if (isfinite(request->fail_above_percent) &&
	    !check_gate(request, (const struct selection *[]){old, new}, err))
		return false;

	AUTO(diff) struct diff *diff = diff_new(old, new, request->noise_percent);
	*growth_percent = diff->growth_percent;
	if (diff->growth_percent <= request->fail_above_percent &&
	    diff->work_growth_percent > request->fail_above_percent)
		print_message("the new run's work grew by %.1f%%, but that may be noise, so --fail-above "
			      "passes it; on a quiet "
			      "machine, lower --noise and record for longer",
			      diff->work_growth_percent);
	return write_diff(request, diff, err);
}

int command_diff(int argc, char **argv)
{
	struct diff_request request = {.read_arguments.sums_suffice = true,
				       // Where in a ticker's last sleep the program exits is chance.
				       .read_arguments.query.sleeps_stay = true,
				       .fail_above_percent = INFINITY,
				       .noise_percent = DIFF_NOISE_PERCENT};
	double growth_percent = 0;
	struct error err;

	command_line_parse(&diff_argp, argc, argv, ARGP_IN_ORDER, &request);
	int status = compare(&request, &growth_percent, &err) ? finish_output() : print_error(&err);
	read_arguments_free(&request.read_arguments);
	if (status != EXIT_SUCCESS || growth_percent <= request.fail_above_percent)
		return status;
	print_message("the changes add %.1f%% to the old run, and --fail-above allows %g%%", growth_percent,
		      request.fail_above_percent);
	return EXIT_SLOWER;
}
