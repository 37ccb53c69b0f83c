// Takes votes among branches on their call site, leaf, caller and thread.
#include "analysis/summary/place_text.h"

#include "analysis/summary/command_text.h"
#include "analysis/summary/function_text.h"
#include "analysis/waits/call_site.h"
#include "base/number.h"
#include "base/text.h"

enum { NAME_WIDTH = 50 };

// What one branch says. A call site is the leaf itself where the program was in its own code.
enum part { PART_CALL_SITE, PART_LEAF, PART_CALLER, PART_COUNT };

struct ballot {
	function_id parts[PART_COUNT];
	const struct branch *branch;
};

typedef VECTOR(struct ballot) ballot_list;

static struct ballot ballot_of(const struct paths *paths, const struct branch *branch)
{
	const struct path_node *nodes = paths->nodes.items;
	path_id leaf = branch->collapsed;

	// Blame adds a label for what ended a wait.
	if (nodes[leaf].caller && path_function(paths, leaf)->kind == FUNCTION_LABEL)
		leaf = nodes[leaf].caller;

	// Code without symbols is told by its caller, as in the rows.
	bool is_nameless = !path_function(paths, leaf)->named;
	path_id site = is_own_code(paths, leaf) && !is_nameless ? call_site_of(paths, leaf)
								: collapsed_path_call_site(paths, leaf);
	if (is_nameless && nodes[leaf].caller &&
	    (!site || site == leaf || !path_function(paths, nodes[leaf].caller)->named))
		site = nodes[leaf].caller;
	site = site ?: leaf;

	// A library's helpers are known by the function that the program called.
	bool is_helper = !(families_of_path(paths, leaf) & IN_FAMILY(C_LIBRARY)) && is_own_code(paths, site);
	while (site != leaf && nodes[leaf].caller != site && !is_own_code(paths, leaf) &&
	       (families_of_path(paths, nodes[leaf].caller) &
		(is_helper ? IN_FAMILY(SYSTEM) : IN_FAMILY(C_LIBRARY))))
		leaf = nodes[leaf].caller;

	path_id caller = is_own_code(paths, site) ? named_call_site(paths, nodes[site].caller) : 0;
	return (struct ballot){{nodes[site].function, nodes[leaf].function, nodes[caller].function}, branch};
}

static struct id_entry count_votes(const ballot_list *ballots, enum part part)
{
	AUTO(id_map) struct id_map weights = {0};
	struct id_entry winner = {0};

	vector_for_each (ballot, ballots) {
		uint64_t weight = id_map_get(&weights, ballot->parts[part]) + ballot->branch->weight;

		id_map_set(&weights, ballot->parts[part], weight);
		if (weight > winner.value)
			winner = (struct id_entry){.key = ballot->parts[part], .value = weight};
	}
	return winner;
}

// The function that has more than half of the call site's weight, unless it is the call site; or 0.
static function_id majority(const ballot_list *ballots, enum part part, struct id_entry site)
{
	struct id_entry winner = count_votes(ballots, part);

	return winner.value > site.value / 2 && winner.key != site.key ? (function_id)winner.key : 0;
}

// Where functions have no names, a command line or a thread's name may still mean something to the reader.
static char *thread_text(const struct selection *selection, const struct branch *branch)
{
	const struct profile *profile = selection->profile;
	const struct thread *thread = &profile->threads.items[branch->thread];

	if (branch->name && branch->name == thread->name && thread->command && thread->tid == thread->pid &&
	    thread->pid != profile->threads.items[0].pid) {
		AUTO_FREE char *command =
			command_text(catalog_text(profile->catalog, thread->name),
				     catalog_text(profile->catalog, thread->command), "", NAME_WIDTH);
		AUTO_FREE char *safe = text_safe(command, NULL);

		return format_string(" (%s)", safe);
	}
	if (!branch->name || branch->name == profile->threads.items[0].name)
		return copy_string("");

	const char *name = catalog_text(profile->catalog, branch->name);
	AUTO_FREE char *pattern = branch->name_lead < branch->weight ? name_pattern(name) : copy_string(name);
	AUTO_FREE char *safe = text_safe(pattern, NULL);
	return format_string(" (%s)", safe);
}

