// Stops a program at many points and checks dwell's walks there. Prints counts as JSON, and each wrong walk.
//
//   compare_walks libdw SEED POINTS COMMAND...    seeded stops, each followed by single steps, against libdw
//   compare_walks calls FROM POINTS COMMAND...    every instruction, against the calls seen so far
//
// FROM is "exec", or "main" to run at full speed until the program raises SIGUSR2.
// Each point is walked twice: with all registers, and with only SP and IP, as procfs gives a sleeper's.
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <signal.h>

#include "base/json.h"
#include "base/number.h"
#include "base/vector.h"
#include "binary/arch/arm64_instruction.h"
#include "model/stack_copy.h"
#include "os/procfs.h"
#include "support/tracee.h"
#include "unwind/call_site.h"

enum { RUN_US_MAX = 400, STEPS_AFTER_STOP = 12, STEP_GAP_MAX = 6, CALL_BYTES_MAX = 8, SHOWN_MAX = 12 };

struct tally {
	uint64_t frames, wrong, complete, shown;
};

struct call {
	uint64_t return_address, slot;
};

struct comparison {
	struct tracee tracee;
	struct walker *walker;
	VECTOR(uint64_t) truth; // From the leaf.
	bool truth_is_exact;
	uint64_t points;
	struct tally all_registers, sleeper;

	Dwfl *peer;
	unsigned peer_maps_version;
	VECTOR(struct call) calls;
};

static void show_address(const struct comparison *state, uint64_t address)
{
	const struct mapping *mapping =
		address_space_find(machine_space(state->tracee.machine, state->tracee.pid), address);

	if (mapping && mapping->binary)
		fprintf(stderr, " %s+%#" PRIx64, basename(binary_path(mapping->binary)),
			mapping_file_offset(mapping, address));
	else
		fprintf(stderr, " %#" PRIx64, address);
}

static void show(const struct comparison *state, struct walk walk, const char *verdict, bool is_sleeper)
{
	fprintf(stderr, "%s%s, end %d:", verdict, is_sleeper ? " sleeper" : "", walk.end);
	for (uint32_t i = 0; i < MIN(walk.count, SHOWN_MAX); i++)
		show_address(state, walk.frames[i].ip);
	fprintf(stderr, "\n  truth:");
	for (size_t i = 0; i < MIN(state->truth.count, SHOWN_MAX); i++)
		show_address(state, state->truth.items[i]);
	fputc('\n', stderr);
}

// Where a lost link register leaves a choice of calls, the leaf's caller is given by its function's start.
static bool is_at(const struct walk_frame *frame, uint64_t ip, uint32_t depth)
{
	struct site site = depth == 1 && !frame->is_caller ? site_of(frame) : (struct site){0};
	struct address_range function;

	return frame->ip == ip ||
	       (site.binary && tables_function_range(site.binary, site.address, &function) &&
		function.start == site.address && ip - frame->ip <= function.end - function.start);
}

// Without a table, libdw only guesses. It also believes a frame that a throw has overwritten.
static bool misleads_peer(const struct walk_frame *frame)
{
	return !frame->cached_rule->is_from_table || frame->cached_rule->kind == CACHED_RULE_LANDING;
}

static bool is_wrong(const struct comparison *state, struct walk walk, struct tally *tally)
{
	for (uint32_t i = 0; i < walk.count; i++, tally->frames++) {
		if (!state->truth_is_exact &&
		    (i == state->truth.count || (i && misleads_peer(&walk.frames[i - 1]))))
			return false;
		if (i == state->truth.count || !is_at(&walk.frames[i], state->truth.items[i], i))
			return true;
	}
	return false;
}

static void judge(struct comparison *state, const struct raw_stack *stack, struct tally *tally)
{
	struct walk walk =
		walker_walk(state->walker, machine_space(state->tracee.machine, state->tracee.pid), stack);
	bool wrong = is_wrong(state, walk, tally);

	tally->wrong += wrong;
	tally->complete += walk.end == WALK_ROOT;
	if (wrong ? tally->wrong <= SHOWN_MAX : walk.end != WALK_ROOT && tally->shown++ < SHOWN_MAX)
		show(state, walk, wrong ? "WRONG" : "short", tally == &state->sleeper);
}

static void judge_point(struct comparison *state)
{
	struct raw_stack stack = state->tracee.stack;

	state->points++;
	judge(state, &stack, &state->all_registers);
	stack.registers.known = 1U << REGISTER_SP | 1U << REGISTER_IP;
	judge(state, &stack, &state->sleeper);
}

