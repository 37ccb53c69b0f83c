// Sums the work under each call, and compares the calls that hold waits.
#include "analysis/waits/thread_shape.h"

#include "base/number.h"

enum {
	// A call holds the work, and another does not, if it has this many times as much. Taking a job
	// from a queue or parsing a request costs something too.
	WORK_RATIO = 4,
	SAMPLES_MIN = 5, // Fewer may be chance.
};

struct call {
	uint64_t samples; // Of running in user mode, here and below.
	bool sends;
};

struct thread_shapes {
	const struct wait_sites *sites;
	VECTOR(struct call) calls; // By path.
	struct id_map callers;     // From a call site's function to its caller's, or to SEVERAL.
};

#define SEVERAL UINT64_MAX

static struct call *call_of(struct thread_shapes *shapes, path_id path)
{
	if (path >= shapes->calls.count)
		vector_resize(&shapes->calls, shapes->sites->paths->nodes.count);
	return &shapes->calls.items[path];
}

static void note_kernel_entry(struct thread_shapes *shapes, struct id_map *seen, stack_id stack)
{
	struct paths *paths = shapes->sites->paths;

	if (!stack || id_map_get(seen, stack))
		return;
	id_map_set(seen, stack, 1);

	path_id path = paths_of_stack(paths, stack);
	if (families_under_call_site(paths, path) & IN_FAMILY(SEND))
		call_of(shapes, call_site_of(paths, path))->sends = true;
}

static void add_work(struct thread_shapes *shapes)
{
	struct paths *paths = shapes->sites->paths;
	AUTO(id_map) struct id_map seen = {0};

	vector_for_each (interval, &shapes->sites->profile->intervals) {
		if (interval->waker_kind == WAKER_THREAD)
			note_kernel_entry(shapes, &seen, interval->waker_stack);
		if (interval->state != STATE_RUNNING || interval->counter != WALL_TIME)
			continue;

		path_id path = paths_of_stack(paths, interval->stack);
		if (paths->nodes.items[path].user_leaf == path)
			call_of(shapes, path)->samples += interval->count;
		else
			note_kernel_entry(shapes, &seen, interval->stack);
	}
	vector_resize(&shapes->calls, paths->nodes.count);
	for (size_t path = paths->nodes.count; path-- > 1;)
		shapes->calls.items[paths->nodes.items[path].caller].samples +=
			shapes->calls.items[path].samples;
}

static void find_shared_helpers(struct thread_shapes *shapes)
{
	const struct path_node *nodes = shapes->sites->paths->nodes.items;

	vector_for_each (site, &shapes->sites->all) {
		function_id function = nodes[site->call_site].function;
		uint64_t caller = nodes[nodes[site->call_site].caller].function + UINT64_C(1);
		uint64_t known = id_map_get(&shapes->callers, function);

		id_map_set(&shapes->callers, function, known && known != caller ? SEVERAL : caller);
	}
}

struct thread_shapes *thread_shapes_new(const struct wait_sites *sites)
{
	struct thread_shapes *shapes = NEW(struct thread_shapes);

	shapes->sites = sites;
	add_work(shapes);
	find_shared_helpers(shapes);
	return shapes;
}

void thread_shapes_free(struct thread_shapes *shapes)
{
	if (!shapes)
		return;
	vector_free(&shapes->calls);
	id_map_free(&shapes->callers);
	free(shapes);
}

uint32_t site_depth(const struct thread_shapes *shapes, const struct wait_site *site)
{
	const struct paths *paths = shapes->sites->paths;
	uint32_t depth = own_depth(paths, site->call_site);

	return depth - (depth > 1 && id_map_get(&shapes->callers,
						paths->nodes.items[site->call_site].function) == SEVERAL);
}

// The work in the call from `fork` that leads to the wait. What a library spends on the wait itself is none.
static uint64_t work_in_branch(const struct thread_shapes *shapes, path_id fork, const struct wait_site *site)
{
	const struct path_node *nodes = shapes->sites->paths->nodes.items;
	path_id branch = site->path, library = 0;

	for (; branch != fork && nodes[branch].caller != fork; branch = nodes[branch].caller)
		library = nodes[branch].caller == site->call_site ? branch : library;
	if (!library)
		return 0;
	return shapes->calls.items[branch].samples - shapes->calls.items[library].samples;
}

bool site_is_inside_work(const struct thread_shapes *shapes, const struct wait_site *inner,
			 const struct wait_site *outer)
{
	const struct paths *paths = shapes->sites->paths;
	path_id fork = common_caller(paths, inner->path, outer->path);
	uint64_t inner_work = work_in_branch(shapes, fork, inner),
		 outer_work = work_in_branch(shapes, fork, outer);

	if (MAX(inner_work, outer_work) >= SAMPLES_MIN &&
	    MAX(inner_work, outer_work) >= WORK_RATIO * MIN(inner_work, outer_work))
		return inner_work > outer_work;
	return fork && own_depth(paths, inner->call_site) > own_depth(paths, outer->call_site);
}

bool site_awaits_reply(const struct thread_shapes *shapes, const struct wait_site *site)
{
	const struct paths *paths = shapes->sites->paths;
	path_id root = first_own_function(paths, site->call_site);

	return root && shapes->calls.items[site->call_site].sends &&
	       shapes->calls.items[site->call_site].samples * 2 < shapes->calls.items[root].samples;
}
