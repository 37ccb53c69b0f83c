// Follows processes' mappings through /proc, only as far as it takes to find an interpreter.
#include "sources/interpreter_reader.h"

#include "base/number.h"
#include "os/procfs.h"
#include "runtimes/remote_walk.h"

// A process maps its libraries just after it starts, and seldom later. So the pauses between looks double.
#define FIRST_PAUSE_NS NS_PER_MS
#define LONGEST_PAUSE_NS NS_PER_S

struct known_process {
	struct loaded_interpreter loaded;
	uint64_t code_kib; // How much code it had mapped at the last look.
	uint64_t looked_ns, pause_ns;
	struct id_map passed_states;
};

struct interpreter_reader {
	bool is_off;
	// Not the session's, which lags behind and belongs to another thread. It holds only likely files.
	struct machine *machine;
	struct remote_walker *walker; // Made when first needed.
	struct id_map processes;      // By PID.
	struct id_map threads;        // By TID.
};

struct interpreter_reader *interpreter_reader_new(const struct stack_options *options)
{
	struct interpreter_reader *reader = NEW(struct interpreter_reader);

	reader->is_off = options->no_runtimes || !options->user_depth;
	reader->machine = machine_new(&(struct machine_options){.live = true});
	return reader;
}

static void process_free(struct known_process *process)
{
	if (process)
		id_map_free(&process->passed_states);
	free(process);
}

void interpreter_reader_free(struct interpreter_reader *reader)
{
	if (!reader)
		return;
	id_map_for_each (entry, &reader->processes)
		process_free(entry->pointer);
	id_map_for_each (entry, &reader->threads)
		free(entry->pointer);
	id_map_free(&reader->processes);
	id_map_free(&reader->threads);
	remote_walker_free(reader->walker);
	machine_free(reader->machine);
	free(reader);
}

void interpreter_reader_forget(struct interpreter_reader *reader, int32_t tid)
{
	machine_exit_thread(reader->machine, tid, tid);
	process_free(id_map_find(&reader->processes, tid));
	free(id_map_find(&reader->threads, tid));
	id_map_remove(&reader->processes, tid);
	id_map_remove(&reader->threads, tid);
}

// Far cheaper than the list of mappings, and it changes when a library is loaded.
static uint64_t read_code_kib(int32_t pid, int32_t tid)
{
	char status[4096];
	const char *line =
		procfs_read(pid, tid, "status", status, sizeof(status)) ? strstr(status, "\nVmLib:") : NULL;

	return line ? 1 + strtoull(line + strlen("\nVmLib:"), NULL, 10) : 0;
}

static struct loaded_interpreter search_maps(struct interpreter_reader *reader, int32_t pid)
{
	AUTO_FREE char *text = procfs_read_maps(pid);
	struct procfs_map map;

	machine_exec(reader->machine, pid);
	for (char *rest = text; text && procfs_next_map(&rest, &map);)
		if (map.executable && interpreter_may_be_in(map.path))
			machine_map(reader->machine, pid,
				    &(struct mapping_report){.start = map.start,
							     .size = map.end - map.start,
							     .file_offset = map.file_offset,
							     .device = map.device,
							     .inode = map.inode,
							     .path = map.path});
	return interpreter_in_space(machine_space(reader->machine, pid));
}

static struct known_process *know_process(struct interpreter_reader *reader, int32_t pid, int32_t tid)
{
	struct known_process *process = id_map_find(&reader->processes, pid);
	uint64_t now_ns = monotonic_ns();

	if (!process)
		id_map_put(&reader->processes, pid, process = NEW(struct known_process));
	if (now_ns - process->looked_ns < process->pause_ns)
		return process;
	process->looked_ns = now_ns;
	process->pause_ns = MIN(MAX(2 * process->pause_ns, FIRST_PAUSE_NS), LONGEST_PAUSE_NS);

	uint64_t code_kib = read_code_kib(pid, tid);

	if (code_kib && code_kib != process->code_kib) {
		process->code_kib = code_kib;
		process->loaded = search_maps(reader, pid);
	}
	return process;
}

struct loaded_interpreter interpreter_reader_find(struct interpreter_reader *reader, int32_t pid, int32_t tid)
{
	return reader->is_off ? (struct loaded_interpreter){0} : know_process(reader, pid, tid)->loaded;
}

static struct remote_thread *know_thread(struct interpreter_reader *reader, int32_t pid, int32_t tid)
{
	struct remote_thread *thread = id_map_find(&reader->threads, tid);
	struct procfs_status status;

	if (thread || !procfs_read_status(pid, tid, &status))
		return thread;
	id_map_put(&reader->threads, tid, thread = NEW(struct remote_thread));
	*thread = (struct remote_thread){.inner_tid = status.inner_tid, .is_main = tid == pid};
	return thread;
}

static size_t read_memory(void *tid, uint64_t address, void *bytes, size_t size)
{
	return procfs_read_memory(*(int32_t *)tid, address, bytes, size);
}

struct remote_memory memory_of_thread(int32_t *tid)
{
	return (struct remote_memory){read_memory, tid};
}

const struct interpreted_stack *interpreter_reader_read(struct interpreter_reader *reader, int32_t pid,
							int32_t tid, enum thread_motion motion)
{
	struct known_process *process = reader->is_off ? NULL : know_process(reader, pid, tid);
	const struct interpreter *interpreter = process ? process->loaded.interpreter : NULL;
	struct remote_thread *thread =
		interpreter && interpreter->is_readable ? know_thread(reader, pid, tid) : NULL;

	if (!thread)
		return NULL;
	if (!reader->walker)
		reader->walker = remote_walker_new();
	return remote_walk(reader->walker,
			   &(struct remote_request){.interpreter = interpreter,
						    .bias = process->loaded.bias,
						    .memory = memory_of_thread(&tid),
						    .thread = thread,
						    .passed_states = &process->passed_states,
						    .now_ns = monotonic_ns(),
						    .is_running = motion == THREAD_IS_RUNNING});
}
