// Watches `cpu.stat` in each cgroup that has a quota above a thread, in versions 1 and 2.
#include "sources/targets/cpu_quotas.h"

#include "base/file.h"
#include "base/id_map.h"
#include "base/number.h"
#include "base/text.h"
#include "os/procfs.h"

// An idle CPU wakes sooner than this, and the kernel's quotas have no shorter period.
#define LONG_WAIT_NS NS_PER_MS
#define MEMBERSHIP_LIFETIME_NS (50 * NS_PER_MS) // Threads are moved, and quotas are set, while they run.

enum { QUOTA_LEVELS = 4, RISES_KEPT = 16, REMEMBERED_MAX = 4096, STAT_BYTES_MAX = 8192 };

struct quota {
	char *name, *stat_path;
	uint64_t throttled_ns, read_ns;
	// The latest rises of `throttled_ns`. Each CPU adds its part as the quota is renewed.
	struct {
		uint64_t seen_ns, ns;
	} rises[RISES_KEPT];
	size_t rise_count;
};

// The quotas above a process.
struct membership {
	uint64_t read_ns;
	size_t count;
	struct quota *quotas[QUOTA_LEVELS];
};

struct cpu_quotas {
	VECTOR(struct quota *) all;
	struct id_map memberships; // By PID.
};

struct cpu_quotas *cpu_quotas_new(void)
{
	return NEW(struct cpu_quotas);
}

static void forget_all(struct cpu_quotas *quotas)
{
	vector_for_each (quota, &quotas->all) {
		free((*quota)->name);
		free((*quota)->stat_path);
		free(*quota);
	}
	vector_free(&quotas->all);
	id_map_for_each (entry, &quotas->memberships)
		free(entry->pointer);
	id_map_free(&quotas->memberships);
}

void cpu_quotas_free(struct cpu_quotas *quotas)
{
	if (quotas)
		forget_all(quotas);
	free(quotas);
}

static void read_quota(struct quota *quota)
{
	uint64_t now_ns = monotonic_ns();
	AUTO_FREE char *text = file_read_path(quota->stat_path, STAT_BYTES_MAX, NULL, NULL);
	const char *line = text ? strstr(text, "\nthrottled_") : NULL;

	if (!line || !strchr(line, ' '))
		return;
	uint64_t throttled_ns = strtoull(strchr(line, ' '), NULL, 10) *
				(starts_with(line, "\nthrottled_usec") ? NS_PER_US : 1);
	if (quota->read_ns && throttled_ns > quota->throttled_ns) {
		size_t slot = quota->rise_count++ % RISES_KEPT;

		quota->rises[slot].seen_ns = now_ns;
		quota->rises[slot].ns = throttled_ns - quota->throttled_ns;
	}
	quota->throttled_ns = throttled_ns;
	quota->read_ns = now_ns;
}

static uint64_t throttled_since(const struct quota *quota, uint64_t since_ns)
{
	uint64_t sum_ns = 0;

	for (size_t i = 0; i < RISES_KEPT; i++)
		sum_ns += quota->rises[i].seen_ns > since_ns ? quota->rises[i].ns : 0;
	return sum_ns;
}

// NULL if the cgroup has none.
static struct quota *quota_of(struct cpu_quotas *quotas, bool is_v1, const char *name)
{
	const char *mount = is_v1 ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup";
	AUTO_FREE char *path = format_string("%s%s/%s", mount, name, is_v1 ? "cpu.cfs_quota_us" : "cpu.max");
	AUTO_FREE char *limit = file_read_path(path, STAT_BYTES_MAX, NULL, NULL);

	if (!limit || strtoll(limit, NULL, 10) <= 0) // -1 and "max" mean none.
		return NULL;
	vector_for_each (known, &quotas->all)
		if (!strcmp((*known)->name, *name ? name : "/"))
			return *known;
	struct quota *quota = NEW(struct quota);
	quota->name = copy_string(*name ? name : "/");
	quota->stat_path = format_string("%s%s/cpu.stat", mount, name);
	vector_push(&quotas->all, quota);
	return quota;
}

// A line is as "3:cpu,cpuacct:/path" in version 1, and "0::/path" in version 2.
static char *find_cpu_cgroup(char *text, bool *is_v1)
{
	char *unified = NULL;

	for (char *line; (line = strsep(&text, "\n"));) {
		strsep(&line, ":");
		char *controllers = strsep(&line, ":");

		if (line && !*controllers)
			unified = line;
		while (line && controllers)
			if ((*is_v1 = !strcmp(strsep(&controllers, ","), "cpu")))
				return line;
	}
	return unified;
}

// A container may see only its own cgroup, as the root. So the root is looked at too.
static void read_membership(struct cpu_quotas *quotas, const struct cpu_wait *wait,
			    struct membership *membership)
{
	char text[STAT_BYTES_MAX];
	bool is_v1 = false;
	char *name = procfs_read(wait->pid, wait->tid, "cgroup", text, sizeof(text))
			     ? find_cpu_cgroup(text, &is_v1)
			     : NULL;

	*membership = (struct membership){.read_ns = wait->until_ns};
	if (name && !strcmp(name, "/"))
		*name = '\0';
	while (name && membership->count < QUOTA_LEVELS) {
		char *last_slash = strrchr(name, '/');

		if ((membership->quotas[membership->count] = quota_of(quotas, is_v1, name)))
			membership->count++;
		if (!last_slash)
			break;
		*last_slash = '\0';
	}
}

static const struct membership *membership_of(struct cpu_quotas *quotas, const struct cpu_wait *wait)
{
	if (MAX(quotas->memberships.count, quotas->all.count) >= REMEMBERED_MAX)
		forget_all(quotas);
	struct membership *membership = id_map_find(&quotas->memberships, (uint32_t)wait->pid);
	if (!membership)
		id_map_put(&quotas->memberships, (uint32_t)wait->pid, membership = NEW(struct membership));
	if (wait->until_ns > membership->read_ns + MEMBERSHIP_LIFETIME_NS)
		read_membership(quotas, wait, membership);
	return membership;
}

struct raw_target cpu_quotas_explain(struct cpu_quotas *quotas, const struct cpu_wait *wait)
{
	if (wait->waited_ns < LONG_WAIT_NS)
		return (struct raw_target){0};
	const struct membership *membership = membership_of(quotas, wait);
	struct raw_target target = {.kind = wait->is_one_wait ? FOR_BUSY_CPU : FOR_UNKNOWN};
	uint64_t most_ns = wait->waited_ns / 2;

	for (size_t i = 0; i < membership->count; i++) {
		struct quota *quota = membership->quotas[i];

		// A first reading shows nothing either way.
		if (!quota->read_ns && target.kind == FOR_BUSY_CPU)
			target.kind = FOR_UNKNOWN;
		if (quota->read_ns < wait->until_ns)
			read_quota(quota);
		uint64_t throttled_ns = throttled_since(quota, wait->since_ns);
		if (throttled_ns > most_ns) {
			target = (struct raw_target){.kind = FOR_CPU_QUOTA, .name = quota->name};
			most_ns = throttled_ns;
		}
	}
	return target;
}
