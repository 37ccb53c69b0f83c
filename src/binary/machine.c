// Follows processes through fork, exec, mmap and exit.
#include "binary/machine.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/number.h"
#include "binary/library.h"
#include "binary/live.h"
#include "binary/space.h"

// A thread is still sampled, and its last wait reported, after the record of its exit.
enum { LINGERING_PROCESSES = 256 };

struct process {
	int32_t pid;
	struct jit_process *identity;
	mapping_list mappings;
	struct id_map threads;
	bool has_exited, inner_pid_is_read, identity_is_kept;
};

struct machine {
	struct library library;
	struct roots roots;
	struct id_map processes;
	mapping_list kernel;
	VECTOR(struct jit_process *) kept_identities;
	int32_t lingering[LINGERING_PROCESSES];
	size_t exit_count;
};

struct machine *machine_new(const struct machine_options *options)
{
	struct machine *machine = NEW(struct machine);

	machine->library.options = *options;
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
	vector_for_each (identity, &machine->kept_identities)
		identity_free(*identity);
	vector_free(&machine->kept_identities);
	vector_free(&machine->kernel);
	library_free(&machine->library);
	roots_free(&machine->roots);
	free(machine);
}

static struct process *find_process(const struct machine *machine, int32_t pid)
{
	return id_map_find(&machine->processes, (uint32_t)pid);
}

static struct process *replace_process(struct machine *machine, int32_t pid)
{
	struct process *process = NEW(struct process);

	process->pid = pid;
	begin_identity(process, pid, (struct binary_home){AT_FDCWD, machine->library.options.symfs});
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
	int32_t *place = &machine->lingering[machine->exit_count++ % LINGERING_PROCESSES];
	struct process *oldest = find_process(machine, *place);

	if (oldest && oldest->has_exited) {
		id_map_remove(&machine->processes, (uint32_t)*place);
		process_free(oldest);
	}
	process->has_exited = process->identity->ended = true;
	*place = pid;
}

// The leader's entries in /proc are empty once it has exited, so any other thread does better.
static int32_t reachable_thread(const struct process *process)
{
	if (!id_map_get(&process->threads, (uint32_t)process->pid))
		id_map_for_each (entry, &process->threads)
			return (int32_t)entry->key;
	return process->pid;
}

static void read_root(struct machine *machine, struct process *process)
{
	if (machine->library.options.live)
		process->identity->home.root_fd = live_root(&machine->roots, reachable_thread(process),
							    process->identity->home.root_fd);
}

static void read_inner_pid(struct machine *machine, struct process *process)
{
	if (!machine->library.options.live || process->inner_pid_is_read)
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
	child->identity->home.root_fd = parent->identity->home.root_fd;
	child->identity->executable =
		parent->identity->executable ? copy_string(parent->identity->executable) : NULL;
	if (parent->inner_pid_is_read)
		read_inner_pid(machine, child);
}

void machine_exec(struct machine *machine, int32_t pid)
{
	struct process *process = find_or_add_process(machine, pid);
	struct jit_process before = *process->identity;

	end_identity(process);
	begin_identity(process, before.own_pid, before.home);
	process->mappings.count = 0;
	id_map_free(&process->threads);
	machine_add_thread(machine, pid, pid);
}

static void sweep_binaries(struct machine *machine)
{
	id_map_for_each (entry, &machine->processes) {
		const struct process *process = entry->pointer;

		vector_for_each (mapping, &process->mappings)
			if (mapping->binary)
				library_mark(mapping->binary);
	}
	vector_for_each (mapping, &machine->kernel)
		library_mark(mapping->binary);
	library_sweep(&machine->library);
}

// A runtime maps its jitdump only so that a profiler learns the path.
static bool is_jitdump(const char *path)
{
	const char *name = path ? strrchr(path, '/') : NULL;

	return name && fnmatch("/jit-[0-9]*.dump", name, 0) == 0;
}

void machine_map(struct machine *machine, int32_t pid, const struct mapping_report *report)
{
	struct mapping mapping = {report->start, report->start + report->size, report->file_offset, NULL};

	if (mapping.end <= mapping.start)
		return;
	struct process *process = find_or_add_process(machine, pid);
	struct jit_process *identity = process->identity;

	if (!process->mappings.count)
		read_root(machine, process);
	if (is_jitdump(report->path)) {
		free(identity->dump_path);
		identity->dump_path = copy_string(report->path);
	} else {
		mapping.binary = library_find(&machine->library, reachable_thread(process),
					      identity->home.root_fd, report);
	}
	if (!mapping.binary)
		read_inner_pid(machine, process);
	else if (*report->path == '[')
		mapping.file_offset = 0; // Old kernels give the vDSO's address as its offset.
	else if (!identity->executable)
		identity->executable = copy_string(binary_path(mapping.binary));
	space_insert(&process->mappings, mapping);
	if (library_sweep_is_due(&machine->library))
		sweep_binaries(machine);
}

void machine_map_kernel(struct machine *machine, const struct mapping_report *report)
{
	// Old kernels' text is reported to run to the end of the address space, or past it.
	uint64_t end = report->start + MIN(report->size, UINT64_MAX - report->start);

	if (end > report->start)
		space_insert(&machine->kernel,
			     (struct mapping){report->start, end, report->file_offset,
					      library_add_kernel(&machine->library, report)});
}

struct address_space machine_kernel_space(const struct machine *machine)
{
	return (struct address_space){machine->kernel.items, machine->kernel.count};
}

void machine_assume_this_kernel(struct machine *machine)
{
	machine->library.this_kernel = true;
}

struct address_space machine_space(const struct machine *machine, int32_t pid)
{
	const struct process *process = find_process(machine, pid);

	return process ? (struct address_space){process->mappings.items, process->mappings.count}
		       : (struct address_space){0};
}

void machine_keep_binary(struct machine *machine, struct binary *binary)
{
	library_keep(&machine->library, binary);
}

const struct jit_process *machine_keep_jit_process(struct machine *machine, int32_t pid)
{
	struct process *process = find_process(machine, pid);

	if (!process)
		return NULL;
	read_inner_pid(machine, process);
	if (!process->identity_is_kept)
		vector_push(&machine->kept_identities, process->identity);
	process->identity_is_kept = true;
	return process->identity;
}
