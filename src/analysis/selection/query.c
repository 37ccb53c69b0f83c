// The filters of a query.
#include "analysis/selection/query.h"

#include <fnmatch.h>

#include "base/number.h"

enum { THREAD_NAME_MAX = 15 }; // The kernel's TASK_COMM_LEN, less the null.

static void free_regex(regex_t *regex)
{
	regfree(regex);
	free(regex);
}

void query_free(struct query *query)
{
	vector_free(&query->pids);
	vector_free(&query->tids);
	vector_free(&query->comms);
	vector_for_each (pattern, &query->focus)
		free_regex(pattern->regex);
	vector_for_each (pattern, &query->ignore)
		free_regex(pattern->regex);
	vector_free(&query->focus);
	vector_free(&query->ignore);
}

static bool allows_id(const int32_t *ids, size_t count, int32_t id)
{
	for (size_t i = 0; i < count; i++)
		if (ids[i] == id)
			return true;
	return !count;
}

// A name may itself look like a glob, and the kernel may have cut it short.
static bool matches_name(const char *wanted, const char *name)
{
	return strcmp(wanted, name) == 0 || fnmatch(wanted, name, 0) == 0 ||
	       (strlen(name) == THREAD_NAME_MAX && strncmp(wanted, name, THREAD_NAME_MAX) == 0);
}

static bool allows_text(const char *wanted, const char *text, int glob_flags)
{
	// systemd writes a dash in a unit's name as \x2d.
	return !wanted || fnmatch(wanted, text, FNM_NOESCAPE | glob_flags) == 0;
}

bool query_chooses_threads(const struct query *query)
{
	return query->pids.count || query->tids.count || query->comms.count || query->cgroup ||
	       query->container;
}

bool query_allows(const struct query *query, const struct profile *profile, uint32_t thread, string_id name)
{
	const struct thread *leader = profile_leader(profile, thread);

	if (!allows_text(query->cgroup, catalog_text(profile->catalog, leader->cgroup), FNM_LEADING_DIR) ||
	    !allows_text(query->container, catalog_text(profile->catalog, leader->container), 0) ||
	    !allows_id(query->pids.items, query->pids.count, profile->threads.items[thread].pid) ||
	    !allows_id(query->tids.items, query->tids.count, profile->threads.items[thread].tid))
		return false;
	vector_for_each (comm, &query->comms)
		if (matches_name(*comm, catalog_text(profile->catalog, name)))
			return true;
	return !query->comms.count;
}

bool query_allows_syscall(const struct query *query, const struct profile *profile,
			  const struct slow_syscall *call)
{
	uint64_t start_ns = saturating_sub(call->start_ns, profile->info.start_ns);

	return start_ns + call->duration_ns >= query->from_ns && (!query->to_ns || start_ns < query->to_ns) &&
	       query_allows(query, profile, call->thread, call->name);
}

bool query_allows_request(const struct query *query, const struct profile *profile,
			  const struct request *request)
{
	uint64_t start_ns = saturating_sub(request->start_ns, profile->info.start_ns);

	if (start_ns + request->duration_ns < query->from_ns || (query->to_ns && start_ns >= query->to_ns))
		return false;
	if (request->thread == NO_THREAD)
		return !query_chooses_threads(query);
	return query_allows(query, profile, request->thread, profile->threads.items[request->thread].name);
}

bool query_is_filtered(const struct query *query)
{
	return query->states || query_chooses_threads(query) || query->focus.count || query->ignore.count ||
	       query->from_ns || query->to_ns || query->only_requests;
}

const char *view_name(enum view view)
{
	static const char *const names[] = {"wall", "blame", "critical-path"};

	return names[view];
}