static int add_peer_frame(Dwfl_Frame *frame, void *context)
{
	struct comparison *state = context;
	Dwarf_Addr ip;

	if (!dwfl_frame_pc(frame, &ip, NULL) || state->truth.count == USER_DEPTH_MAX)
		return DWARF_CB_ABORT;
	vector_push(&state->truth, ip);
	return DWARF_CB_OK;
}

// Debian 12's libdw stops at a signed return address. So on arm64 it reads the thread through these, which
// clear the bits that hold a signature.
#define SIGNATURE_BITS (UINT64_C(0x7f) << 48)

static pid_t next_thread(Dwfl *peer, void *context, void **thread_context)
{
	const struct comparison *state = context;

	(void)peer;
	if (*thread_context)
		return 0;
	*thread_context = context;
	return state->tracee.pid;
}

static bool read_unsigned_word(Dwfl *peer, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
	const struct comparison *state = context;

	(void)peer;
	if (procfs_read_memory(state->tracee.pid, address, word, sizeof(*word)) != sizeof(*word))
		return false;
	*word &= ~SIGNATURE_BITS;
	return true;
}

static bool set_unsigned_registers(Dwfl_Thread *thread, void *context)
{
	const struct registers *registers = &((const struct comparison *)context)->tracee.stack.registers;
	Dwarf_Word values[ARM64_PC];

	for (unsigned number = 0; number < ARM64_PC; number++)
		values[number] = registers->value[arm64_register(number)] & ~SIGNATURE_BITS;
	dwfl_thread_state_register_pc(thread, registers->value[REGISTER_IP]);
	return dwfl_thread_state_registers(thread, 0, ARM64_PC, values);
}

static void attach_peer(struct comparison *state)
{
	static const Dwfl_Thread_Callbacks unsigned_thread = {.next_thread = next_thread,
							      .memory_read = read_unsigned_word,
							      .set_initial_registers =
								      set_unsigned_registers};

	if (has_link_register(ARCHITECTURE_NATIVE))
		dwfl_attach_state(state->peer, NULL, state->tracee.pid, &unsigned_thread, state);
	else
		dwfl_linux_proc_attach(state->peer, state->tracee.pid, true);
}

static void ask_peer(struct comparison *state)
{
	static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
						 .find_debuginfo = dwfl_standard_find_debuginfo};

	if (state->peer_maps_version != state->tracee.maps_version) {
		state->peer_maps_version = state->tracee.maps_version;
		dwfl_end(state->peer);
		state->peer = dwfl_begin(&callbacks);
		dwfl_linux_proc_report(state->peer, state->tracee.pid);
		dwfl_report_end(state->peer, NULL, NULL);
		attach_peer(state);
	}
	state->truth.count = 0;
	dwfl_getthread_frames(state->peer, state->tracee.pid, add_peer_frame, state);
}

static bool move_to_seeded_point(struct comparison *state, unsigned *seed)
{
	if (state->points % STEPS_AFTER_STOP == 0)
		return tracee_run_for(&state->tracee, (unsigned)rand_r(seed) % RUN_US_MAX);
	for (int cached_rules = rand_r(seed) % STEP_GAP_MAX; cached_rules >= 0; cached_rules--)
		if (!tracee_step(&state->tracee))
			return false;
	return true;
}

static void compare_with_peer(struct comparison *state, unsigned seed, uint64_t points)
{
	while (state->points < points && move_to_seeded_point(state, &seed) &&
	       tracee_capture(&state->tracee)) {
		ask_peer(state);
		judge_point(state);
	}
}

static enum arm64_flow flow_at(const struct comparison *state, uint64_t address)
{
	uint32_t instruction = 0;
	uint64_t target;

	procfs_read_memory(state->tracee.pid, address, &instruction, sizeof(instruction));
	return arm64_flow_of(instruction, address, &target);
}

// A call sets the link register to the next instruction, and a return arrives at the last such address with
// the same SP. A throw arrives at the SP of a call further out. A signal's handler starts with its trampoline
// in that register.
static void follow_linked_calls(struct comparison *state, const struct registers *before, bool was_signalled)
{
	const struct registers *now = &state->tracee.stack.registers;
	uint64_t sp = now->value[REGISTER_SP], ip = now->value[REGISTER_IP], link = now->value[REGISTER_LINK];
	uint64_t old_sp = before->value[REGISTER_SP], old_ip = before->value[REGISTER_IP];

	if (ip == old_ip) // A step can stop twice after a system call.
		return;
	if (was_signalled && old_sp > sp + RED_ZONE_BYTES) {
		vector_push(&state->calls, (struct call){old_ip, old_sp});
		vector_push(&state->calls, (struct call){link, sp});
	} else if (flow_at(state, old_ip) == ARM64_CALL || flow_at(state, old_ip) == ARM64_INDIRECT_CALL) {
		vector_push(&state->calls, (struct call){link, sp});
	} else if (ip != old_ip + ARM64_INSTRUCTION_BYTES && state->calls.count) {
		const struct call *last = &state->calls.items[state->calls.count - 1];

		if (last->slot < sp || (last->slot == sp && (flow_at(state, old_ip) == ARM64_RETURN ||
							     last->return_address == ip)))
			do
				state->calls.count--;
			while (state->calls.count && state->calls.items[state->calls.count - 1].slot <= sp &&
			       last->slot < sp);
	}
}

