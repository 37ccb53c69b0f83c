// Sorts blocked intervals into sites.
#include "analysis/waits/wait_sites.h"

#include <ctype.h>

#include "base/number.h"

enum {
	NEIGHBOURS_MAX = 32, // These two bound the work for a thread with thousands of sites.
	NEIGHBOUR_THREADS_MAX = 64,
	// Following a site's wakers and neighbours takes 10 to 50 us, which for this many is a tenth of a
	// second. Each lighter site has under 0.05% of the waiting.
	MAJOR_SITES_MAX = 2048,
};

// A parent's wait ends this much before its child does, at most: the child still has to leave its CPU.
#define EXIT_SLACK_NS (2 * NS_PER_MS)

struct site_key {
	uint64_t place; // A user stack, or a hash that stands for one.
	uint32_t thread_name;
	uint8_t kind, role, in_background, among_namesakes;
};

struct builder {
	struct wait_sites *sites;
	struct wait_kinds *wait_kinds;
	struct intern_table index;
	struct id_map known; // For the current thread and name, from a stack, kind and role to a site.
	// From a stack, kind and role to a site, for sites that do not depend on a thread's name.
	struct id_map known_to_all;
	struct id_map syscall_families; // From a call's name to its families plus one.
	struct id_map opaque;           // From a stack to is_opaque() plus one.
	bool *is_awaited;               // By thread.
};

static uint64_t mix(uint64_t hash, uint64_t value)
{
	return (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15) + 1;
}

static uint32_t name_without_digits(const char *name)
{
	uint64_t hash = 0;

	for (; *name; name++)
		hash = isdigit((unsigned char)*name) ? hash : mix(hash, (unsigned char)*name);
	return (uint32_t)(hash >> 32);
}

// What a stack says of its place, before the thread's name is known.
struct stack_place {
	stack_id user;   // Without the kernel's part; 0 if that is all.
	uint64_t native; // A hash of the frames under the innermost JIT frame.
	uint64_t lines;  // A hash of JIT frames' lines; 0 if they have none.
	bool has_jit;
};

static struct stack_place place_of_stack(const struct catalog *catalog, stack_id stack)
{
	struct stack_place place = {0};

	for (; stack; stack = catalog->stacks.items[stack].caller) {
		const struct frame *frame = &catalog->frames.items[catalog->stacks.items[stack].frame];

		place.has_jit |= frame->key.kind == FRAME_JIT;
		if (frame->key.kind == FRAME_USER && !place.has_jit) {
			place.user = place.user ?: stack;
			place.native = mix(place.native, catalog->stacks.items[stack].frame);
		} else if (frame->key.kind == FRAME_JIT && frame->symbol_count &&
			   catalog->symbols.items[frame->first_symbol].line) {
			place.lines = mix(place.lines, catalog->symbols.items[frame->first_symbol].line);
		}
	}
	return place;
}

// Whether the stack passes through JIT code that says nothing of where in the program it is, as Java's does
// by default.
static bool is_opaque(struct builder *builder, stack_id stack)
{
	if (!id_map_get(&builder->opaque, stack)) {
		struct paths *paths = builder->sites->paths;
		struct stack_place place = place_of_stack(paths->catalog, stack);
		path_id path = paths_of_stack(paths, stack), site = call_site_of(paths, path);

		id_map_set(&builder->opaque, stack,
			   1 + (place.has_jit && !place.lines &&
				(!site || path_function(paths, site)->kind != FUNCTION_JIT)));
	}
	return id_map_get(&builder->opaque, stack) > 1;
}

// Native code is known by its addresses, which tell apart two waits in one function, even in a stripped one.
// A JIT moves its code, so there names and lines stand in. Without those, the thread's name is what is left.
static void identify_place(struct builder *builder, const struct interval *wait, struct site_key *key)
{
	const family_set telling = IN_FAMILY(RUNTIME_IDLE) | IN_FAMILY(LIBRARY_NEED) | IN_FAMILY(JOIN);
	struct paths *paths = builder->sites->paths;
	struct stack_place place = place_of_stack(paths->catalog, wait->stack);
	path_id path = paths_of_stack(paths, wait->stack);

	if (is_opaque(builder, wait->stack))
		key->place = mix(place.native, families_under_call_site(paths, path) & telling);
	else if (place.has_jit)
		key->place = mix(mix(place.native, place.lines), paths->nodes.items[path].user_leaf);
	else
		key->place = place.user ?: wait->stack;
	if (is_opaque(builder, wait->stack) || (!place.user && !place.has_jit))
		key->thread_name = name_without_digits(catalog_text(paths->catalog, wait->name));
}

