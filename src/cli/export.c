// dwell export: writes a recording in another viewer's format.
#include "export/export.h"

#include "cli/commands.h"
#include "cli/product.h"
#include "cli/terminal.h"
#include "os/output.h"

struct export_request {
	struct reading reading;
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
		state->child_inputs[0] = &request->reading;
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
	       ".folded, .html, .pb.gz or .pprof, .firefox.json, .speedscope.json, .pftrace.",
	.children = (const struct argp_child[]){{.argp = &reading_argp}, {0}},
};

static bool export(const struct export_request *request, struct error *err)
{
	AUTO(profile) struct profile *profile = reading_load(&request->reading, err);
	AUTO(selection)
	struct selection *selection = profile ? reading_select(&request->reading, profile, err) : NULL;

	if (!selection)
		return false;
	if (!request->output)
		return request->exporter->write(stdout, selection, err);
	AUTO_FILE FILE *out = product_create(&request->reading, request->output, err);
	return out && request->exporter->write(out, selection, err) &&
	       output_close(TAKE(out), request->output, err);
}

int command_export(int argc, char **argv)
{
	struct export_request request = {0};
	struct error err;

	argp_parse(&export_argp, argc, argv, 0, NULL, &request);
	request.reading.sums_suffice = !request.exporter->has_timeline;
	bool done = export(&request, &err);
	reading_free(&request.reading);
	return done ? finish_output() : print_error(&err);
}
