// Writes a snapshot of threads, as text or JSON.
#include "views/thread_stacks.h"

#include <inttypes.h>

#include "analysis/summary/stack_groups.h"
#include "base/text.h"
#include "views/stack_frames.h"
#include "views/target_json.h"
#include "views/task_stacks.h"

struct printer {
	FILE *out;
	struct palette colour;
	const struct snapshot *snapshot;
	struct paths *paths;
};

static const char *const ownership_names[] = {[OWNER_NONE] = "futex",
					      [OWNER_OF_MONITOR] = "monitor",
					      [OWNER_OF_MUTEX] = "mutex",
					      [OWNER_OF_WRITE_LOCK] = "rwlock",
					      [OWNER_OF_JOIN] = "join"};

static const char *state_of(const struct snapshot_thread *thread)
{
	return thread->state == 'R' ? "running" : thread->state == 'Z' ? "exited" : "blocked";
}

static const char *state_detail(const struct snapshot_thread *thread)
{
	switch (thread->state) {
	case 'D':
		return " uninterruptibly";
	case 'T':
		return " (stopped by a signal)";
	case 't':
		return " (stopped by a debugger)";
	default:
		return "";
	}
}

static const struct snapshot_thread *holder_of(const struct snapshot *snapshot,
					       const struct snapshot_thread *thread)
{
	return thread->holder == NO_THREAD ? NULL : &snapshot->threads.items[thread->holder];
}

static const char *lock_name(const struct snapshot *snapshot, const struct snapshot_thread *thread)
{
	return thread->lock ? catalog_function(snapshot->catalog, thread->lock) : "";
}

static void print_text(const struct printer *printer, string_id text)
{
	text_write_safe(printer->out, catalog_text(printer->snapshot->catalog, text), NULL);
}

static void print_thread_name(const struct printer *printer, const struct snapshot_thread *thread)
{
	fprintf(printer->out, "%d (", thread->tid);
	print_text(printer, thread->name);
	fputc(')', printer->out);
}

// As "waits for mutex queue_lock, held by thread 12 (worker)".
static void print_dependency(const struct printer *printer, const struct snapshot_thread *thread)
{
	const struct snapshot_thread *holder = holder_of(printer->snapshot, thread);
	const char *name = lock_name(printer->snapshot, thread);
	FILE *out = printer->out;

	fputs("waits for ", out);
	if (thread->owner.kind != OWNER_OF_JOIN) {
		fprintf(out, "%s ", ownership_names[thread->owner.kind]);
		text_write_safe(out, name, NULL);
		fprintf(out, *name ? " (%#" PRIx64 ")" : "%#" PRIx64, thread->cause.lock_address);
		fputs(thread->owner.kind ? ", held by " : "", out);
	}
	if (holder) {
		fputs("thread ", out);
		print_thread_name(printer, holder);
	} else if (thread->owner.kind) {
		fprintf(out, "thread %d, which has exited or is in another process", thread->owner.inner_tid);
	}
	fputs(thread->owner.kind == OWNER_OF_JOIN ? " to exit\n" : "\n", out);
}

static void print_target(const struct printer *printer, target_id target)
{
	const struct catalog *catalog = printer->snapshot->catalog;
	AUTO_FREE char *phrase = target_phrase(catalog, &catalog->targets.items[target]);

	fputs("    waits for ", printer->out);
	text_write_safe(printer->out, phrase, NULL);
	fputc('\n', printer->out);
}

static bool follows(const struct snapshot_thread *before, const struct snapshot_thread *after)
{
	return before->name == after->name && before->tid + 1 == after->tid;
}

// As "12-15, 17 (worker), 18 (timer)".
static void print_members(const struct printer *printer, const struct snapshot_thread *const *threads,
			  size_t count)
{
	for (size_t first = 0, last = 0; first < count; first = ++last) {
		while (last + 1 < count && follows(threads[last], threads[last + 1]))
			last++;
		fputs(first ? ", " : "", printer->out);
		if (last > first)
			fprintf(printer->out, "%d-", threads[first]->tid);
		if (last + 1 < count && threads[last + 1]->name == threads[last]->name)
			fprintf(printer->out, "%d", threads[last]->tid);
		else
			print_thread_name(printer, threads[last]);
	}
}

static void print_group(const struct printer *printer, const struct snapshot_thread *const *threads,
			size_t count)
{
	const struct snapshot_thread *first = threads[0];
	FILE *out = printer->out;
	bool same_arguments = true;

	fprintf(out, "\n  %s", printer->colour.bold);
	if (count > 1)
		fprintf(out, "%zu threads: ", count);
	else
		fputs("Thread ", out);
	print_members(printer, threads, count);
	for (size_t i = 0; i < count; i++)
		same_arguments &= threads[i]->arguments == first->arguments;
	fprintf(out, "%s\n    %s%s", printer->colour.reset, state_of(first), state_detail(first));
	if (first->cause.syscall) {
		fprintf(out, " in %s(", first->cause.syscall);
		if (same_arguments)
			print_text(printer, first->arguments);
		fputs(same_arguments ? ")" : "...)", out);
	}
	fputc('\n', out);
	if (first->owner.kind || *lock_name(printer->snapshot, first)) {
		fputs("    ", out);
		print_dependency(printer, first);
	}
	if (first->target)
		print_target(printer, first->target);
	frames_print(out, &printer->colour, printer->paths, first->stack);
}