// Whether waits of one kind have both this address and another in its binary as their call sites.
static bool tells_waits_apart(const struct paths *paths, const struct profile_rows *rows, function_id address)
{
	const struct function *functions = paths->functions.items;
	bool is_here[WAIT_KIND_COUNT] = {false}, is_elsewhere[WAIT_KIND_COUNT] = {false};

	vector_for_each (row, &rows->all) {
		const struct function *site = &functions[row->call_site];

		if (!row->call_site || site->named || strcmp(site->module, functions[address].module) != 0)
			continue;
		is_here[row->wait_kind] |= row->call_site == address;
		is_elsewhere[row->wait_kind] |= row->call_site != address;
		if (is_here[row->wait_kind] && is_elsewhere[row->wait_kind])
			return true;
	}
	return false;
}

char *function_text_among(const struct paths *paths, const struct profile_rows *rows, function_id id)
{
	struct function function = paths->functions.items[id];
	bool is_address = !function.named && function.kind == FUNCTION_USER && *function.module;
	AUTO_FREE char *binary =
		rows && is_address && !tells_waits_apart(paths, rows, id) ? binary_label(&function) : NULL;

	function.plain_name = binary ?: function.plain_name;
	return function_text(&function, NAME_WIDTH);
}

struct place place_of_branches(const struct selection *selection, const struct branch *branches, size_t count,
			       bool names_leaf)
{
	return place_among(selection, NULL, branches, count, names_leaf);
}

struct place place_among(const struct selection *selection, const struct profile_rows *rows,
			 const struct branch *branches, size_t count, bool names_leaf)
{
	const struct function *functions = selection->paths->functions.items;
	AUTO(vector) ballot_list ballots = {0};
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		vector_push(&ballots, ballot_of(selection->paths, &branches[i]));

	struct id_entry site = count_votes(&ballots, PART_CALL_SITE);
	if (functions[site.key].kind == FUNCTION_LABEL)
		return (struct place){.text = copy_string("")};

	const struct branch *heaviest = NULL;
	vector_for_each (ballot, &ballots) {
		if (ballot->parts[PART_CALL_SITE] != site.key)
			continue;
		heaviest = heaviest && heaviest->weight >= ballot->branch->weight ? heaviest : ballot->branch;
		ballots.items[kept++] = *ballot;
	}
	ballots.count = kept;

	bool is_own = functions[site.key].named && !(functions[site.key].families & IN_FAMILY(SYSTEM));

	function_id chain[] = {names_leaf ? majority(&ballots, PART_LEAF, site) : 0, (function_id)site.key,
			       majority(&ballots, PART_CALLER, site)};
	static const char *const links[] = {"in", " under", ", called from"};
	// "In [app] under [app]" would say nothing.
	const struct profile_rows *site_rows =
		!chain[0] || strcmp(functions[chain[0]].module, functions[site.key].module) != 0 ? rows
												 : NULL;
	char *text = copy_string("");
	for (size_t i = 0, named = 0; i < COUNT_OF(chain); i++) {
		// Every program has a main().
		if (!chain[i] || (named == 2 && strcmp(functions[chain[i]].name, "main") == 0))
			continue;

		AUTO_FREE char *name = function_text_among(selection->paths,
							   chain[i] == site.key ? site_rows : NULL, chain[i]);
		append_format(&text, "%s %s", links[named++], name);
	}
	if (!is_own && heaviest) {
		AUTO_FREE char *threads = thread_text(selection, heaviest);

		append_format(&text, "%s", threads);
	}
	return (struct place){(function_id)site.key, site.value, text};
}
