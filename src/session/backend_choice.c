// Tries the back ends in order.
#include "session/backend_choice.h"

#include "sources/perf/hardware_stacks.h"

static bool needs_hardware(enum call_graph call_graph)
{
	return call_graph == CALL_GRAPH_PT || call_graph == CALL_GRAPH_LBR;
}

static struct source *open_named(enum backend backend, const struct record_options *options,
				 struct error *err)
{
	if (backend == BACKEND_BPF)
		return bpf_source_open(options, err);
	return backend == BACKEND_PERF ? perf_source_open(options, err) : poll_source_open(options, err);
}

static struct source *open_first(const struct record_options *options, struct error *err)
{
	struct source *source =
		open_named(BACKEND_BPF, options, NULL) ?: open_named(BACKEND_PERF, options, err);

	// Only perf events can count further events, so perf's reason is the one that matters.
	return source || options->counter_count ? source : open_named(BACKEND_POLL, options, err);
}

static struct source *open_with_hardware(enum backend backend, const struct record_options *options,
					 struct error *err)
{
	if (options->requests) {
		error_set(err, "--requests needs the bpf back end, and stacks from pt and lbr need perf");
		return NULL;
	}
	if (!branches_available(options->stacks.call_graph, PMU_FOLDER, err))
		return NULL;
	if (backend == BACKEND_AUTO || backend == BACKEND_PERF)
		return open_named(BACKEND_PERF, options, err);
	error_set(err, "stacks from pt and lbr need the perf back end; use --backend perf");
	return NULL;
}

static struct source *open_for_requests(enum backend backend, const struct record_options *options,
					struct error *err)
{
	if (backend == BACKEND_AUTO || backend == BACKEND_BPF)
		return open_named(BACKEND_BPF, options, err);
	error_set(err, "--requests needs the bpf back end; run dwell as root, with --backend bpf");
	return NULL;
}

struct source *backend_open(enum backend backend, struct record_options *options, bool may_fall_back,
			    char **note, struct error *err)
{
	if (needs_hardware(options->stacks.call_graph)) {
		struct source *source = open_with_hardware(backend, options, err);

		if (source || !may_fall_back)
			return source;
		*note = format_string(
			"Recorded with --call-graph auto, not the configured call-graph.record-mode=%s: %s",
			options->stacks.call_graph == CALL_GRAPH_PT ? "pt" : "lbr", err->message);
		options->stacks.call_graph = CALL_GRAPH_AUTO;
	}
	if (options->requests)
		return open_for_requests(backend, options, err);
	return backend == BACKEND_AUTO ? open_first(options, err) : open_named(backend, options, err);
}