static void print_deadlock(const struct printer *printer, const struct snapshot_thread *first)
{
	const struct snapshot_thread *thread = first;

	fprintf(printer->out, "%s%sDeadlock:%s\n", printer->colour.bold, printer->colour.red,
		printer->colour.reset);
	do {
		fputs("  thread ", printer->out);
		print_thread_name(printer, thread);
		fputc(' ', printer->out);
		print_dependency(printer, thread);
		thread = holder_of(printer->snapshot, thread);
	} while (thread != first);
	fputc('\n', printer->out);
}

static struct stack_group_key group_key_of(const struct snapshot *snapshot,
					   const struct snapshot_thread *thread)
{
	bool shows_lock = thread->owner.kind || *lock_name(snapshot, thread);

	return (struct stack_group_key){.stack = thread->stack,
					.state = thread->state,
					.lock_address = shows_lock ? thread->cause.lock_address : 0,
					.syscall = thread->cause.syscall,
					.target = thread->target,
					.stands_alone = thread->deadlock != 0};
}

static void print_process(const struct printer *printer, const struct snapshot_thread *threads, size_t count)
{
	AUTO_FREE struct stack_group_key *keys = allocate(count, sizeof(*keys));
	AUTO(vector) VECTOR(const struct snapshot_thread *) group = {0};

	fprintf(printer->out, "%sProcess ", printer->colour.bold);
	print_thread_name(printer, threads);
	fprintf(printer->out, "%s, %zu thread%s\n", printer->colour.reset, count, count == 1 ? "" : "s");
	if (threads->command) {
		fputs("  ", printer->out);
		print_text(printer, threads->command);
		fputc('\n', printer->out);
	}
	for (size_t i = 0; i < count; i++)
		keys[i] = group_key_of(printer->snapshot, &threads[i]);

	AUTO_FREE struct stack_group_member *members = group_by_stack(keys, count);
	for (size_t i = 0; i < count; i++) {
		vector_push(&group, &threads[members[i].index]);
		if (i + 1 < count && members[i + 1].group == members[i].group)
			continue;
		print_group(printer, group.items, group.count);
		group.count = 0;
	}
}

static const struct snapshot_thread *first_in_deadlock(const struct snapshot *snapshot, uint32_t deadlock)
{
	const struct snapshot_thread *thread = snapshot->threads.items;

	while (thread->deadlock != deadlock)
		thread++;
	return thread;
}

void stacks_print(FILE *out, const struct snapshot *snapshot, bool shows_native)
{
	AUTO(paths) struct paths *paths = paths_new(snapshot->catalog, false);
	struct printer printer = {out, terminal_palette(out), snapshot, paths};
	const struct snapshot_thread *threads = snapshot->threads.items;

	paths->shows_native = shows_native;
	for (uint32_t deadlock = 1; deadlock <= snapshot->deadlock_count; deadlock++)
		print_deadlock(&printer, first_in_deadlock(snapshot, deadlock));
	for (size_t start = 0, end = 0; start < snapshot->threads.count; start = end) {
		while (end < snapshot->threads.count && threads[end].pid == threads[start].pid)
			end++;
		fputs(start ? "\n" : "", out);
		print_process(&printer, threads + start, end - start);
		tasks_print(out, &printer.colour, paths, snapshot, threads[start].pid);
	}
}

static void write_lock(struct json *json, const struct snapshot *snapshot,
		       const struct snapshot_thread *thread)
{
	const struct snapshot_thread *holder = holder_of(snapshot, thread);
	const char *name = lock_name(snapshot, thread);
	char address[24];

	snprintf(address, sizeof(address), "%#" PRIx64, thread->cause.lock_address);
	json_object(json, "lock");
	json_string(json, "kind", ownership_names[thread->owner.kind]);
	json_string(json, "address", address);
	json_string(json, "name", *name ? name : NULL);
	if (thread->owner.kind)
		json_signed(json, "owner", holder ? holder->tid : thread->owner.inner_tid);
	json_end_object(json);
}

static void write_thread(struct json *json, const struct snapshot *snapshot, struct paths *paths,
			 const struct snapshot_thread *thread)
{
	json_object(json, NULL);
	json_signed(json, "pid", thread->pid);
	json_signed(json, "tid", thread->tid);
	json_string(json, "name", catalog_text(snapshot->catalog, thread->name));
	json_string(json, "command", catalog_text(snapshot->catalog, thread->command));
	json_string(json, "state", state_of(thread));
	json_string(json, "kernel_state", (char[]){thread->state, '\0'});
	json_string(json, "syscall", thread->cause.syscall);
	json_string(json, "args",
		    thread->cause.syscall ? catalog_text(snapshot->catalog, thread->arguments) : NULL);
	target_write_json(json, snapshot->catalog, thread->target);
	if (thread->cause.lock_address)
		write_lock(json, snapshot, thread);
	frames_write_json(json, paths, thread->stack);
	json_end_object(json);
}

void stacks_write_json(FILE *out, const struct snapshot *snapshot)
{
	AUTO(paths) struct paths *paths = paths_new(snapshot->catalog, false);
	struct json json = {.out = out};

	json_object(&json, NULL);
	json_array(&json, "threads");
	vector_for_each (thread, &snapshot->threads)
		write_thread(&json, snapshot, paths, thread);
	json_end_array(&json);
	tasks_write_json(&json, paths, snapshot);
	json_array(&json, "deadlocks");
	for (uint32_t deadlock = 1; deadlock <= snapshot->deadlock_count; deadlock++) {
		const struct snapshot_thread *first = first_in_deadlock(snapshot, deadlock), *thread = first;

		json_array(&json, NULL);
		do
			json_signed(&json, NULL, thread->tid);
		while ((thread = holder_of(snapshot, thread)) != first);
		json_end_array(&json);
	}
	json_end_array(&json);
	json_end_object(&json);
}
