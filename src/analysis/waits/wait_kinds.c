// Sorts waits into kinds by the names of kernel functions, system calls and library wrappers.
#include "analysis/waits/wait_kinds.h"

#include "analysis/waits/call_site.h"

// The C library makes a call through a few helpers below the function that is named for it.
enum { WRAPPER_DEPTH = 4 };

// Kinds of wait plus one, and 0 until worked out.
typedef VECTOR(uint8_t) kind_cache;

struct wait_kinds {
	struct paths *paths;
	kind_cache of_kernel_path, of_futex_path, of_call;
};

struct wait_kinds *wait_kinds_new(struct paths *paths)
{
	struct wait_kinds *kinds = NEW(struct wait_kinds);

	kinds->paths = paths;
	return kinds;
}

void wait_kinds_free(struct wait_kinds *kinds)
{
	if (!kinds)
		return;
	vector_free(&kinds->of_kernel_path);
	vector_free(&kinds->of_futex_path);
	vector_free(&kinds->of_call);
	free(kinds);
}

static uint8_t *cache_slot(kind_cache *cache, uint32_t id)
{
	if (id >= cache->count)
		vector_resize(cache, (size_t)id + 1);
	return &cache->items[id];
}

static enum wait_kind kind_of_families(family_set families)
{
	static const enum wait_kind kinds[] = {
		[FAMILY_STOPPED] = WAIT_STOPPED, [FAMILY_RECLAIM] = WAIT_RECLAIM,
		[FAMILY_SWAP] = WAIT_SWAP,       [FAMILY_PAGE_FAULT] = WAIT_PAGE_FAULT,
		[FAMILY_CHILD] = WAIT_CHILD,     [FAMILY_DISK] = WAIT_DISK,
		[FAMILY_POLL] = WAIT_POLL,       [FAMILY_PIPE_OR_SOCKET] = WAIT_PIPE_OR_SOCKET,
		[FAMILY_SLEEP] = WAIT_SLEEP,     [FAMILY_LOCK] = WAIT_LOCK};

	for (enum frame_family family = 0; family <= FAMILY_LOCK; family++)
		if (families >> family & 1)
			return kinds[family];
	return WAIT_OTHER;
}

static bool sleeps_in_signal_delivery(const struct paths *paths, path_id path)
{
	while (families_of_path(paths, path) & IN_FAMILY(SCHEDULE))
		path = paths->nodes.items[path].caller;
	return families_of_path(paths, path) & IN_FAMILY(SIGNAL_DELIVERY);
}

static enum wait_kind kind_of_kernel_side(struct wait_kinds *kinds, stack_id stack)
{
	path_id path = paths_of_stack(kinds->paths, stack);
	const struct path_node *nodes = kinds->paths->nodes.items;
	uint8_t *slot = cache_slot(&kinds->of_kernel_path, path);

	if (!*slot) {
		family_set families = sleeps_in_signal_delivery(kinds->paths, path) ? IN_FAMILY(STOPPED) : 0;

		for (path_id at = path; at != nodes[path].user_leaf; at = nodes[at].caller)
			families |= families_of_path(kinds->paths, at);
		*slot = 1 + kind_of_families(families);
	}
	return *slot - 1;
}

static enum wait_kind kind_of_user_side(struct wait_kinds *kinds, stack_id stack)
{
	path_id path = paths_of_stack(kinds->paths, stack);
	const struct path_node *nodes = kinds->paths->nodes.items;
	enum wait_kind kind = WAIT_OTHER;

	path = nodes[path].user_leaf;
	for (int i = 0; path && i < WRAPPER_DEPTH && kind == WAIT_OTHER; i++, path = nodes[path].caller)
		kind = kind_of_families(families_of_path(kinds->paths, path));
	return kind;
}

static enum wait_kind kind_by_names(struct wait_kinds *kinds, const struct interval *interval)
{
	enum wait_kind kind = kind_of_kernel_side(kinds, interval->stack);

	if (kind != WAIT_OTHER)
		return kind;

	// After a stop or a debugger, a timed wait resumes in a call that does not say what it resumes.
	const char *call = catalog_text(kinds->paths->catalog, interval->syscall);
	if (!interval->syscall || strcmp(call, "restart_syscall") == 0)
		return kind_of_user_side(kinds, interval->stack);

	uint8_t *slot = cache_slot(&kinds->of_call, interval->syscall);
	if (!*slot)
		*slot = 1 + kind_of_families(families_of_syscall(call));
	return *slot - 1;
}

// Shells wait for children in sigsuspend, and make in pselect: the signal that ends the wait tells.
static bool was_ended_by_child(struct wait_kinds *kinds, const struct interval *interval)
{
	return interval->waker_stack && kind_of_kernel_side(kinds, interval->waker_stack) == WAIT_CHILD;
}

