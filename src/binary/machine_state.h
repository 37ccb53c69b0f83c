// The insides of a machine, shared by machine.c and machine_repair.c.
#pragma once

#include "binary/address_space.h"
#include "binary/binary_cache.h"
#include "binary/process_files.h"

// A thread can be sampled, and its last wait reported, shortly after the record of its exit. So a process is
// kept until this many more have exited, which outlasts that even when each CPU ends one at once.
enum { LINGERING_PROCESSES = 256 };

// Epochs count gaps. What is learned during a gap belongs to none.
#define NO_EPOCH UINT32_MAX

struct process {
	int32_t pid;
	char name[16]; // As long as the kernel's.
	struct jit_process *identity;
	mapping_list mappings;
	uint32_t epoch; // In which all its mappings were known.
	struct id_map threads;
	bool has_exited, inner_pid_is_read, identity_is_kept;
};

struct machine {
	struct binary_cache cache;
	struct roots roots;
	struct id_map processes;
	mapping_list kernel;
	struct id_map kept_identities; // By their addresses.
	int32_t lingering[LINGERING_PROCESSES];
	size_t exit_count;
	uint32_t epoch;
	bool is_in_gap;
	VECTOR(struct repair_watcher) watchers;
};

// Drops its mappings and its JIT code's identity, as an exec does.
void process_forget_program(struct process *process);

static inline struct process *find_process(const struct machine *machine, int32_t pid)
{
	return id_map_find(&machine->processes, (uint32_t)pid);
}

// The leader's entries in /proc are empty once it has exited, so any other thread does better.
static inline int32_t reachable_thread(const struct process *process)
{
	if (!id_map_get(&process->threads, (uint32_t)process->pid))
		id_map_for_each (entry, &process->threads)
			return (int32_t)entry->key;
	return process->pid;
}

// The thread to read the process's memory through, or 0.
static inline int32_t readable_thread(const struct machine *machine, const struct process *process)
{
	return machine->cache.options.live ? reachable_thread(process) : 0;
}