// Whether a thread of the same pool ended the wait, and one was at work midway through it.
static bool waits_for_namesake(struct builder *builder, const struct interval *wait)
{
	const struct profile *profile = builder->sites->profile;
	uint32_t name = name_without_digits(catalog_text(profile->catalog, wait->name));
	uint64_t midway_ns = wait->start_ns / 2 + wait->end_ns / 2;

	for (int step = 0; step < CHAIN_MAX && wait && wait_kind_of(builder->wait_kinds, wait) == WAIT_LOCK;
	     step++) {
		if (wait->waker_kind != WAKER_THREAD ||
		    name_without_digits(catalog_text(
			    profile->catalog, profile->threads.items[wait->waker_thread].name)) != name)
			return false;
		wait = wait_at(builder->sites, wait->waker_thread, midway_ns);
	}
	return true;
}

// What is known of a wait's site before its stack is walked.
static uint64_t brief_key(const struct interval *wait, struct site_key key)
{
	return (uint64_t)wait->stack << 32 | key.in_background << 24 | key.among_namesakes << 16 |
	       key.kind << 8 | key.role;
}

static uint32_t find_site(struct builder *builder, const struct interval *wait, struct site_key key)
{
	struct wait_sites *sites = builder->sites;
	uint64_t brief = brief_key(wait, key);
	uint64_t known = id_map_get(&builder->known_to_all, brief) ?: id_map_get(&builder->known, brief);

	if (known)
		return (uint32_t)known - 1;
	identify_place(builder, wait, &key);

	uint32_t index = intern(&builder->index, &key, sizeof(key));
	path_id path = paths_of_stack(sites->paths, wait->stack);
	if (index == sites->all.count)
		vector_push(&sites->all,
			    (struct wait_site){.path = sites->paths->nodes.items[path].user_leaf ?: path,
					       .call_site = call_site_of(sites->paths, path),
					       .kind = key.kind,
					       .role = key.role,
					       .in_background = key.in_background,
					       .first_ns = UINT64_MAX});
	sites->all.items[index].families |= families_under_call_site(sites->paths, path);
	id_map_set(key.thread_name ? &builder->known : &builder->known_to_all, brief, index + 1);
	return index;
}

static family_set syscall_families(struct builder *builder, string_id syscall)
{
	if (!id_map_get(&builder->syscall_families, syscall))
		id_map_set(&builder->syscall_families, syscall,
			   families_of_syscall(catalog_text(builder->sites->profile->catalog, syscall)) + 1);
	return id_map_get(&builder->syscall_families, syscall) - 1;
}

static void add_wait(struct builder *builder, uint32_t index)
{
	struct wait_sites *sites = builder->sites;
	const struct interval *wait = &sites->profile->intervals.items[index];
	const struct thread *thread = &sites->profile->threads.items[wait->thread];
	struct site_key key = {.kind = wait_kind_of(builder->wait_kinds, wait),
			       .role = sites->profile->catalog->targets.items[wait->target].role};

	// A script's `sleep` in the foreground and one in a background loop have the same stack.
	key.in_background =
		key.kind == WAIT_SLEEP && thread->tid == thread->pid && !builder->is_awaited[wait->thread];

	// In opaque code, a pool's wait for a job and its wait for a lock have the same stack too.
	key.among_namesakes =
		key.kind == WAIT_LOCK && is_opaque(builder, wait->stack) && waits_for_namesake(builder, wait);

	sites->of_interval[index] = find_site(builder, wait, key) + 1;

	struct wait_site *site = wait_site_of(sites, wait);
	if (!site->threads.count || site->threads.items[site->threads.count - 1] != wait->thread) {
		vector_push(&site->threads, wait->thread);
		sites->first_of_thread[wait->thread + 1]++;
	}
	vector_push(&site->waits, index);
	site->families |= syscall_families(builder, wait->syscall);
	site->weight += wait->weight;
	site->count += MAX(wait->count, 1);
	site->first_ns = MIN(site->first_ns, wait->start_ns);
	site->last_ns = MAX(site->last_ns, wait->end_ns);
	if (wait->flags & INTERVAL_UNFINISHED)
		site->unfinished_weight += wait->weight;
	else
		site->weight_by_waker[wait->waker_kind] += wait->weight;
}

