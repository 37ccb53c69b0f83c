// The processes of one machine and their executable mappings, as of the last change that it was told of.
#pragma once

#include "binary/binary.h"

// What perf calls the kernel.
#define KERNEL_PATH "[kernel.kallsyms]"

struct mapping {
	uint64_t start, end, file_offset;
	struct binary *binary; // NULL for JIT code.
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
	bool live;         // The processes run here now: hold each binary as soon as it is mapped.
	const char *symfs; // Must outlive the machine; may be NULL.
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
// Replaces whatever it overlaps.
void machine_map(struct machine *machine, int32_t pid, const struct mapping_report *report);
// The kernel's text or a module. The binary's path is the reported one, such as "[kernel.kallsyms]_text".
void machine_map_kernel(struct machine *machine, const struct mapping_report *report);
// Says that a recording was made under the running kernel, whose vDSO then serves without a build ID.
void machine_assume_this_kernel(struct machine *machine);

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

// A binary that no process maps may be freed at any change, unless it is kept: then it lasts as the machine.
void machine_keep_binary(struct machine *machine, struct binary *binary);
// Lasts as long as the machine. A process gets a new one when it calls exec. NULL for an unknown process.
const struct jit_process *machine_keep_jit_process(struct machine *machine, int32_t pid);
