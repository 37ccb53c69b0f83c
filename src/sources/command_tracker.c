// Learns from events which processes have run, and reads them again with a growing interval.
#include "sources/command_tracker.h"

#include <xxhash.h>

#include "base/number.h"
#include "os/cgroup.h"
#include "os/command_line.h"
#include "os/procfs.h"

// A server's child sets its title within a millisecond or two of its fork.
#define FIRST_INTERVAL_NS NS_PER_MS
// A read takes about 20 us, so a thousand busy processes then cost at most 1% of a CPU.
#define LONGEST_INTERVAL_NS (2 * NS_PER_S)

enum { READS_AN_UPDATE = 64 }; // About a millisecond's work, as the caller has buffers to drain.

struct tracked_command {
	int32_t tid; // The leader, unless that had exited before the recording.
	uint64_t command_hash, cgroup_hash, container_hash; // Of what was last sent.
	uint64_t due_ns, interval_ns;
	uint64_t began_ns; // At its first event or its last exec, which its command must not precede.
	bool is_outdated;
};

void command_tracker_free(struct command_tracker *tracker)
{
	id_map_for_each (entry, &tracker->processes)
		free(entry->pointer);
	id_map_free(&tracker->processes);
	vector_free(&tracker->outdated);
	container_names_free(&tracker->containers);
}

static void mark_outdated(struct command_tracker *tracker, struct tracked_command *process, int32_t pid)
{
	if (!TAKE_AS(process->is_outdated, true))
		vector_push(&tracker->outdated, pid);
	tracker->next_read_ns = MIN(tracker->next_read_ns, process->due_ns);
}

void command_tracker_mark(struct command_tracker *tracker, int32_t pid)
{
	struct tracked_command *process = id_map_find(&tracker->processes, pid);

	if (process)
		mark_outdated(tracker, process, pid);
}

static void begin_program(struct command_tracker *tracker, struct tracked_command *process,
			  const struct event *event)
{
	if (!process)
		id_map_put(&tracker->processes, event->pid, process = NEW(struct tracked_command));
	*process = (struct tracked_command){.tid = event->tid,
					    .interval_ns = FIRST_INTERVAL_NS,
					    .began_ns = event->time_ns,
					    .is_outdated = process->is_outdated};
	mark_outdated(tracker, process, event->pid);
}

static bool take_change(uint64_t *known_hash, const char *text)
{
	uint64_t hash = XXH3_64bits(text, strlen(text));

	return TAKE_AS(*known_hash, hash) != hash;
}

// Returns whether to pass the event on.
static bool observe(struct command_tracker *tracker, const struct event *event)
{
	struct tracked_command *process = id_map_find(&tracker->processes, event->pid);

	if (event->type == EVENT_EXEC ||
	    (event->type == EVENT_THREAD && (!process || event->tid == event->pid))) {
		begin_program(tracker, process, event);
	} else if (!process) {
		return true;
	} else if (event->type == EVENT_COMMAND) {
		return take_change(&process->command_hash, event->text);
	} else if (event->type == EVENT_EXIT && event->tid == process->tid) {
		id_map_remove(&tracker->processes, event->pid);
		free(process);
	} else {
		mark_outdated(tracker, process, event->pid);
	}
	return true;
}

// Switches come by the million, and a thread that switches has samples or stacks of waits too. Totals also
// come for threads that have not run.
static void take_event(void *context, const struct event *event)
{
	struct command_tracker *tracker = context;
	bool is_idle_total = event->type == EVENT_TOTALS && event->totals.state == STATE_BLOCKED;

	if (event->type == EVENT_SWITCH || is_idle_total || observe(tracker, event))
		event_emit(tracker->sink, event);
}

struct event_sink command_tracker_sink(struct command_tracker *tracker)
{
	return (struct event_sink){take_event, tracker};
}

static void emit_text(struct command_tracker *tracker, struct event event, enum event_type type,
		      const char *text)
{
	event.type = type;
	event.text = text;
	event_emit(tracker->sink, &event);
}

static void read_process(struct command_tracker *tracker, struct tracked_command *process, int32_t pid,
			 uint64_t time_ns)
{
	AUTO_FREE char *cgroup = cgroup_of_thread(pid, process->tid);
	AUTO_FREE char *command = command_line_read(pid, process->tid);
	struct procfs_stat stat;

	// A process that has exited seems to be in the root cgroup. One that still has a command line has
	// not.
	if (cgroup && !command && !(procfs_read_stat(pid, process->tid, &stat) && stat.kernel_thread))
		free(TAKE(cgroup));

	AUTO_FREE char *container = cgroup ? container_of_cgroup(&tracker->containers, cgroup) : NULL;
	struct event event = {
		.pid = pid, .tid = process->tid, .cpu = -1, .time_ns = MAX(time_ns, process->began_ns)};

	process->is_outdated = false;
	process->due_ns = time_ns + process->interval_ns;
	process->interval_ns = MIN(2 * process->interval_ns, LONGEST_INTERVAL_NS);
	if (command && take_change(&process->command_hash, command))
		emit_text(tracker, event, EVENT_COMMAND, command);
	if (cgroup && take_change(&process->cgroup_hash, cgroup)) {
		emit_text(tracker, event, EVENT_CGROUP, cgroup);
		process->container_hash = 0;
	}
	if (container && take_change(&process->container_hash, container))
		emit_text(tracker, event, EVENT_CONTAINER, container);
}

static void read_outdated(struct command_tracker *tracker, uint64_t time_ns, uint64_t due_ns,
			  size_t reads_left)
{
	size_t kept = 0;

	tracker->next_read_ns = UINT64_MAX;
	vector_for_each (pid, &tracker->outdated) {
		struct tracked_command *process = id_map_find(&tracker->processes, *pid);

		if (!process || !process->is_outdated)
			continue;
		if (reads_left && process->due_ns <= due_ns) {
			read_process(tracker, process, *pid, time_ns);
			reads_left--;
		} else {
			tracker->outdated.items[kept++] = *pid;
			tracker->next_read_ns = MIN(tracker->next_read_ns, process->due_ns);
		}
	}
	tracker->outdated.count = kept;
}

void command_tracker_update(struct command_tracker *tracker, uint64_t time_ns)
{
	if (time_ns >= tracker->next_read_ns)
		read_outdated(tracker, time_ns, time_ns, READS_AN_UPDATE);
}

void command_tracker_flush(struct command_tracker *tracker, uint64_t time_ns)
{
	read_outdated(tracker, time_ns, UINT64_MAX, SIZE_MAX);
}
