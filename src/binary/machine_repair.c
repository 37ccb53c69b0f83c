// Tracks which mappings a gap in the reports has put in doubt, and corrects them from snapshots.
#include "binary/copied_code.h"
#include "binary/machine_state.h"
#include "binary/mapping_report.h"
#include "binary/maps_snapshot.h"

void machine_watch_repairs(struct machine *machine, struct repair_watcher watcher)
{
	vector_push(&machine->watchers, watcher);
}

static void tell_watchers(const struct machine *machine, int32_t pid)
{
	vector_for_each (watcher, &machine->watchers)
		watcher->repaired(watcher->context, pid);
}

void machine_begin_gap(struct machine *machine)
{
	machine->epoch++;
	machine->is_in_gap = true;
}

void machine_end_gap(struct machine *machine)
{
	machine->is_in_gap = false;
}

bool machine_doubts(const struct machine *machine, int32_t pid)
{
	const struct process *process = machine->epoch ? find_process(machine, pid) : NULL;

	return process && process->epoch != machine->epoch;
}

void machine_visit_doubted(const struct machine *machine, void (*visit)(void *context, int32_t pid),
			   void *context)
{
	id_map_for_each (entry, &machine->processes) {
		const struct process *process = entry->pointer;

		if (process->epoch != machine->epoch && !process->has_exited)
			visit(context, process->pid);
	}
}

void machine_confirm(struct machine *machine, int32_t pid, struct maps_snapshot snapshot)
{
	struct process *process = find_process(machine, pid);

	if (!process)
		return;
	vector_for_each (mapping, &process->mappings)
		if (!machine_trusts(machine, mapping) && snapshot_shows(snapshot, mapping))
			mapping->epoch = machine->epoch;
}

// If code was copied before dwell saw it mapped, its binary's other segments still lie on either side.
static bool find_copy_beside(struct machine *machine, struct process *process,
			     const struct mapping_report *code, const struct mapping_report *neighbour)
{
	const struct mapping *known = address_space_find(space_of(&process->mappings), code->start);
	struct mapping original, copy;

	if (!known || known->binary || !neighbour->inode || report_is_memfd(neighbour) ||
	    report_is_jitdump(neighbour))
		return false;
	struct binary *binary = binary_cache_find(&machine->cache, reachable_thread(process),
						  process->identity->home.root_fd, neighbour);

	if (!binary || !binary_load(binary) ||
	    !copied_code_locate(binary, neighbour, code->start, &original) ||
	    !copied_code_find(&original, known, readable_thread(machine, process), true, &copy))
		return false;
	space_insert(&process->mappings, copy);
	return true;
}

bool machine_fill_in(struct machine *machine, int32_t pid, struct maps_snapshot snapshot)
{
	struct process *process = find_process(machine, pid);
	bool has_changed = false;

	for (size_t i = 0; process && i < snapshot.count; i++) {
		const struct mapping_report *report = &snapshot.reports[i];

		if (report->is_data)
			continue;
		if (!space_overlapping(space_of(&process->mappings), report->start,
				       report->start + report->size)
			     .count) {
			machine_map(machine, pid, report);
			has_changed = true;
		}
		has_changed |=
			(i && find_copy_beside(machine, process, report, report - 1)) ||
			(i + 1 < snapshot.count && find_copy_beside(machine, process, report, report + 1));
	}
	if (has_changed)
		tell_watchers(machine, pid);
	return has_changed;
}

// Drops what the snapshot does not bear out. If no binary is left, the process has called exec.
static void drop_untrusted(struct machine *machine, struct process *process)
{
	size_t count = 0;
	bool has_binary = false;

	vector_for_each (mapping, &process->mappings) {
		if (!machine_trusts(machine, mapping))
			continue;
		has_binary |= mapping->binary && *binary_path(mapping->binary) != '[';
		process->mappings.items[count++] = *mapping;
	}
	process->mappings.count = count;
	if (!has_binary)
		process_forget_program(process);
}

void machine_adopt_snapshot(struct machine *machine, int32_t pid, struct maps_snapshot snapshot)
{
	struct process *process = find_process(machine, pid);

	if (!process || !snapshot.count || machine->is_in_gap)
		return;
	if (process->epoch != machine->epoch) {
		machine_confirm(machine, pid, snapshot);
		drop_untrusted(machine, process);
	}
	for (size_t i = 0; i < snapshot.count; i++)
		if (!snapshot.reports[i].is_data &&
		    !snapshot_report_is_known(&snapshot.reports[i], space_of(&process->mappings)))
			machine_map(machine, pid, &snapshot.reports[i]);
	process->epoch = machine->epoch;
	tell_watchers(machine, pid);
}
