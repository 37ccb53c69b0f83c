// Tries each filter alone, to find the one that matches nothing.
#include "cli/empty_selection.h"

#include "base/number.h"
#include "base/text.h"
#include "cli/messages.h"
#include "cli/spelling.h"

enum { ENTRIES_SHOWN = 8, NAME_BYTES_SHOWN = 60 }; // About two lines of a terminal.

enum filter {
	FILTER_PID,
	FILTER_TID,
	FILTER_COMM,
	FILTER_CGROUP,
	FILTER_CONTAINER,
	FILTER_STATE,
	FILTER_FOCUS,
	FILTER_IGNORE,
	FILTER_COUNT
};

// One value that a filter could have had.
struct entry {
	uint64_t key, weight;
	struct slice slice; // Any that has the value.
};

typedef VECTOR(struct entry) entry_list;

// The query with no filter. Thread filters choose the threads that waited, so they are tried on the wall
// view.
static struct query unfiltered(const struct query *query, enum filter filter)
{
	return (struct query){.view = filter <= FILTER_CONTAINER ? VIEW_WALL : query->view,
			      .event = query->event,
			      .every_event = query->every_event,
			      .no_inline = query->no_inline};
}

static bool matches_nothing(const struct selection *selection, enum filter filter)
{
	const struct query *query = selection->query;
	struct query alone = unfiltered(query, filter);

	if (filter == FILTER_PID)
		alone.pids = query->pids;
	else if (filter == FILTER_TID)
		alone.tids = query->tids;
	else if (filter == FILTER_COMM)
		alone.comms = query->comms;
	else if (filter == FILTER_CGROUP)
		alone.cgroup = query->cgroup;
	else if (filter == FILTER_CONTAINER)
		alone.container = query->container;
	else if (filter == FILTER_STATE)
		alone.states = query->states;
	else if (filter == FILTER_FOCUS)
		alone.focus = query->focus;
	else
		alone.ignore = query->ignore;
	if (!query_is_filtered(&alone))
		return false;

	AUTO(selection) struct selection *found = selection_new(selection->profile, &alone, NULL);
	return found && !found->picks.count;
}

static uint64_t key_of(const struct selection *all, enum filter filter, const struct slice *slice)
{
	const struct path_node *nodes = all->paths->nodes.items;

	switch (filter) {
	case FILTER_PID:
		return (uint32_t)all->profile->threads.items[slice->thread].pid;
	case FILTER_TID:
		return (uint32_t)all->profile->threads.items[slice->thread].tid;
	case FILTER_COMM:
		return slice->name;
	case FILTER_CGROUP:
		return profile_leader(all->profile, slice->thread)->cgroup;
	case FILTER_CONTAINER:
		return profile_leader(all->profile, slice->thread)->container;
	case FILTER_STATE:
		return slice->state;
	default:
		return nodes[nodes[slice->path].user_leaf ?: slice->path].function;
	}
}

static char *entry_text(const struct selection *all, enum filter filter, const struct entry *entry)
{
	const char *name = catalog_text(all->profile->catalog, entry->slice.name);

	if (filter == FILTER_PID || filter == FILTER_TID)
		return format_string("%d (%.*s)", (int32_t)entry->key, NAME_BYTES_SHOWN, name);
	if (filter == FILTER_STATE)
		name = state_name(entry->slice.state);
	else if (filter == FILTER_CGROUP || filter == FILTER_CONTAINER)
		name = entry->key ? catalog_text(all->profile->catalog, (string_id)entry->key) : "none";
	else if (filter != FILTER_COMM)
		name = all->paths->functions.items[entry->key].plain_name;
	return format_string("%.*s", NAME_BYTES_SHOWN, name);
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->key, b->key);
}