// Whether the first thread waits for each process to end, directly or through its other ancestors.
static bool *find_awaited(const struct wait_sites *sites)
{
	const struct profile *profile = sites->profile;
	bool *is_awaited = allocate(profile->threads.count + 1, sizeof(*is_awaited));

	for (uint32_t i = 0; i < profile->threads.count; i++) {
		const struct thread *thread = &profile->threads.items[i];

		if (thread->parent >= i) {
			is_awaited[i] = true;
			continue;
		}

		// A shell waits for the stages of a pipeline in turn, so this looks late in the child's life.
		const struct interval *wait =
			wait_at(sites, thread->parent,
				thread->end_ns - saturating_sub(thread->end_ns, thread->start_ns) / 20);
		is_awaited[i] =
			is_awaited[thread->parent] && wait && !(wait->flags & INTERVAL_UNFINISHED) &&
			(wait->waker_kind == WAKER_THREAD ? wait->waker_thread == i
							  : wait->end_ns + EXIT_SLACK_NS >= thread->end_ns);
	}
	return is_awaited;
}

static int compare_by_weight(const void *left, const void *right)
{
	const struct wait_site *a = *(struct wait_site *const *)left, *b = *(struct wait_site *const *)right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a, b);
}

static void list_sites_of_threads(struct wait_sites *sites)
{
	size_t thread_count = sites->profile->threads.count;
	AUTO(vector) site_list by_weight = {0};
	AUTO_FREE size_t *listed = allocate(thread_count + 1, sizeof(*listed));

	for (size_t thread = 0; thread < thread_count; thread++)
		sites->first_of_thread[thread + 1] += sites->first_of_thread[thread];
	vector_resize(&sites->of_threads, sites->first_of_thread[thread_count]);
	vector_for_each (site, &sites->all)
		vector_push(&by_weight, site);
	vector_sort(&by_weight, compare_by_weight);
	for (size_t i = MAJOR_SITES_MAX; i < by_weight.count; i++)
		by_weight.items[i]->is_minor = true;
	vector_for_each (site, &by_weight)
		vector_for_each (thread, &(*site)->threads)
			sites->of_threads.items[sites->first_of_thread[*thread] + listed[*thread]++] =
				(uint32_t)(*site - sites->all.items);
}

struct wait_sites *wait_sites_new(const struct profile *profile, struct paths *paths,
				  struct wait_kinds *wait_kinds)
{
	struct wait_sites *sites = NEW(struct wait_sites);

	*sites = (struct wait_sites){.profile = profile,
				     .paths = paths,
				     .interval_index = interval_index_new(profile),
				     .of_interval = allocate(profile->intervals.count, sizeof(uint32_t)),
				     .first_of_thread = allocate(profile->threads.count + 1, sizeof(size_t))};

	struct builder builder = {
		.sites = sites, .wait_kinds = wait_kinds, .is_awaited = find_awaited(sites)};
	const struct interval *previous = NULL;
	vector_for_each (wait, &profile->intervals) {
		if (wait->state != STATE_BLOCKED || wait->counter != WALL_TIME || !wait->weight)
			continue;
		if (previous && (previous->thread != wait->thread || previous->name != wait->name))
			id_map_free(&builder.known);
		add_wait(&builder, (uint32_t)(wait - profile->intervals.items));
		previous = wait;
	}
	list_sites_of_threads(sites);
	intern_table_free(&builder.index);
	id_map_free(&builder.known);
	id_map_free(&builder.known_to_all);
	id_map_free(&builder.syscall_families);
	id_map_free(&builder.opaque);
	free(builder.is_awaited);
	return sites;
}

