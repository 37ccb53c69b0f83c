// What the files of Ruby's folder share.
#pragma once

#include "runtimes/arch/accessors.h"

// Indexes of `interpreter.offsets`: those that differ between versions. Ruby's own names follow each.
enum ruby_offset {
	RUBY_VM_RACTORS,       // rb_vm_t.ractor.set
	RUBY_RACTOR_LINK,      // rb_ractor_t.vmlr_node
	RUBY_RACTOR_THREADS,   // rb_ractor_t.threads.set
	RUBY_RACTOR_RUNNING,   // rb_ractor_t.threads.sched.running, or in 3.1 threads.gvl.owner
	RUBY_THREAD_RACTOR,    // rb_thread_t.ractor, which `vm` follows
	RUBY_THREAD_CONTEXT,   // rb_thread_t.ec
	RUBY_THREAD_NAME,      // rb_thread_t.name
	RUBY_THREAD_UNBLOCK,   // rb_thread_t.unblock.func
	RUBY_THREAD_NATIVE,    // rb_thread_t.nt. In 3.1 there is none, and the next two are in the thread.
	RUBY_NATIVE_HANDLE,    // rb_native_thread.thread_id
	RUBY_NATIVE_CONDITION, // rb_native_thread.cond
	RUBY_FRAME_BYTES,      // The size of rb_control_frame_t
	RUBY_BODY_LABEL,       // rb_iseq_constant_body.location.label
	RUBY_BODY_LINES,       // rb_iseq_constant_body.insns_info.body
	RUBY_BODY_LINE_COUNT,  // rb_iseq_constant_body.insns_info.size
	RUBY_BODY_LINE_INDEX,  // rb_iseq_constant_body.insns_info.succ_index_table
	RUBY_OFFSET_COUNT,
};

struct ruby_version {
	// The C library's mutexes are larger on arm64, and move the members that follow them.
	enum architecture architecture;
	uint32_t number; // 304 for 3.4. It is also the layout's `dialect`.
	uint32_t offsets[RUBY_OFFSET_COUNT];
};

// What only the binary can tell, as ELF addresses.
struct ruby_build {
	uint64_t vm, symbols;      // ruby_current_vm_ptr and ruby_global_symbols.
	struct accessor during_gc; // From the VM to its flag.
};

// The parts of an instruction sequence. The entries of RUBY_PART_LINES each begin with a line, and
// RUBY_PART_LINE_INDEX says which one an instruction has.
enum { RUBY_PART_NAME, RUBY_PART_FILE, RUBY_PART_LINES, RUBY_PART_LINE_INDEX };

enum {
	RUBY_LINE_ENTRY_BYTES = 12,
	// The index has a count of 7 bits for each of the first positions, nine to a word. Blocks follow.
	RUBY_INDEX_FIRST_POSITIONS = 54,
	RUBY_INDEX_WORD_POSITIONS = 9,
	RUBY_INDEX_FIRST_BYTES = 48,
	RUBY_INDEX_BLOCK_POSITIONS = 512,
	RUBY_INDEX_BLOCK_BYTES = 80,
};

void ruby_describe(struct interpreter *interpreter, const struct ruby_version *version,
		   struct ruby_build build);

bool ruby_name_code(const struct code_parts *code, struct code_names *names);
uint32_t ruby_find_line(const struct code_parts *code, uint64_t instruction);
const char *ruby_shorten_path(const char *path, int root_fd);
bool ruby_read_thread_name(const struct interpreter *interpreter, const struct named_thread *thread,
			   char name[INTERPRETER_TEXT_BYTES]);
enum wait_kind ruby_name_wait(const struct interpreted_stack *stack, const char *syscall);
