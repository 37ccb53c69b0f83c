// Sorts requests into groups, and counts them.
#include "analysis/requests/request_groups.h"

#include "base/number.h"

// A TLS handshake or a greeting can make a connection's first request look pipelined, and nothing else does.
// So it takes more than one for each connection, which shows only as a large share.
enum { PIPELINED_PERCENT = 20 };

static int compare_slowest_first(const void *left, const void *right)
{
	const struct request *a = *(const struct request *const *)left,
			     *b = *(const struct request *const *)right;

	return COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(a, b);
}

static int compare_groups(const void *left, const void *right)
{
	const struct request_group *a = left, *b = right;

	return COMPARE(b->durations.total, a->durations.total) ?: COMPARE(a->name, b->name);
}

static void summarize(struct request_group *group)
{
	uint64_t pipelined = 0;

	vector_sort(&group->kept, compare_slowest_first);
	vector_for_each (request, &group->kept) {
		histogram_add_many(&group->durations, (*request)->duration_ns, (*request)->count);
		pipelined += (*request)->flags & REQUEST_PIPELINED ? (*request)->count : 0;
	}
	group->p50_ns = histogram_percentile(&group->durations, 50);
	group->p90_ns = histogram_percentile(&group->durations, 90);
	group->p99_ns = histogram_percentile(&group->durations, 99);
	group->is_pipelined = pipelined > scale(group->durations.count, PIPELINED_PERCENT, 100);
}

struct request_groups request_groups_find(const struct profile *profile, const struct query *query)
{
	struct request_groups groups = {0};
	AUTO(id_map) struct id_map numbers = {0}; // From a name to its group's index plus one.

	vector_reserve(&groups.all, 1);
	vector_for_each (request, &profile->requests) {
		if (!query_allows_request(query, profile, request))
			continue;
		if (!id_map_get(&numbers, request->group)) {
			vector_push(&groups.all, (struct request_group){.name = request->group});
			id_map_set(&numbers, request->group, groups.all.count);
		}

		struct request_group *group = &groups.all.items[id_map_get(&numbers, request->group) - 1];
		request_list *list = request->flags & REQUEST_UNFINISHED ? &group->unfinished : &group->kept;
		vector_push(list, request);
	}
	vector_for_each (group, &groups.all)
		summarize(group);
	vector_sort(&groups.all, compare_groups);
	return groups;
}

void request_groups_free(struct request_groups *groups)
{
	vector_for_each (group, &groups->all) {
		histogram_free(&group->durations);
		vector_free(&group->kept);
		vector_free(&group->unfinished);
	}
	vector_free(&groups->all);
}

struct short_text request_remark(const struct request *request)
{
	struct short_text remark = {""};

	if (request->flags & REQUEST_UNFINISHED)
		return (struct short_text){"unfinished"};
	if (request->count > 1)
		snprintf(remark.text, sizeof(remark.text), "one of %u", request->count);
	return remark;
}
