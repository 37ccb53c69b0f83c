// Takes snapshots of /proc/PID/maps. Events arrive late, so a snapshot is from their future: until they catch
// up with it, it only confirms mappings and fills holes. Then it replaces what is known.
#include "session/maps_repair.h"

#include "base/id_map.h"
#include "base/number.h"
#include "os/procfs.h"

enum {
	// Snapshots that no stack is waiting for get one part in so many of dwell's time: the share that
	// `poll` spends on the same file.
	COST_DIVISOR = 50,
	// A whole stack through JIT code is normal, so it prompts a look this many times less often than a
	// cut one.
	WHOLE_WALK_PATIENCE = 32,
	// Past this many processes, those with nothing pending are forgotten. That only costs another
	// snapshot.
	PROCESSES_MAX = 4096,
};

// Many processes have cut stacks for other reasons, so the pause between looks doubles from the first to the
// second.
static const uint64_t PAUSE_MIN_NS = 10 * NS_PER_MS, PAUSE_MAX_NS = NS_PER_S;

struct process_snapshot {
	uint64_t taken_ns;
	char *text; // What the reports point into. NULL once adopted, or if the process could not be read.
	VECTOR(struct mapping_report) reports;
	uint64_t looked_ns, pause_ns; // The last search for unreported code, in the events' time.
};

struct pending_snapshot {
	uint64_t taken_ns;
	int32_t pid;
};

struct maps_repair {
	struct machine *machine;
	bool live;
	uint64_t gap_until_ns; // The end of the latest gap.
	bool is_in_gap;
	uint64_t paid_until_ns; // When the budget will have covered the snapshots so far.
	struct id_map by_pid;
	VECTOR(struct pending_snapshot) pending; // Oldest first, from `next_pending` on.
	size_t next_pending;
};

struct maps_repair *maps_repair_new(struct machine *machine, bool live)
{
	struct maps_repair *repair = NEW(struct maps_repair);

	*repair = (struct maps_repair){.machine = machine, .live = live};
	return repair;
}

static void drop_contents(struct process_snapshot *snapshot)
{
	free(TAKE(snapshot->text));
	vector_free(&snapshot->reports);
}

static void forget_all(struct maps_repair *repair)
{
	id_map_for_each (entry, &repair->by_pid) {
		drop_contents(entry->pointer);
		free(entry->pointer);
	}
	id_map_free(&repair->by_pid);
}

void maps_repair_free(struct maps_repair *repair)
{
	if (!repair)
		return;
	forget_all(repair);
	vector_free(&repair->pending);
	free(repair);
}

static struct process_snapshot *snapshot_of(struct maps_repair *repair, int32_t pid)
{
	struct process_snapshot *snapshot = id_map_find(&repair->by_pid, (uint32_t)pid);

	if (snapshot)
		return snapshot;
	if (repair->by_pid.count >= PROCESSES_MAX && !repair->pending.count)
		forget_all(repair);
	id_map_put(&repair->by_pid, (uint32_t)pid, snapshot = NEW(struct process_snapshot));
	return snapshot;
}

static struct maps_snapshot contents(const struct process_snapshot *snapshot)
{
	return (struct maps_snapshot){snapshot->reports.items, snapshot->reports.count};
}

static bool is_within_budget(const struct maps_repair *repair)
{
	return repair->paid_until_ns <= monotonic_ns();
}

static void take_snapshot(struct maps_repair *repair, int32_t pid, struct process_snapshot *snapshot)
{
	uint64_t began_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct procfs_map map;

	drop_contents(snapshot);
	snapshot->taken_ns = monotonic_ns();
	snapshot->text = procfs_read_maps(pid);
	for (char *rest = snapshot->text; snapshot->text && procfs_next_map(&rest, &map);)
		vector_push(&snapshot->reports, (struct mapping_report){.start = map.start,
									.size = map.end - map.start,
									.file_offset = map.file_offset,
									.device = map.device,
									.inode = map.inode,
									.path = map.path,
									.is_data = !map.executable});
	vector_push(&repair->pending, (struct pending_snapshot){snapshot->taken_ns, pid});
	// Up to a second's budget can be saved up.
	repair->paid_until_ns = MAX(repair->paid_until_ns, saturating_sub(snapshot->taken_ns, NS_PER_S)) +
				COST_DIVISOR * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_cpu_ns);
}

static void confirm(struct maps_repair *repair, int32_t pid)
{
	struct process_snapshot *snapshot = snapshot_of(repair, pid);

	if (snapshot->taken_ns < repair->gap_until_ns)
		take_snapshot(repair, pid, snapshot);
	machine_confirm(repair->machine, pid, contents(snapshot));
}