// "a, b, c and 12 more", the heaviest first.
static char *list_values(const struct selection *all, enum filter filter)
{
	AUTO(vector) entry_list entries = {0};
	AUTO(id_map) struct id_map numbers = {0}; // From a key to its entry's index plus one.
	char *list = copy_string("");

	vector_reserve(&entries, 1);
	selection_for_each (slice, all) {
		uint64_t key = key_of(all, filter, slice);

		if (!id_map_get(&numbers, key)) {
			vector_push(&entries, (struct entry){.key = key, .slice = *slice});
			id_map_set(&numbers, key, entries.count);
		}
		entries.items[id_map_get(&numbers, key) - 1].weight += slice->weight;
	}
	vector_sort(&entries, compare_entries);
	for (size_t i = 0; i < MIN(entries.count, ENTRIES_SHOWN + 1); i++) {
		AUTO_FREE char *text = i < ENTRIES_SHOWN ? entry_text(all, filter, &entries.items[i])
							 : format_string("%zu more", entries.count - i);
		bool is_last = i == ENTRIES_SHOWN || i + 1 == entries.count;

		append_format(&list, "%s%s", !i ? "" : is_last ? " and " : ", ", text);
	}
	return list;
}

static void suggest_function(const struct selection *all, const char *typed)
{
	struct spelling spelling = {.typed = typed};

	vector_for_each (function, &all->paths->functions)
		spelling_offer(&spelling, function->plain_name);
	if (spelling.best && *spelling.best)
		print_message("did you mean --focus '%s'?", spelling.best);
}

// False if the recording would have nothing without the filter either.
static bool explain_filter(const struct selection *selection, enum filter filter)
{
	static const char *const leads[FILTER_COUNT] = {
		[FILTER_PID] = "nothing in the recording matches --pid; its processes are",
		[FILTER_TID] = "nothing in the recording matches --tid; its threads are",
		[FILTER_COMM] = "nothing in the recording matches --comm; its threads are named",
		[FILTER_CGROUP] = "nothing in the recording matches --cgroup; its processes are in",
		[FILTER_CONTAINER] = "nothing in the recording matches --container; its processes are in",
		[FILTER_STATE] = "nothing in the recording matches --state; its time is",
		[FILTER_FOCUS] = "nothing in the recording matches --focus; its time is in",
		[FILTER_IGNORE] = "--ignore matches every stack in the recording; its time is in",
	};
	struct query query = unfiltered(selection->query, filter);
	AUTO(selection) struct selection *all = selection_new(selection->profile, &query, NULL);

	if (!all || !all->picks.count)
		return false;

	AUTO_FREE char *values = list_values(all, filter);
	print_message("%s %s%s", leads[filter], values,
		      filter <= FILTER_COMM ? " ('dwell report --all' shows each)" : "");
	if (filter == FILTER_FOCUS)
		suggest_function(all, selection->query->focus.items[0].text);
	return true;
}

static bool explain_slower_than(const struct selection *selection)
{
	uint64_t longest_ns = 0;

	vector_for_each (request, &selection->profile->requests)
		longest_ns = MAX(longest_ns, request->duration_ns);
	if (!longest_ns)
		print_message("the recording has no requests");
	else if (longest_ns <= selection->query->slower_than_ns)
		print_message("no request took longer than %s; the slowest took %s",
			      format_duration(selection->query->slower_than_ns).text,
			      format_duration(longest_ns).text);
	return longest_ns <= selection->query->slower_than_ns;
}

void explain_empty_selection(const struct selection *selection)
{
	const struct query *query = selection->query;
	const struct profile_info *info = &selection->profile->info;
	uint64_t length_ns = saturating_sub(info->end_ns, info->start_ns);

	if (query->from_ns && query->from_ns >= length_ns) {
		print_message("--time begins after the end of the recording, which is %s long",
			      format_duration(length_ns).text);
		return;
	}
	if (query->only_requests && explain_slower_than(selection))
		return;
	for (enum filter filter = 0; filter < FILTER_COUNT; filter++)
		if (matches_nothing(selection, filter) && explain_filter(selection, filter))
			return;
	if (query_is_filtered(query))
		print_message("nothing in the recording matches the filters together; leave one out");
	else if (query->view == VIEW_BLAME)
		print_message("no thread in the recording was ever blocked");
	else
		print_message("the recording has no samples of %s", selection->event);
}
