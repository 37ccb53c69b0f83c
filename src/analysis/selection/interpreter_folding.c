// Folds each path once, by extending its caller's folded path.
#include "analysis/selection/interpreter_folding.h"

#include "analysis/frame_families.h"

static path_id without_own_end(const struct paths *paths, path_id path)
{
	while (is_interpreters_own(paths, path_function(paths, path)))
		path = paths->nodes.items[path].caller;
	return path;
}

static struct folded_path begin_collection(struct paths *paths, struct folded_path caller)
{
	struct function label = {LABEL_GARBAGE_COLLECTION,  .module = "", .file = "", .kind = FUNCTION_JIT,
				 .is_of_interpreter = true, .named = true};
	path_id outer = caller.is_interpreted ? without_own_end(paths, caller.without_leaf) : caller.path;
	path_id path = paths_extend(paths, outer, paths_add_function(paths, label));

	return (struct folded_path){path, path, .is_interpreted = true, .is_collecting = true};
}

static struct folded_path extend(struct paths *paths, struct folded_path caller, path_id path)
{
	const struct function *function = path_function(paths, path);
	bool is_user = function->kind == FUNCTION_USER || function->kind == FUNCTION_JIT;
	struct folded_path folded = caller;

	if (!caller.is_collecting && is_interpreters_own(paths, function) &&
	    families_of_path(paths, path) & IN_FAMILY(COLLECTOR))
		return begin_collection(paths, caller);
	folded.is_interpreted |= function->is_of_interpreter && function->kind == FUNCTION_JIT;
	if (!folded.is_interpreted)
		return (struct folded_path){.path = path, .without_leaf = path};
	bool is_own = is_interpreters_own(paths, function), is_shown = function->named && !function->inlined;
	function_id id = paths->nodes.items[path].function;

	if (is_own && function->inlined)
		return folded;
	if (is_user)
		folded.path = folded.without_leaf = without_own_end(paths, caller.without_leaf);
	if (!is_own || is_shown)
		folded.path = paths_extend(paths, folded.path, id);
	if (!is_own)
		folded.without_leaf = paths_extend(paths, folded.without_leaf, id);
	return folded;
}

static struct folded_path fold(struct paths *paths, path_id path)
{
	path_id at = path;

	if (paths->shows_native || !paths->has_interpreter)
		return (struct folded_path){.path = path, .without_leaf = path};
	if (path >= paths->folded.count)
		vector_resize(&paths->folded, paths->nodes.count);
	for (; at && !paths->folded.items[at].path; at = paths->nodes.items[at].caller)
		vector_push(&paths->pending, at);
	for (struct folded_path folded = paths->folded.items[at]; paths->pending.count;) {
		at = paths->pending.items[--paths->pending.count];
		paths->folded.items[at] = folded = extend(paths, folded, at);
	}
	return paths->folded.items[path];
}

path_id path_fold_interpreter(struct paths *paths, path_id path)
{
	return fold(paths, path).path;
}

path_id path_fold_interpreter_and_leaf(struct paths *paths, path_id path)
{
	return fold(paths, path).without_leaf;
}