// A sleeper's stack comes as it wakes, and the process may be gone by the time that it is read.
static void confirm_in_advance(void *context, int32_t pid)
{
	if (is_within_budget(context))
		confirm(context, pid);
}

void maps_repair_advance(struct maps_repair *repair, uint64_t time_ns)
{
	if (repair->is_in_gap && time_ns >= repair->gap_until_ns) {
		repair->is_in_gap = false;
		machine_end_gap(repair->machine);
	}
	while (repair->pending.count && repair->pending.items[repair->next_pending].taken_ns <= time_ns) {
		struct pending_snapshot due = repair->pending.items[repair->next_pending++];
		struct process_snapshot *snapshot = id_map_find(&repair->by_pid, (uint32_t)due.pid);

		if (repair->next_pending == repair->pending.count)
			repair->pending.count = repair->next_pending = 0;
		if (!snapshot || snapshot->taken_ns != due.taken_ns)
			continue;
		machine_adopt_snapshot(repair->machine, due.pid, contents(snapshot));
		drop_contents(snapshot);
	}
}

void maps_repair_observe(struct maps_repair *repair, const struct event *event)
{
	if (event->type == EVENT_LOSS && event->loss.mappings_until_ns) {
		repair->gap_until_ns = MAX(repair->gap_until_ns, event->loss.mappings_until_ns);
		repair->is_in_gap = true;
		machine_begin_gap(repair->machine);
		if (repair->live)
			machine_visit_doubted(repair->machine, confirm_in_advance, repair);
	} else if (repair->live && event->type == EVENT_THREAD && event->pid == event->tid) {
		struct process_snapshot *earlier = id_map_find(&repair->by_pid, (uint32_t)event->pid);

		if (earlier && event->thread.forked) {
			drop_contents(earlier);
			*earlier = (struct process_snapshot){0};
		}
		if (machine_doubts(repair->machine, event->pid))
			confirm_in_advance(repair, event->pid);
	}
}

static bool found_no_caller(const struct walk *walk)
{
	return walk->end == WALK_NO_RULE || walk->end == WALK_NO_TABLE;
}

static bool starts_in_unknown_code(const struct walk *walk)
{
	return walk->count && !walk->frames[0].mapping;
}

// Nothing can confirm a file's mappings, and what a file loses is nearly always samples. So they stand,
// unless the stack contradicts them: not even the first caller could be found.
static bool is_contradicted(const struct walk *walk)
{
	return walk->count == 1 && found_no_caller(walk) && walk->frames[0].mapping->binary;
}

void maps_repair_cut_stale(struct maps_repair *repair, int32_t pid, struct walk *walk)
{
	if (!walk->count || !machine_doubts(repair->machine, pid))
		return;
	uint32_t trusted = 0;

	if (repair->live)
		confirm(repair, pid);
	else if (!starts_in_unknown_code(walk) && !is_contradicted(walk))
		return;
	while (trusted < walk->count && (!walk->frames[trusted].mapping ||
					 machine_trusts(repair->machine, walk->frames[trusted].mapping)))
		trusted++;
	if (trusted < walk->count || starts_in_unknown_code(walk) || (repair->live && found_no_caller(walk)))
		*walk = (struct walk){.frames = walk->frames, .count = trusted, .end = WALK_STALE_MAPPINGS};
}

bool maps_repair_find_unreported(struct maps_repair *repair, const struct event *event,
				 const struct walk *walk)
{
	bool is_cut = starts_in_unknown_code(walk) || found_no_caller(walk) || walk->end == WALK_CHAIN_ENDED;

	if (!repair->live || (!is_cut && !walk->may_have_jit) || machine_doubts(repair->machine, event->pid))
		return false;
	struct process_snapshot *snapshot = snapshot_of(repair, event->pid);

	if (event->time_ns < snapshot->looked_ns + snapshot->pause_ns * (is_cut ? 1 : WHOLE_WALK_PATIENCE) ||
	    !is_within_budget(repair))
		return false;
	// While the last one is still ahead of the events, another would only put off its adoption.
	if (!snapshot->text)
		take_snapshot(repair, event->pid, snapshot);
	snapshot->looked_ns = event->time_ns;
	snapshot->pause_ns = MIN(MAX(2 * snapshot->pause_ns, PAUSE_MIN_NS), PAUSE_MAX_NS);
	return machine_fill_in(repair->machine, event->pid, contents(snapshot));
}