void wait_sites_free(struct wait_sites *sites)
{
	if (!sites)
		return;
	vector_for_each (site, &sites->all) {
		vector_free(&site->waits);
		vector_free(&site->threads);
	}
	vector_free(&sites->all);
	vector_free(&sites->of_threads);
	interval_index_free(sites->interval_index);
	free(sites->of_interval);
	free(sites->first_of_thread);
	free(sites);
}

struct wait_site *wait_site_of(const struct wait_sites *sites, const struct interval *interval)
{
	uint32_t number = interval ? sites->of_interval[interval - sites->profile->intervals.items] : 0;

	return number ? &sites->all.items[number - 1] : NULL;
}

const struct interval *wait_at(const struct wait_sites *sites, uint32_t thread, uint64_t time_ns)
{
	const struct interval *wait = interval_index_exact_before(sites->interval_index, thread, time_ns + 1);

	return wait && wait->state == STATE_BLOCKED && wait->end_ns > time_ns ? wait : NULL;
}

const struct interval *wait_site_last_before(const struct wait_sites *sites, const struct wait_site *site,
					     uint32_t thread, uint64_t time_ns)
{
	const struct interval *found = NULL;

	for (size_t low = 0, high = site->waits.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		const struct interval *wait = &sites->profile->intervals.items[site->waits.items[middle]];

		if (wait->thread < thread || (wait->thread == thread && wait->start_ns < time_ns)) {
			found = wait;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return found && found->thread == thread ? found : NULL;
}

static int compare_threads(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

bool wait_site_has_thread(const struct wait_site *site, uint32_t thread)
{
	return bsearch(&thread, site->threads.items, site->threads.count, sizeof(thread), compare_threads);
}

void wait_site_moments(const struct wait_sites *sites, const struct wait_site *site,
		       struct moment moments[SITE_MOMENTS])
{
	const struct interval *intervals = sites->profile->intervals.items;
	size_t next = 0;
	uint64_t passed = 0;

	for (uint64_t i = 0; i < SITE_MOMENTS; i++) {
		// The golden ratio scatters the moments, so that they cannot fall in step with the program.
		uint64_t jitter = ((i + 1) * UINT64_C(0x9e3779b97f4a7c15)) >> 48;
		uint64_t offset = scale(site->weight, i << 16 | jitter, (uint64_t)SITE_MOMENTS << 16);

		while (next + 1 < site->waits.count &&
		       offset - passed >= intervals[site->waits.items[next]].weight)
			passed += intervals[site->waits.items[next++]].weight;

		const struct interval *wait = &intervals[site->waits.items[next]];
		moments[i] = (struct moment){wait, wait->start_ns + scale(wait->end_ns - wait->start_ns,
									  offset - passed, wait->weight)};
	}
}

// Keeps the list sorted, short and free of repeats. Returns false if the site is too light for it.
static bool add_neighbour(site_list *found, struct wait_site *site)
{
	size_t at = found->count;

	while (at && compare_by_weight(&site, &found->items[at - 1]) < 0)
		at--;
	if (at && found->items[at - 1] == site)
		return true;
	if (at == NEIGHBOURS_MAX)
		return false;
	if (found->count < NEIGHBOURS_MAX)
		vector_push(found, site);
	for (size_t i = found->count - 1; i > at; i--)
		found->items[i] = found->items[i - 1];
	found->items[at] = site;
	return true;
}

site_list wait_site_neighbours(const struct wait_sites *sites, const struct wait_site *site)
{
	site_list found = {0};
	size_t step = site->threads.count / NEIGHBOUR_THREADS_MAX + 1;

	for (size_t i = 0; !site->is_minor && i < site->threads.count; i += step) {
		const size_t *first = &sites->first_of_thread[site->threads.items[i]];

		for (size_t at = first[0]; at < MIN(first[1], first[0] + NEIGHBOURS_MAX); at++) {
			struct wait_site *other = &sites->all.items[sites->of_threads.items[at]];

			// The thread's remaining sites are lighter still.
			if (other != site && !add_neighbour(&found, other))
				break;
		}
	}
	return found;
}

uint64_t condition_identity(const struct catalog *catalog, frame_id lock)
{
	struct frame_key key = catalog->frames.items[lock].key;

	return mix(mix(mix(0, key.module), key.generation), key.address / sizeof(uint64_t));
}
