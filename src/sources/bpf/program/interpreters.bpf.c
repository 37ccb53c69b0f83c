// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The BPF object again, with a walk of the current thread's interpreter beside each copy of its stack. Its
// programs replace the plain ones once a process runs an interpreter, so other recordings pay nothing for it.
// The two share their maps, and so this file must add no global variable.
#define WALKS_INTERPRETERS
#include "sources/bpf/program/dwell.bpf.c" // NOLINT(bugprone-suspicious-include)

#include "runtimes/interpreter_walk.h"
#include "sources/bpf/interpreter_records.h"

enum {
	SENT_CODES = 1 << 16,
	HINTS = 1 << 14,
	WORKSPACE_TRIES = 8,
	// Passing a thread takes about 0.1 us, which makes searches 1% at most.
	SEARCH_PAUSE_NS = 10000,
	// The reader knows a process's mappings after some 25 ms, so the search by samples can end well
	// after.
	LOOKS_MAX = 128,
	LOWEST_ADDRESS = 0x10000,
	// Walking this many frames takes about as long as copying STRIDE_BYTES of a native stack.
	STRIDE_FRAMES = 128,
};

struct workspace {
	uint64_t is_taken, code_generation;
	uint64_t code_bytes; // Copied in this walk.
	struct walk_scratch scratch;
	struct interpreted_record stack;
	struct code_record code;
};

struct thread_hint {
	int64_t tid;
	struct walk_hint hint;
};

#define ARRAY(name, value_type, count)                                                                       \
	struct {                                                                                             \
		__uint(type, BPF_MAP_TYPE_ARRAY);                                                            \
		__uint(max_entries, count);                                                                  \
		__type(key, uint32_t);                                                                       \
		__type(value, value_type);                                                                   \
	} name SEC(".maps")

// Preallocated, as kernels before 6.1 refuse any other kind to a program that takes samples.
#define HASH(name, key_type, value_type, count)                                                              \
	struct {                                                                                             \
		__uint(type, BPF_MAP_TYPE_HASH);                                                             \
		__uint(max_entries, count);                                                                  \
		__type(key, key_type);                                                                       \
		__type(value, value_type);                                                                   \
	} name SEC(".maps")

ARRAY(walk_controls, struct walk_controls, 1);
ARRAY(layouts, struct interpreter_layout, BPF_INTERPRETERS_MAX);
HASH(codes_by_size, uint64_t, struct interpreter_code, BPF_INTERPRETERS_MAX);
HASH(processes, int32_t, struct interpreter_process, BPF_INTERPRETER_PROCESSES_MAX);
// Not one for each CPU: a sample can interrupt another walk. The loader sets the count.
ARRAY(workspaces, struct workspace, 1);
// Two caches in which an entry simply takes the place of another, so that they need no locks.
ARRAY(sent_codes, uint64_t, SENT_CODES);
ARRAY(hints, struct thread_hint, HINTS);

WALK_INLINE bool send(void *record, uint64_t size)
{
	return !ring_is_full() && bpf_ringbuf_output(&ring, record, size, BPF_RB_NO_WAKEUP) == 0;
}

// A failed read costs a page fault, so null pointers are not tried.
WALK_INLINE bool walk_read(struct walk_context *walk, void *out, uint32_t size, uint64_t address)
{
	(void)walk;
	return address >= LOWEST_ADDRESS && bpf_probe_read_user(out, size, (void *)address) == 0;
}

WALK_INLINE bool walk_is_own_thread(struct walk_context *walk, uint64_t state, uint64_t handle)
{
	struct task_struct *task = bpf_get_current_task_btf();

	(void)walk, (void)state;
	return handle ? is_handle_of(task, handle) : task->pid == task->group_leader->pid;
}

WALK_INLINE uint64_t *sent_slot(uint64_t key)
{
	return bpf_map_lookup_elem(&sent_codes, &(uint32_t){key % SENT_CODES});
}

// Interrupts may be off, so a walk copies no more code than it may of a native stack. Until later walks have
// sent the rest, the stack counts as torn.
WALK_INLINE bool walk_knows_code(struct walk_context *walk, uint64_t key)
{
	struct workspace *workspace = walk->host;
	uint64_t *slot = sent_slot(key);

	return workspace->code_bytes >= COPY_BYTES_MAX || (slot && *slot == key + workspace->code_generation);
}

WALK_INLINE void walk_learn_code(struct walk_context *walk)
{
	struct workspace *workspace = walk->host;
	uint64_t size = walk->code->size, *slot = sent_slot(walk->code->key);

	workspace->code_bytes += size;
	WALK_PIN(size);
	if (slot && size <= WALKED_CODE_BYTES &&
	    send(&workspace->code, __builtin_offsetof(struct code_record, code.bytes) + size))
		*slot = walk->code->key + workspace->code_generation;
}

WALK_INLINE void walk_repeat(struct walk_context *walk, uint32_t limit,
			     long (*step)(uint32_t index, struct walk_context *walk))
{
	bpf_loop(limit, step, walk, 0);
}

