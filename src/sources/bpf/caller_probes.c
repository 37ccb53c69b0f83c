// Probes each place that the function has been called from.
#include "sources/bpf/caller_probes.h"

#include <bpf/bpf.h>

#include "base/number.h"
#include "base/thread.h"
#include "sources/attach.h"

enum { FREQUENT_CALLS_PER_S = 2000 }; // Stepping over that many returns takes 1% of a CPU.

static const uint64_t COUNTING_NS = 50 * NS_PER_MS;

struct caller_search {
	struct caller_probes *callers;
	uint64_t return_address;
	bool is_probed;
};

static void probe_if_it_holds_caller(void *context, const struct event *mapping)
{
	struct caller_search *search = context;
	uint64_t distance = search->return_address - mapping->map.start, address;
	AUTO_FREE char *path = distance < mapping->map.size ? probed_file_path(mapping) : NULL;
	AUTO(probed_file) struct probed_file *file = path ? probed_file_open(path, mapping->text) : NULL;
	struct function_extent function;
	struct probe_site site;

	if (file && binary_offset_to_address(file->binary, mapping->map.file_offset + distance, &address) &&
	    function_search_by_address(file->functions, address, &function) &&
	    probe_site_after_call(file->binary, function, address, &site))
		search->is_probed = probed_file_attach(file, search->callers->on_exit, site,
						       function.is_managed, &search->callers->probes, NULL);
}

static void probe_new_callers(struct caller_probes *callers)
{
	struct call_site site;
	struct call_site_state state;
	size_t steps = 0;

	callers->callers_seen = callers->controls->callers_seen;
	callers->has_failed |= callers->callers_seen > CALL_SITES_MAX;
	for (const struct call_site *last = NULL;
	     steps++ < CALL_SITES_MAX && bpf_map_get_next_key(callers->callers_fd, last, &site) == 0;
	     last = &site) {
		if (bpf_map_lookup_elem(callers->callers_fd, &site, &state) != 0 ||
		    state.standing != CALL_SITE_NEW)
			continue;

		struct caller_search search = {callers, state.return_address, false};
		attach_emit_maps(state.pid, 0, (struct event_sink){probe_if_it_holds_caller, &search});
		state.standing = search.is_probed ? CALL_SITE_PROBED : CALL_SITE_UNFIT;
		callers->has_failed |= !search.is_probed;
		bpf_map_update_elem(callers->callers_fd, &site, &state, BPF_EXIST);
	}
}

static void *remove_probes(void *probes)
{
	probes_remove(probes);
	return NULL;
}

// In another thread, as this one must keep draining the rings.
static void remove_returns(struct caller_probes *callers, probe_list *returns)
{
	callers->controls->returns_are_unprobed = true;
	callers->removed = TAKE_AS(*returns, (probe_list){0});
	if (thread_start(&callers->remover, remove_probes, &callers->removed, NULL))
		return;
	*returns = TAKE_AS(callers->removed, (probe_list){0});
	callers->controls->returns_are_unprobed = false;
	callers->has_failed = true;
}

void caller_probes_update(struct caller_probes *callers, probe_list *returns, uint64_t calls, uint64_t now_ns)
{
	bool has_moved = callers->controls->returns_are_unprobed;

	if (now_ns - callers->counted_ns >= COUNTING_NS) {
		callers->is_frequent |= scale(calls - callers->counted_calls, NS_PER_S,
					      now_ns - callers->counted_ns) >= FREQUENT_CALLS_PER_S;
		callers->counted_ns = now_ns;
		callers->counted_calls = calls;
	}
	if (!callers->is_frequent || (callers->has_failed && !has_moved))
		return;
	// The probes on the returns go only after a round in which no caller was new.
	if (callers->controls->callers_seen != callers->callers_seen)
		probe_new_callers(callers);
	else if (!has_moved)
		remove_returns(callers, returns);
}

void caller_probes_remove_outdated(struct caller_probes *callers)
{
	AUTO(id_map) struct id_map versions = {0};
	struct call_site site;

	if (!probes_remove_outdated(&callers->probes, &versions))
		return;
	for (size_t i = 0; i < CALL_SITES_MAX && bpf_map_get_next_key(callers->callers_fd, NULL, &site) == 0;
	     i++)
		bpf_map_delete_elem(callers->callers_fd, &site);
}

void caller_probes_free(struct caller_probes *callers)
{
	if (callers->controls->returns_are_unprobed)
		pthread_join(callers->remover, NULL);
	probes_remove(&callers->probes);
}
