// The filters of a query.
#include "analysis/query.h"

#include "base/number.h"

void query_free(struct query *query)
{
	vector_free(&query->pids);
	vector_free(&query->tids);
	vector_free(&query->comms);
}

static bool allows_id(const int32_t *ids, size_t count, int32_t id)
{
	for (size_t i = 0; i < count; i++)
		if (ids[i] == id)
			return true;
	return !count;
}

bool query_allows(const struct query *query, const struct profile *profile, uint32_t thread, string_id name)
{
	if (!allows_id(query->pids.items, query->pids.count, profile->threads.items[thread].pid) ||
	    !allows_id(query->tids.items, query->tids.count, profile->threads.items[thread].tid))
		return false;
	vector_for_each (comm, &query->comms)
		if (strcmp(*comm, catalog_text(profile->catalog, name)) == 0)
			return true;
	return !query->comms.count;
}

bool query_allows_call(const struct query *query, const struct profile *profile, const struct call *call)
{
	uint64_t start_ns = excess(call->start_ns, profile->info.start_ns);

	return start_ns + call->duration_ns >= query->from_ns && (!query->to_ns || start_ns < query->to_ns) &&
	       query_allows(query, profile, call->thread, call->name);
}

bool query_is_filtered(const struct query *query)
{
	return query->states || query->pids.count || query->tids.count || query->comms.count ||
	       query->from_ns || query->to_ns;
}

const char *view_name(enum view view)
{
	static const char *const names[] = {"wall", "blame", "critical-path"};

	return names[view];
}
