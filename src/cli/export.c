// dwell export: writes a recording in another viewer's format.
#include "export/export.h"

#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output_guard.h"
#include "os/output.h"

struct export_request {
	struct read_arguments read_arguments;
	const struct exporter *exporter;
	const char *output; // NULL for standard output.
};

static void settle_format(struct export_request *request, const struct argp_state *state)
{
	if (!request->exporter && request->output)
		request->exporter = exporter_for_path(request->output);
	if (!request->exporter)
		argp_error(state, "choose a format with --format: " EXPORT_FORMATS);
	else if (request->exporter->is_binary && !request->output && isatty(STDOUT_FILENO))
		argp_error(state, "%s is a binary format; name a file with -o", request->exporter->name);
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct export_request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->read_arguments;
		return 0;
	case 'f':
		request->exporter = exporter_named(value);
		if (!request->exporter)
			argp_error(state, "'%s' is not a format; use " EXPORT_FORMATS, value);
		return 0;
	case 'o':
		request->output = strcmp(value, "-") == 0 ? NULL : value;
		return 0;
	case ARGP_KEY_END:
		settle_format(request, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp export_argp = {
	.options = (const struct argp_option[]){{"format", 'f', "FORMAT", 0, "One of " EXPORT_FORMATS, 0},
						{"output", 'o', "FILE", 0,
						 "Write to FILE, not to standard output", 0},
						{0}},
	.parser = parse_option,
	.args_doc = "[FILE...]",
	.doc = "Writes a recording for another viewer.\vWithout --format, the output's name decides: "
	       ".folded, .svg, .html, .pb.gz or .pprof, .firefox.json, .speedscope.json, .pftrace.",
	.children = (const struct argp_child[]){{.argp = &read_arguments_argp}, {0}},
};

static bool export(const struct export_request *request, struct error *err)
{
	AUTO(profile) struct profile *profile = read_arguments_load(&request->read_arguments, err);
	AUTO(selection)
	struct selection *selection =
		profile ? read_arguments_select(&request->read_arguments, profile, err) : NULL;

	if (!selection)
		return false;
	if (!request->output)
		return request->exporter->write(stdout, selection, err);
	AUTO_FILE FILE *out = output_guard_create(&request->read_arguments, request->output, err);
	return out && request->exporter->write(out, selection, err) &&
	       output_close(TAKE(out), request->output, err);
}

int command_export(int argc, char **argv)
{
	struct export_request request = {0};
	struct error err;

	command_line_parse(&export_argp, argc, argv, 0, &request);
	request.read_arguments.sums_suffice = !request.exporter->has_timeline;
	bool done = export(&request, &err);
	read_arguments_free(&request.read_arguments);
	return done ? finish_output() : print_error(&err);
}