static void follow_calls(struct comparison *state, const struct registers *before, bool was_signalled)
{
	const struct registers *now = &state->tracee.stack.registers;
	struct stack_copy copy = {.pieces = &state->tracee.piece, .piece_count = 1};
	uint64_t sp = now->value[REGISTER_SP], old_sp = before->value[REGISTER_SP],
		 old_ip = before->value[REGISTER_IP];
	uint64_t word = word_bytes(now->architecture), top = 0;

	stack_copy_read(&copy, sp, word, &top);
	while (state->calls.count && state->calls.items[state->calls.count - 1].slot < sp)
		state->calls.count--;
	if (was_signalled && old_sp > sp + RED_ZONE_BYTES) {
		vector_push(&state->calls, (struct call){old_ip, old_sp - word});
		vector_push(&state->calls, (struct call){top, sp});
	} else if (sp == old_sp - word && top - old_ip - 1 < CALL_BYTES_MAX &&
		   top != now->value[REGISTER_IP]) {
		vector_push(&state->calls, (struct call){top, sp});
	}
}

// The calls made before the stepping starts are taken from a walk: only later ones are put to the test.
static void skip_to_signal(struct comparison *state)
{
	while (state->tracee.pending_signal != SIGUSR2)
		if (!tracee_run_for(&state->tracee, RUN_US_MAX))
			return;
	state->tracee.pending_signal = 0;
	tracee_capture(&state->tracee);
	struct walk walk = walker_walk(state->walker, machine_space(state->tracee.machine, state->tracee.pid),
				       &state->tracee.stack);

	for (uint32_t i = walk.count; i-- > 1;)
		vector_push(&state->calls,
			    (struct call){walk.frames[i].ip,
					  walk.frames[i].sp - !has_link_register(ARCHITECTURE_NATIVE)});
}

static void compare_with_calls(struct comparison *state, bool from_signal, uint64_t points)
{
	if (from_signal)
		skip_to_signal(state);
	state->truth_is_exact = true;
	while (state->points < points) {
		struct registers before = state->tracee.stack.registers;
		bool is_signalled = state->tracee.pending_signal;

		if (!tracee_step(&state->tracee) || !tracee_capture(&state->tracee))
			return;
		if (has_link_register(before.architecture))
			follow_linked_calls(state, &before, is_signalled);
		else
			follow_calls(state, &before, is_signalled);
		state->truth.count = 0;
		vector_push(&state->truth, state->tracee.stack.registers.value[REGISTER_IP]);
		for (size_t i = state->calls.count; i--;)
			vector_push(&state->truth, state->calls.items[i].return_address);
		judge_point(state);
	}
}

static void print_tally(struct json *json, const char *key, const struct tally *tally)
{
	json_object(json, key);
	json_unsigned(json, "frames", tally->frames);
	json_unsigned(json, "wrong", tally->wrong);
	json_unsigned(json, "complete", tally->complete);
	json_end_object(json);
}

int main(int argc, char **argv)
{
	struct comparison state = {0};
	struct json json = {.out = stdout};

	if (argc < 5 || !tracee_start(&state.tracee, argv + 4))
		return 1;
	state.walker = walker_new(CALL_GRAPH_AUTO);
	if (strcmp(argv[1], "libdw") == 0)
		compare_with_peer(&state, (unsigned)strtoul(argv[2], NULL, 10), strtoull(argv[3], NULL, 10));
	else
		compare_with_calls(&state, strcmp(argv[2], "main") == 0, strtoull(argv[3], NULL, 10));
	json_object(&json, NULL);
	json_unsigned(&json, "points", state.points);
	print_tally(&json, "all_registers", &state.all_registers);
	print_tally(&json, "sleeper", &state.sleeper);
	json_end_object(&json);
	dwfl_end(state.peer);
	walker_free(state.walker);
	tracee_free(&state.tracee);
	vector_free(&state.truth);
	vector_free(&state.calls);
	return 0;
}
