// The processes of one machine and their executable mappings, as of the last change that it was told of.
#pragma once

#include "binary/binary.h"

// What perf calls the kernel.
#define KERNEL_PATH "[kernel.kallsyms]"

struct mapping {
	uint64_t start, end, file_offset;
	struct binary *binary; // NULL for JIT code.
	uint32_t fingerprint;  // Of the report that made it: see report_fingerprint().
	uint32_t epoch;        // When it was last known to be there: see machine_trusts().
};

// Sorted, without overlaps. Valid until the machine next changes.
struct address_space {
	const struct mapping *mappings;
	size_t count;
};

struct mapping_report {
	uint64_t start, size, file_offset;
	uint64_t device, inode; // 0 where unknown.
	struct build_id build_id;
	const char *path; // As the kernel gives it; may be NULL.
	uint64_t time_ns; // By when it was mapped; 0 where unknown.
	bool is_data;     // Not executable. Only in a snapshot.
};

// All of a process's mappings at one moment, sorted by address.
struct maps_snapshot {
	const struct mapping_report *reports;
	size_t count;
};

// What it takes to find the names of a process's JIT code, even after it has exited.
struct jit_process {
	int32_t pid;
	int32_t own_pid; // In its own PID namespace, as in the name of /tmp/perf-PID.map.
	struct binary_home home;
	char *dump_path;  // The jit-PID.dump that it mapped, or NULL. May appear later.
	char *executable; // The path of its first mapping, or NULL.
	bool ended;       // It has exited or called exec.
};

struct machine_options {
	bool live;           // The processes run here now: hold each binary as soon as it is mapped.
	struct symfs *symfs; // Must outlive the machine; may be NULL.
};

struct machine *machine_new(const struct machine_options *options);
void machine_free(struct machine *machine);
DEFINE_AUTO(machine)

// Repeats are ignored. A process is forgotten some time after its last known thread exits.
void machine_add_thread(struct machine *machine, int32_t pid, int32_t tid);
void machine_exit_thread(struct machine *machine, int32_t pid, int32_t tid);
// A new process, with a copy of its parent's mappings.
void machine_fork(struct machine *machine, int32_t pid, int32_t parent_pid);
void machine_exec(struct machine *machine, int32_t pid);
// The name that it was started by, as its first thread has it. NULL changes nothing.
void machine_name_process(struct machine *machine, int32_t pid, const char *name);
// Replaces whatever it overlaps.
void machine_map(struct machine *machine, int32_t pid, const struct mapping_report *report);
// The kernel's text or a module. The binary's path is the reported one, such as "[kernel.kallsyms]_text".
void machine_map_kernel(struct machine *machine, const struct mapping_report *report);
// Says that a recording was made under the running kernel, whose vDSO then serves without a build ID.
void machine_assume_this_kernel(struct machine *machine);

// A gap is a time for which reports may be missing. It puts every process in doubt, and leaves no mapping
// trusted, not even those reported during it. A gap may begin again before it has ended.
void machine_begin_gap(struct machine *machine);
void machine_end_gap(struct machine *machine);
// Whether the process may have mappings that were not reported. An exec or machine_adopt_snapshot() ends
// that.
bool machine_doubts(const struct machine *machine, int32_t pid);
bool machine_trusts(const struct machine *machine, const struct mapping *mapping);
// `visit` may confirm mappings, but make no other change.
void machine_visit_doubted(const struct machine *machine, void (*visit)(void *context, int32_t pid),
			   void *context);
// For a snapshot from after the gap: trusts again the mappings that it shows unchanged.
void machine_confirm(struct machine *machine, int32_t pid, struct maps_snapshot snapshot);
// For a snapshot from about now: adds the code that lies where none was known, and recognises copies of a
// binary's code among the JIT code. Returns whether anything changed.
bool machine_fill_in(struct machine *machine, int32_t pid, struct maps_snapshot snapshot);
// For a snapshot from just now: makes the mappings agree with it.
void machine_adopt_snapshot(struct machine *machine, int32_t pid, struct maps_snapshot snapshot);

// For whoever acts on each reported mapping: told when a process may have gained others from a snapshot.
struct repair_watcher {
	void (*repaired)(void *context, int32_t pid);
	void *context;
};

void machine_watch_repairs(struct machine *machine, struct repair_watcher watcher);

// Empty for an unknown process. Call binary_load() before reading a mapping's binary.
struct address_space machine_space(const struct machine *machine, int32_t pid);
struct address_space machine_kernel_space(const struct machine *machine);
const struct mapping *address_space_find(struct address_space space, uint64_t runtime_address);
// The binary whose data or bss holds the address, or NULL.
struct binary *address_space_find_data(struct address_space space, uint64_t runtime_address,
				       uint64_t *elf_address);

static inline uint64_t mapping_file_offset(const struct mapping *mapping, uint64_t runtime_address)
{
	return runtime_address - mapping->start + mapping->file_offset;
}

// A binary that no process maps may be freed at any change, unless it was kept more often than released.
void machine_keep_binary(struct machine *machine, struct binary *binary);
void machine_release_binary(struct binary *binary);
// Frees such binaries now.
void machine_sweep_binaries(struct machine *machine);
// Lasts until it is released. A process gets a new one when it calls exec. NULL for an unknown process.
const struct jit_process *machine_keep_jit_process(struct machine *machine, int32_t pid);
void machine_release_jit_process(struct machine *machine, const struct jit_process *identity);
