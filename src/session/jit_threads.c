// Looks at a thread's name now and then, as its stacks pass by.
#include "session/jit_threads.h"

#include <xxhash.h>

#include "base/number.h"
#include "os/procfs.h"

// A thread is named as it starts, and seldom again. So the pauses between looks at its name double.
#define FIRST_PAUSE_NS (10 * NS_PER_MS)
#define LONGEST_PAUSE_NS (4 * NS_PER_S)

struct named_jit_thread {
	int32_t inner_tid;
	uint64_t name_hash, due_ns, pause_ns;
};

void jit_threads_free(struct jit_threads *threads)
{
	id_map_for_each (entry, &threads->by_tid)
		free(entry->pointer);
	id_map_free(&threads->by_tid);
}

static struct named_jit_thread *know_thread(struct jit_threads *threads, const struct event *event)
{
	struct named_jit_thread *thread = id_map_find(&threads->by_tid, (uint32_t)event->tid);
	struct procfs_status status;

	if (!thread) {
		id_map_put(&threads->by_tid, (uint32_t)event->tid, thread = NEW(struct named_jit_thread));
		thread->inner_tid =
			procfs_read_status(event->pid, event->tid, &status) ? status.inner_tid : 0;
	}
	return thread;
}

static void follow_name(struct named_jit_thread *thread, struct jit_reader *reader, const struct event *event,
			struct event_sink sink)
{
	if (!thread->inner_tid || event->time_ns < thread->due_ns)
		return;
	struct jit_thread found = {0};

	thread->pause_ns = MIN(MAX(2 * thread->pause_ns, FIRST_PAUSE_NS), LONGEST_PAUSE_NS);
	thread->due_ns = event->time_ns + thread->pause_ns;
	if (!reader->operations->read_thread(reader, thread->inner_tid, &found) || !*found.name)
		return;
	uint64_t hash = XXH3_64bits(found.name, strlen(found.name));

	if (TAKE_AS(thread->name_hash, hash) != hash)
		event_emit(sink, &(struct event){.type = EVENT_NAME,
						 .pid = event->pid,
						 .tid = event->tid,
						 .cpu = -1,
						 .time_ns = event->time_ns,
						 .text = found.name});
}

void jit_threads_take(struct jit_threads *threads, struct jit_reader *reader, const struct event *event,
		      struct event_sink sink)
{
	// A name that comes from the kernel has only 15 bytes, so the whole one is looked for again.
	if (event->type == EVENT_NAME || event->type == EVENT_EXIT || event->type == EVENT_EXEC) {
		free(id_map_find(&threads->by_tid, (uint32_t)event->tid));
		id_map_remove(&threads->by_tid, (uint32_t)event->tid);
	} else if (reader && reader->operations->read_thread && event->tid != event->pid) {
		follow_name(know_thread(threads, event), reader, event, sink);
	}
}