static bool waits_for_signal(struct paths *paths, stack_id stack)
{
	path_id path = paths_of_stack(paths, stack);

	return families_of_path(paths, paths->nodes.items[path].user_leaf) & IN_FAMILY(SIGNAL_WAIT);
}

static enum wait_kind kind_in_kernel(struct wait_kinds *kinds, const struct interval *interval)
{
	static const enum wait_kind by_waker[WAKER_KIND_COUNT] = {
		[WAKER_TIMER] = WAIT_SLEEP, [WAKER_DISK] = WAIT_DISK, [WAKER_NETWORK] = WAIT_PIPE_OR_SOCKET};

	if (interval->state != STATE_BLOCKED)
		return interval->state == STATE_RUNNABLE ? WAIT_CPU_QUEUE : WAIT_OTHER;
	// The source goes by the call, which a stop or a lack of memory has interrupted.
	if (interval->wait_kind) {
		enum wait_kind seen = kind_of_kernel_side(kinds, interval->stack);

		return seen == WAIT_STOPPED || seen == WAIT_RECLAIM || seen == WAIT_SWAP
			       ? seen
			       : interval->wait_kind;
	}

	enum wait_kind kind = kind_by_names(kinds, interval);
	if ((kind == WAIT_POLL || kind == WAIT_SLEEP) && was_ended_by_child(kinds, interval))
		return WAIT_CHILD;
	// arm64 has no call for pause(), which polls no descriptors instead.
	if (kind == WAIT_POLL && waits_for_signal(kinds->paths, interval->stack))
		return WAIT_SLEEP;
	return kind != WAIT_OTHER ? kind : by_waker[interval->waker_kind];
}

// For a wait whose futex is not known, in an interpreter that has no symbols.
static bool is_called_by_gil_owner(const struct paths *paths, path_id path)
{
	path = paths->nodes.items[path].user_leaf;
	while (path && (families_of_path(paths, path) & IN_FAMILY(C_LIBRARY)))
		path = paths->nodes.items[path].caller;
	return families_of_path(paths, path) & IN_FAMILY(GIL_OWNER);
}

static enum wait_kind kind_of_futex(const struct paths *paths, path_id path)
{
	family_set families = families_under_call_site(paths, path);

	if (families & IN_FAMILY(SAFEPOINT))
		return WAIT_SAFEPOINT;
	// A runtime may sleep on a futex, so that it can be interrupted.
	if (families & IN_FAMILY(RUNTIME_SLEEP))
		return WAIT_SLEEP;
	if ((families & IN_FAMILY(GIL)) ||
	    ((families & IN_FAMILY(CONDITION)) && is_called_by_gil_owner(paths, path)))
		return WAIT_GIL;
	return WAIT_LOCK;
}

enum wait_kind wait_kind_of(struct wait_kinds *kinds, const struct interval *interval)
{
	enum wait_kind kind = kind_in_kernel(kinds, interval);

	if (kind != WAIT_LOCK)
		return kind;

	path_id path = paths_of_stack(kinds->paths, interval->stack);
	uint8_t *slot = cache_slot(&kinds->of_futex_path, path);
	if (!*slot)
		*slot = 1 + kind_of_futex(kinds->paths, path);
	return *slot - 1;
}

const char *wait_kind_name(enum wait_kind kind)
{
	static const char *const names[WAIT_KIND_COUNT] = {
		"other",     "disk",    "lock",    "sleep", "poll", "pipe or socket", "child", "page fault",
		"CPU queue", "stopped", "reclaim", "swap",  "GIL",  "GC or safepoint"};

	return names[kind];
}

const char *wait_kind_phrase(enum wait_kind kind)
{
	static const char *const phrases[WAIT_KIND_COUNT] = {
		[WAIT_OTHER] = "blocked",
		[WAIT_DISK] = "waiting for the disk",
		[WAIT_SLEEP] = "sleeping",
		[WAIT_POLL] = "waiting for events",
		[WAIT_PIPE_OR_SOCKET] = "waiting for a pipe or socket",
		[WAIT_CHILD] = "waiting for a child",
		[WAIT_PAGE_FAULT] = "waiting on page faults",
		[WAIT_CPU_QUEUE] = "waiting for a CPU",
		[WAIT_STOPPED] = "stopped by a signal, a debugger or the freezer",
		[WAIT_RECLAIM] = "waiting for memory to be reclaimed",
		[WAIT_SWAP] = "waiting for pages from swap",
		[WAIT_GIL] = "waiting for the GIL",
		[WAIT_SAFEPOINT] = "paused for garbage collection or a safepoint",
	};

	return phrases[kind];
}

const char *state_name(enum thread_state state)
{
	static const char *const names[STATE_COUNT] = {"running", "runnable", "blocked", "lost"};

	return names[state];
}

const char *waker_kind_name(enum waker_kind kind)
{
	static const char *const names[WAKER_KIND_COUNT] = {"unknown", "thread",  "outsider", "timer",
							    "disk",    "network", "interrupt"};

	return names[kind];
}
