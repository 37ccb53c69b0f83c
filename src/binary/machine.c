// Follows processes through fork, exec, mmap and exit.
#include "binary/machine.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/number.h"
#include "binary/copied_code.h"
#include "binary/machine_state.h"
#include "binary/mapped_file.h"
#include "binary/mapping_report.h"

static uint32_t epoch_of_news(const struct machine *machine)
{
	return machine->is_in_gap ? NO_EPOCH : machine->epoch;
}

struct machine *machine_new(const struct machine_options *options)
{
	struct machine *machine = NEW(struct machine);

	machine->cache.options = *options;
	return machine;
}

static void identity_free(struct jit_process *identity)
{
	free(identity->executable);
	free(identity->dump_path);
	free(identity);
}

static void end_identity(struct process *process)
{
	process->identity->ended = true;
	if (!process->identity_is_kept)
		identity_free(process->identity);
}

static void begin_identity(struct process *process, int32_t own_pid, struct binary_home home)
{
	process->identity = NEW(struct jit_process);
	*process->identity = (struct jit_process){.pid = process->pid, .own_pid = own_pid, .home = home};
	process->identity_is_kept = process->inner_pid_is_read = false;
}

static void process_free(struct process *process)
{
	if (!process)
		return;
	end_identity(process);
	vector_free(&process->mappings);
	id_map_free(&process->threads);
	free(process);
}

void machine_free(struct machine *machine)
{
	if (!machine)
		return;
	id_map_for_each (entry, &machine->processes)
		process_free(entry->pointer);
	id_map_free(&machine->processes);
	id_map_for_each (entry, &machine->kept_identities)
		identity_free(entry->pointer);
	id_map_free(&machine->kept_identities);
	vector_free(&machine->kernel);
	vector_free(&machine->watchers);
	binary_cache_free(&machine->cache);
	roots_free(&machine->roots);
	free(machine);
}

static struct process *replace_process(struct machine *machine, int32_t pid)
{
	struct process *process = NEW(struct process);

	process->pid = pid;
	begin_identity(process, pid, (struct binary_home){AT_FDCWD, machine->cache.options.symfs});
	process_free(find_process(machine, pid));
	id_map_put(&machine->processes, (uint32_t)pid, process);
	return process;
}

static struct process *find_or_add_process(struct machine *machine, int32_t pid)
{
	struct process *process = find_process(machine, pid);

	return process ? process : replace_process(machine, pid);
}

void machine_add_thread(struct machine *machine, int32_t pid, int32_t tid)
{
	struct process *process = find_or_add_process(machine, pid);

	process->has_exited = process->identity->ended = false;
	id_map_set(&process->threads, (uint32_t)tid, true);
}

void machine_exit_thread(struct machine *machine, int32_t pid, int32_t tid)
{
	struct process *process = find_process(machine, pid);

	if (!process || process->has_exited)
		return;
	id_map_remove(&process->threads, (uint32_t)tid);
	if (process->threads.count)
		return;
	int32_t *slot = &machine->lingering[machine->exit_count++ % LINGERING_PROCESSES];
	struct process *oldest = find_process(machine, *slot);

	if (oldest && oldest->has_exited) {
		id_map_remove(&machine->processes, (uint32_t)*slot);
		process_free(oldest);
	}
	process->has_exited = process->identity->ended = true;
	*slot = pid;
}

static void read_root(struct machine *machine, struct process *process)
{
	if (machine->cache.options.live)
		process->identity->home.root_fd = live_root(&machine->roots, reachable_thread(process),
							    process->identity->home.root_fd);
}

static void read_inner_pid(struct machine *machine, struct process *process)
{
	if (!machine->cache.options.live || process->inner_pid_is_read)
		return;
	process->inner_pid_is_read = true;
	process->identity->own_pid = live_inner_pid(process->pid, process->identity->own_pid);
	read_root(machine, process);
}

void machine_fork(struct machine *machine, int32_t pid, int32_t parent_pid)
{
	if (pid == parent_pid)
		return;
	struct process *child = replace_process(machine, pid);
	const struct process *parent = find_process(machine, parent_pid);

	if (!parent)
		return;
	vector_append(&child->mappings, parent->mappings.items, parent->mappings.count);
	child->epoch = parent->epoch;
	// What was confirmed for the parent says nothing of a child whose exec may be lost.
	for (size_t i = 0; machine->is_in_gap && i < child->mappings.count; i++)
		child->mappings.items[i].epoch = NO_EPOCH;
	child->identity->home.root_fd = parent->identity->home.root_fd;
	memcpy(child->name, parent->name, sizeof(child->name));
	child->identity->executable =
		parent->identity->executable ? copy_string(parent->identity->executable) : NULL;
	if (parent->inner_pid_is_read)
		read_inner_pid(machine, child);
}

void process_forget_program(struct process *process)
{
	struct jit_process before = *process->identity;

	end_identity(process);
	begin_identity(process, before.own_pid, before.home);
	process->mappings.count = 0;
}

void machine_exec(struct machine *machine, int32_t pid)
{
	struct process *process = find_or_add_process(machine, pid);

	process_forget_program(process);
	process->epoch = epoch_of_news(machine);
	id_map_free(&process->threads);
	machine_add_thread(machine, pid, pid);
}

void machine_name_process(struct machine *machine, int32_t pid, const char *name)
{
	struct process *process = find_process(machine, pid);

	if (process && name)
		snprintf(process->name, sizeof(process->name), "%s", name);
}

