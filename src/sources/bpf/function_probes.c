// Finds the function in binaries, and attaches the programs to its entry and its exits.
#include "sources/bpf/function_probes.h"

#include "base/id_map.h"
#include "base/number.h"
#include "os/command.h"
#include "sources/attach.h"
#include "sources/bpf/caller_probes.h"

enum {
	COPIES_MAX = 32, // Of the function in one binary, as a template's instances are.
	EXITS_MAX = 64,  // The kernel takes some tens of milliseconds to remove each probe.
};

// In the C++ ABI, every handler calls this first. If the handler is above the function, the call has ended.
#define CATCH_FUNCTION "__cxa_begin_catch"
#define NOT_FOUND_ADVICE                                                                                     \
	"name it as reports do, with its namespace or package; it needs a symbol, and must not be inlined"

struct function_probes {
	const char *name;
	struct function_programs programs;
	struct event_sink sink;
	struct id_map searched; // By probed_file_version().
	probe_list returns, others;
	struct caller_probes callers;
	uint64_t time_ns; // For notes.
	bool is_found;
	struct error failure; // The last, if `has_failed`.
	bool has_failed;
};

static bool check_exits(const struct probe_sites *sites, struct error *err)
{
	vector_for_each (site, &sites->exits)
		if (site->address == sites->entry.address)
			return fail(err, "it is too short, or only jumps to another binary's function");
	if (sites->exits.count > EXITS_MAX)
		return fail(err, "it returns in more than %d places", EXITS_MAX);
	return sites->exits.count || fail(err, "it never returns");
}

// The entry comes last, so that no call begins whose end would be missed.
static bool probe_function(struct function_probes *probes, const struct probed_file *file,
			   struct function_extent function, struct error *err)
{
	struct probe_sites sites = {0};
	bool fine = probe_sites_find(file->binary, file->functions, function, &sites, err) &&
		    check_exits(&sites, err);

	vector_for_each (site, &sites.exits)
		fine = fine && probed_file_attach(file, probes->programs.on_exit, *site, function.is_managed,
						  &probes->returns, err);
	vector_free(&sites.exits);
	if (!fine || !probed_file_attach(file, probes->programs.on_entry, sites.entry, function.is_managed,
					 &probes->others, err))
		return false;
	if (sites.leaves_unseen) {
		AUTO_FREE char *note =
			format_string("%s can end by jumping to a function that dwell cannot follow. "
				      "The time in that function is no part of its requests.",
				      probes->name);

		event_emit_note(probes->sink, probes->time_ns, note);
	}
	return true;
}

// Without this probe, calls that throw are counted as left without returning.
static void probe_handlers(struct function_probes *probes, const struct probed_file *file)
{
	AUTO(vector) function_extents found = {0};
	struct probe_site site;

	function_search_by_name(file->functions, CATCH_FUNCTION, &found);
	if (found.count && probe_site_at_entry(file->binary, found.items[0], &site))
		probed_file_attach(file, probes->programs.on_exit, site, false, &probes->others, NULL);
}

static bool probe_file(struct function_probes *probes, const struct probed_file *file, struct error *err)
{
	AUTO(vector) function_extents found = {0};

	probe_handlers(probes, file);
	function_search_by_name(file->functions, probes->name, &found);
	probes->is_found |= found.count > 0;
	if (found.count > COPIES_MAX)
		return fail(err, "%zu functions have that name; give one's symbol", found.count);
	vector_for_each (function, &found)
		if (!probe_function(probes, file, *function, err))
			return false;
	return true;
}

// `path` opens the file that `name` is to the process.
static void search_file(struct function_probes *probes, const char *path, const char *name, uint64_t time_ns)
{
	struct stat status;

	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return;

	uint64_t key = probed_file_version(&status);
	if (id_map_get(&probes->searched, key))
		return;
	id_map_set(&probes->searched, key, true);

	probes->time_ns = time_ns;

	AUTO(probed_file) struct probed_file *file = probed_file_open(path, name);
	if (!file || probe_file(probes, file, &probes->failure))
		return;
	probes->has_failed = true;
	error_prefix(&probes->failure, "--requests cannot time %s in %s", probes->name, name);
	event_emit_note(probes->sink, time_ns, probes->failure.message);
}

static void search_mapping(void *probes, const struct event *event)
{
	AUTO_FREE char *path = probed_file_path(event);

	if (path)
		search_file(probes, path, event->text, event->time_ns);
}

void function_probes_take_mapping(struct function_probes *probes, const struct event *event)
{
	size_t earlier = probes->returns.count;

	search_mapping(probes, event);
	if (probes->returns.count > earlier)
		event_emit_passing_note(
			probes->sink, event->time_ns,
			"A file with the function was loaded during the recording. Its calls in the tens of "
			"milliseconds before it had probes are not counted.");
}

void function_probes_update(struct function_probes *probes, uint64_t calls, uint64_t now_ns)
{
	bool has_changed = probes_remove_outdated(&probes->others, &probes->searched);

	has_changed |= probes_remove_outdated(&probes->returns, &probes->searched);
	caller_probes_remove_outdated(&probes->callers);
	if (has_changed)
		event_emit_passing_note(probes->sink, now_ns,
					"A probed file was opened for writing, so dwell took its probes out. "
					"Calls in it were "
					"not timed until a process loaded it again.");
	caller_probes_update(&probes->callers, &probes->returns, calls, now_ns);
}

static bool search_target(struct function_probes *probes, const struct target *target, struct error *err)
{
	AUTO(vector) pid_list pids = {0};

	if (target->kind == TARGET_COMMAND) {
		AUTO_FREE char *path = command_find_program(target->program);

		if (path)
			search_file(probes, path, path, monotonic_ns());
		return true;
	}
	if (!attach_list_processes(target, &pids, err))
		return false;
	vector_for_each (pid, &pids)
		attach_emit_maps(*pid, monotonic_ns(), (struct event_sink){search_mapping, probes});
	return probes->is_found || target->kind != TARGET_PROCESSES ||
	       fail(err, "process %d has no function %s; " NOT_FOUND_ADVICE, target->pids[0], probes->name);
}

struct function_probes *function_probes_open(const struct record_options *options,
					     struct function_programs programs, struct event_sink sink,
					     struct error *err)
{
	AUTO(function_probes) struct function_probes *probes = NEW(struct function_probes);

	*probes = (struct function_probes){
		.name = options->request_function, .programs = programs, .sink = sink};
	probes->callers = (struct caller_probes){.on_exit = programs.on_exit,
						 .callers_fd = programs.call_sites_fd,
						 .controls = programs.controls,
						 .counted_ns = monotonic_ns()};
	if (!search_target(probes, &options->target, err))
		return NULL;
	if (probes->has_failed && err)
		*err = probes->failure;
	return probes->has_failed ? NULL : TAKE(probes);
}

void function_probes_explain_absence(const struct function_probes *probes, uint64_t time_ns)
{
	AUTO_FREE char *note =
		probes->is_found
			? format_string(
				  "No call of %s was seen. If it ran, the compiler may have inlined it; "
				  "time its caller instead.",
				  probes->name)
			: format_string("No recorded program had a function %s; " NOT_FOUND_ADVICE ".",
					probes->name);

	if (!probes->has_failed)
		event_emit_note(probes->sink, time_ns, note);
}

void function_probes_free(struct function_probes *probes)
{
	if (!probes)
		return;
	probes_remove(&probes->others);
	probes_remove(&probes->returns);
	caller_probes_free(&probes->callers);
	id_map_free(&probes->searched);
	free(probes);
}