WALK_INLINE struct workspace *take_workspace(uint32_t count)
{
	uint32_t first = 2 * bpf_get_smp_processor_id();

	for (uint32_t i = 0; i < WORKSPACE_TRIES; i++) {
		struct workspace *workspace =
			bpf_map_lookup_elem(&workspaces, &(uint32_t){(first + i) % count});

		if (workspace && __sync_val_compare_and_swap(&workspace->is_taken, 0, 1) == 0)
			return workspace;
	}
	return NULL;
}

WALK_INLINE void widen_stride(uint32_t frame_count)
{
	struct thread *thread = frame_count < STRIDE_FRAMES ? NULL : followed(bpf_get_current_task_btf());

	if (thread)
		thread->stride = MAX(thread->stride, 1 + frame_count / STRIDE_FRAMES);
}

// Returns whether the interpreter knows the thread.
__noinline int walk_thread(uint64_t now_ns, int32_t tid, uint32_t interpreter, uint64_t bias)
{
	const struct interpreter_layout *layout = bpf_map_lookup_elem(&layouts, &(uint32_t){interpreter});
	struct thread_hint *known = bpf_map_lookup_elem(&hints, &(uint32_t){(uint32_t)tid % HINTS});
	struct walk_controls *shared = bpf_map_lookup_elem(&walk_controls, &(uint32_t){0});

	if (!layout || !known || !shared)
		return false;
	struct workspace *workspace = take_workspace(shared->workspace_count);

	if (!workspace)
		return true;
	struct interpreted_record *record = &workspace->stack;
	struct walk_context walk = {layout, &workspace->scratch, &record->stack, &workspace->code.code,
				    workspace};

	workspace->code_generation = shared->code_generation;
	workspace->code_bytes = 0;
	workspace->code.type = RECORD_CODE;
	workspace->code.interpreter = interpreter;
	if (known->tid != tid)
		*known = (struct thread_hint){.tid = tid};
	if (walk_find_thread(&walk, bias, &known->hint, now_ns, SEARCH_PAUSE_NS)) {
		walk_frames(&walk);
		widen_stride(record->stack.count);
		walk_codes(&walk);
		walk_lock(&walk);
	}
	uint64_t end = record->stack.end, count = record->stack.count;

	if (end == WALKED_TORN)
		known->hint.thread_state = 0;
	record->type = RECORD_INTERPRETED;
	record->tid = tid;
	record->time_ns = now_ns;
	WALK_PIN(count);
	if (end != WALKED_NO_THREAD && count <= WALKED_FRAMES_MAX)
		send(record, __builtin_offsetof(struct interpreted_record, stack.frames) +
				     count * sizeof(struct walked_frame));
	barrier();
	workspace->is_taken = 0;
	return end != WALKED_NO_THREAD;
}

static long match_mapping(struct task_struct *task, struct vm_area_struct *mapping,
			  struct interpreter_process *process)
{
	uint64_t start = mapping->vm_start;
	struct interpreter_code *code =
		bpf_map_lookup_elem(&codes_by_size, &(uint64_t){mapping->vm_end - start});

	(void)task;
	if (code) {
		process->interpreter = code->interpreter + 1;
		process->bias = start - code->start;
	}
	return 0;
}

// What is known of the process since its last exec. A forked one starts with what is known of its parent.
WALK_INLINE struct interpreter_process find_process(struct task_struct *task, int32_t pid, int32_t parent_pid)
{
	struct interpreter_process *own = bpf_map_lookup_elem(&processes, &pid);
	struct interpreter_process *known = own ?: bpf_map_lookup_elem(&processes, &parent_pid);
	uint64_t exec_id = task->self_exec_id + 1;

	if (own && !own->exec_id)
		own->exec_id = exec_id;
	if (known && (known->exec_id == exec_id || !known->exec_id))
		return (struct interpreter_process){known->bias, exec_id, known->interpreter,
						    own ? own->looks : 0};
	return (struct interpreter_process){.exec_id = exec_id};
}

// The reader tells of each process's interpreter, but late for one that lives 30 ms. So a thread that is
// interrupted in a mapping of a known interpreter's size is taken to run that interpreter.
// Returns whether that is news.
WALK_INLINE bool look_for_interpreter(struct task_struct *task, int32_t pid,
				      struct interpreter_process *process)
{
	const struct saved_registers *saved = (void *)bpf_task_pt_regs(task);
	uint64_t bias = process->bias, interpreter = process->interpreter;

	if (process->looks++ >= LOOKS_MAX || (int32_t)kernel_word((uint64_t)&saved->syscall) >= 0)
		return false;
	bpf_find_vma(task, kernel_word((uint64_t)&saved->ip), match_mapping, process, 0);
	bpf_map_update_elem(&processes, &pid, process, BPF_ANY);
	return process->interpreter != interpreter || process->bias != bias;
}

__noinline int capture_interpreter(uint64_t now_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = followed(task);

	if (!thread)
		return 0;
	struct interpreter_process process = find_process(task, thread->pid, thread->parent_pid);

	if (process.interpreter && walk_thread(now_ns, thread->tid, process.interpreter - 1, process.bias))
		return 0;
	if (look_for_interpreter(task, thread->pid, &process))
		walk_thread(now_ns, thread->tid, process.interpreter - 1, process.bias);
	return 0;
}