static struct binary *find_binary(struct machine *machine, const struct process *process,
				  const struct mapping_report *report)
{
	int root_fd = process->identity->home.root_fd;
	bool live = machine->cache.options.live;
	AUTO_FREE char *path = live ? mapped_file_path_as_run(root_fd, report, process->name) : NULL;
	struct mapping_report file = *report;

	file.path = path ?: report->path;
	// The contents that were mapped are gone. With an inode that no file has, the new ones are not taken.
	if (live && mapped_file_is_newer(root_fd, report))
		file.inode = UINT64_MAX;
	return binary_cache_find(&machine->cache, reachable_thread(process), root_fd, &file);
}

void machine_sweep_binaries(struct machine *machine)
{
	id_map_for_each (entry, &machine->processes) {
		const struct process *process = entry->pointer;

		vector_for_each (mapping, &process->mappings)
			if (mapping->binary)
				binary_cache_mark(mapping->binary);
	}
	vector_for_each (mapping, &machine->kernel)
		binary_cache_mark(mapping->binary);
	binary_cache_sweep(&machine->cache);
}

// A copy that includes the ELF header looks like a binary itself, but one without symbols.
static bool may_be_copy(const struct machine *machine, const struct mapping *mapping,
			const struct mapping *original)
{
	if (!original->binary || !mapping->binary)
		return original->binary;
	if (!machine->cache.options.live || mapping->fingerprint == original->fingerprint ||
	    mapping->binary == original->binary)
		return false;
	const struct build_id *build_id = binary_build_id(original->binary);

	return !binary_load(mapping->binary) || (build_id_equal(build_id, binary_build_id(mapping->binary)) &&
						 !binary_section(mapping->binary, ".text").bytes);
}

// Where the new mapping is a copy of the code that it replaces, that code's binary stays.
static void insert_mapping(struct machine *machine, struct process *process, struct mapping mapping)
{
	struct address_space replaced =
		space_overlapping(space_of(&process->mappings), mapping.start, mapping.end);
	AUTO(vector) mapping_list copies = {0};
	const char *executable = process->identity->executable;

	for (size_t i = 0; i < replaced.count; i++) {
		const struct mapping *original = &replaced.mappings[i];
		struct mapping copy;

		if (may_be_copy(machine, &mapping, original) &&
		    copied_code_find(original, &mapping, readable_thread(machine, process),
				     !mapping.binary && machine_trusts(machine, original) && executable &&
					     strcmp(executable, binary_path(original->binary)) == 0,
				     &copy))
			vector_push(&copies, copy);
	}
	space_insert(&process->mappings, mapping);
	vector_for_each (copy, &copies)
		space_insert(&process->mappings, *copy);
}

void machine_map(struct machine *machine, int32_t pid, const struct mapping_report *report)
{
	struct mapping mapping = {.start = report->start,
				  .end = report->start + report->size,
				  .file_offset = report->file_offset,
				  .fingerprint = report_fingerprint(report),
				  .epoch = epoch_of_news(machine)};

	if (mapping.end <= mapping.start)
		return;
	struct process *process = find_or_add_process(machine, pid);
	struct jit_process *identity = process->identity;

	if (!process->mappings.count)
		read_root(machine, process);
	if (report_is_jitdump(report)) {
		free(identity->dump_path);
		identity->dump_path = copy_string(report->path);
	} else {
		mapping.binary = find_binary(machine, process, report);
	}
	if (!mapping.binary)
		read_inner_pid(machine, process);
	else if (*report->path == '[')
		mapping.file_offset = 0; // Old kernels give the vDSO's address as its offset.
	else if (!identity->executable)
		identity->executable = copy_string(binary_path(mapping.binary));
	if (mapping.binary)
		mapping.file_offset -= binary_archive_offset(mapping.binary);
	insert_mapping(machine, process, mapping);
	if (binary_cache_sweep_is_due(&machine->cache))
		machine_sweep_binaries(machine);
}

bool machine_trusts(const struct machine *machine, const struct mapping *mapping)
{
	return mapping->epoch == machine->epoch;
}

void machine_map_kernel(struct machine *machine, const struct mapping_report *report)
{
	// Old kernels' text is reported to run to the end of the address space, or past it.
	uint64_t end = report->start + MIN(report->size, UINT64_MAX - report->start);

	if (end > report->start)
		space_insert(&machine->kernel,
			     (struct mapping){.start = report->start,
					      .end = end,
					      .file_offset = report->file_offset,
					      .binary = binary_cache_add_kernel(&machine->cache, report)});
}

struct address_space machine_kernel_space(const struct machine *machine)
{
	return (struct address_space){machine->kernel.items, machine->kernel.count};
}

void machine_assume_this_kernel(struct machine *machine)
{
	machine->cache.this_kernel = true;
}

struct address_space machine_space(const struct machine *machine, int32_t pid)
{
	const struct process *process = find_process(machine, pid);

	return process ? (struct address_space){process->mappings.items, process->mappings.count}
		       : (struct address_space){0};
}

void machine_keep_binary(struct machine *machine, struct binary *binary)
{
	binary_cache_keep(&machine->cache, binary);
}

void machine_release_binary(struct binary *binary)
{
	binary_cache_release(binary);
}

const struct jit_process *machine_keep_jit_process(struct machine *machine, int32_t pid)
{
	struct process *process = find_process(machine, pid);

	if (!process)
		return NULL;
	read_inner_pid(machine, process);
	if (!process->identity_is_kept)
		id_map_put(&machine->kept_identities, (uintptr_t)process->identity, process->identity);
	process->identity_is_kept = true;
	return process->identity;
}

void machine_release_jit_process(struct machine *machine, const struct jit_process *identity)
{
	struct process *process = find_process(machine, identity->pid);
	struct jit_process *kept = id_map_find(&machine->kept_identities, (uintptr_t)identity);

	id_map_remove(&machine->kept_identities, (uintptr_t)identity);
	if (process && process->identity == kept)
		process->identity_is_kept = false;
	else
		identity_free(kept);
}
