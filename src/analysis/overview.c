// Runs the analyses of a report.
#include "analysis/overview.h"

#include "base/number.h"

static int compare_calls(const void *left, const void *right)
{
	const struct call *a = *(const struct call *const *)left, *b = *(const struct call *const *)right;

	return COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(a->start_ns, b->start_ns);
}

struct overview *overview_new(const struct selection *selection, struct overview_options options)
{
	struct overview *overview = NEW(struct overview);

	overview->selection = selection;
	overview->outlines.paths = selection->paths;
	overview->crews = crews_find(selection, options.few);
	if (options.only_crews)
		return overview;
	overview->hotspots = hotspots_find(selection, &overview->outlines);
	overview->gaps = gaps_find(selection);
	overview->active_weight = selection->total.weight - overview->hotspots.class_weight[HOTSPOT_IDLE];
	if (options.causes)
		overview->causes =
			causes_find(selection, &overview->outlines, &overview->hotspots, options.causes);
	vector_for_each (call, &selection->profile->calls)
		if (query_allows_call(selection->query, selection->profile, call))
			vector_push(&overview->calls, call);
	vector_sort(&overview->calls, compare_calls);
	return overview;
}

void overview_free(struct overview *overview)
{
	if (!overview)
		return;
	outlines_free(&overview->outlines);
	crews_free(&overview->crews);
	hotspots_free(&overview->hotspots);
	causes_free(&overview->causes);
	gaps_free(&overview->gaps);
	vector_free(&overview->calls);
	free(overview);
}
