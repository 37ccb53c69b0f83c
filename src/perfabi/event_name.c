// Reads perf's names for events, such as `page-faults`, `cycles:u` or `sched:sched_wakeup`.
#include "perfabi/event_name.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/number.h"

// Each table is indexed by the kernel's number, and gives that event's names.
typedef const char *const aliases[3];

static aliases software_events[] = {
	[PERF_COUNT_SW_CPU_CLOCK] = {"cpu-clock"},
	[PERF_COUNT_SW_TASK_CLOCK] = {"task-clock"},
	[PERF_COUNT_SW_PAGE_FAULTS] = {"page-faults", "faults"},
	[PERF_COUNT_SW_CONTEXT_SWITCHES] = {"context-switches", "cs"},
	[PERF_COUNT_SW_CPU_MIGRATIONS] = {"cpu-migrations", "migrations"},
	[PERF_COUNT_SW_PAGE_FAULTS_MIN] = {"minor-faults"},
	[PERF_COUNT_SW_PAGE_FAULTS_MAJ] = {"major-faults"},
	[PERF_COUNT_SW_ALIGNMENT_FAULTS] = {"alignment-faults"},
	[PERF_COUNT_SW_EMULATION_FAULTS] = {"emulation-faults"},
	[PERF_COUNT_SW_CGROUP_SWITCHES] = {"cgroup-switches"},
};

static aliases hardware_events[] = {
	[PERF_COUNT_HW_CPU_CYCLES] = {"cycles", "cpu-cycles"},
	[PERF_COUNT_HW_INSTRUCTIONS] = {"instructions"},
	[PERF_COUNT_HW_CACHE_REFERENCES] = {"cache-references"},
	[PERF_COUNT_HW_CACHE_MISSES] = {"cache-misses"},
	[PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = {"branches", "branch-instructions"},
	[PERF_COUNT_HW_BRANCH_MISSES] = {"branch-misses"},
	[PERF_COUNT_HW_BUS_CYCLES] = {"bus-cycles"},
	[PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = {"stalled-cycles-frontend", "idle-cycles-frontend"},
	[PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = {"stalled-cycles-backend", "idle-cycles-backend"},
	[PERF_COUNT_HW_REF_CPU_CYCLES] = {"ref-cycles"},
};

static aliases caches[] = {
	[PERF_COUNT_HW_CACHE_L1D] = {"L1-dcache", "l1d"},
	[PERF_COUNT_HW_CACHE_L1I] = {"L1-icache", "l1i"},
	[PERF_COUNT_HW_CACHE_LL] = {"LLC"},
	[PERF_COUNT_HW_CACHE_DTLB] = {"dTLB"},
	[PERF_COUNT_HW_CACHE_ITLB] = {"iTLB"},
	[PERF_COUNT_HW_CACHE_BPU] = {"branch"},
	[PERF_COUNT_HW_CACHE_NODE] = {"node"},
};

// Indexed by twice the operation, plus the result.
static aliases cache_actions[] = {
	{"loads"}, {"load-misses"}, {"stores"}, {"store-misses"}, {"prefetches"}, {"prefetch-misses"},
};

const char *event_name_of(uint32_t type, uint64_t config)
{
	if (type == PERF_TYPE_SOFTWARE && config < COUNT_OF(software_events))
		return software_events[config][0];
	return type == PERF_TYPE_HARDWARE && config < COUNT_OF(hardware_events) ? hardware_events[config][0]
										: NULL;
}

// The index of the entry that has the first `length` bytes of `text` as a name, or -1.
static int find_name(aliases *table, size_t count, const char *text, size_t length)
{
	for (size_t index = 0; index < count; index++) {
		for (size_t alias = 0; alias < COUNT_OF(table[0]) && table[index][alias]; alias++) {
			if (strlen(table[index][alias]) == length &&
			    !strncasecmp(table[index][alias], text, length))
				return (int)index;
		}
	}
	return -1;
}

static bool select_event(struct perf_event_attr *attr, uint32_t type, int config)
{
	if (config < 0)
		return false;
	attr->type = type;
	attr->config = (uint64_t)config;
	return true;
}

static int find_cache_event(const char *name)
{
	for (const char *dash = strchr(name, '-'); dash; dash = strchr(dash + 1, '-')) {
		int cache = find_name(caches, COUNT_OF(caches), name, (size_t)(dash - name));
		int action = find_name(cache_actions, COUNT_OF(cache_actions), dash + 1, strlen(dash + 1));

		if (cache >= 0 && action >= 0)
			return cache | (action / 2) << 8 | (action % 2) << 16;
	}
	return -1;
}

static bool consists_of(const char *text, const char *characters)
{
	return text[0] && !text[strspn(text, characters)];
}

static bool parse_counter(const char *name, struct perf_event_attr *attr)
{
	size_t length = strlen(name);

	if (name[0] == 'r' && length <= 17 && consists_of(name + 1, "0123456789abcdefABCDEF")) {
		attr->type = PERF_TYPE_RAW;
		attr->config = strtoull(name + 1, NULL, 16);
		return true;
	}
	return select_event(attr, PERF_TYPE_SOFTWARE,
			    find_name(software_events, COUNT_OF(software_events), name, length)) ||
	       select_event(attr, PERF_TYPE_HARDWARE,
			    find_name(hardware_events, COUNT_OF(hardware_events), name, length)) ||
	       select_event(attr, PERF_TYPE_HW_CACHE, find_cache_event(name));
}

static bool parse_modifiers(const char *name, const char *modifiers, struct perf_event_attr *attr,
			    struct error *err)
{
	if (!modifiers)
		return true;
	if (!consists_of(modifiers, "ukp"))
		return fail(err,
			    "event '%s' has an unknown modifier; use u (user), k (kernel) or p (precise)",
			    name);
	if (strpbrk(modifiers, "uk")) {
		attr->exclude_user = !strchr(modifiers, 'u');
		attr->exclude_kernel = !strchr(modifiers, 'k');
		attr->exclude_hv = true;
	}
	for (const char *at = strchr(modifiers, 'p'); at && attr->precise_ip < 3; at = strchr(at + 1, 'p'))
		attr->precise_ip++;
	return true;
}

// The word becomes part of a path in tracefs, so it may not hold slashes or dots.
static bool is_tracepoint_word(const char *word)
{
	return word && consists_of(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
}

bool event_name_parse(const char *name, struct perf_event_attr *attr, char tracepoint[EVENT_NAME_BYTES],
		      struct error *err)
{
	if (strlen(name) >= EVENT_NAME_BYTES)
		return fail(err, "event name '%.40s...' is longer than %d bytes", name, EVENT_NAME_BYTES - 1);

	char words[EVENT_NAME_BYTES], *rest = memcpy(words, name, strlen(name) + 1);
	const char *first = strsep(&rest, ":");

	tracepoint[0] = '\0';
	if (parse_counter(first, attr))
		return parse_modifiers(name, rest, attr, err);

	const char *second = strsep(&rest, ":");

	if (!is_tracepoint_word(first) || !is_tracepoint_word(second) || consists_of(second, "ukp"))
		return fail(err,
			    "unknown event '%s'; use one of perf's names, such as page-faults, cycles, "
			    "LLC-load-misses or sched:sched_wakeup",
			    name);
	attr->type = PERF_TYPE_TRACEPOINT;
	stpcpy(stpcpy(stpcpy(tracepoint, first), "/"), second);
	return parse_modifiers(name, rest, attr, err);
}
