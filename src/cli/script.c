// dwell script: samples, waits and slow system calls in time order, in the text form of `perf script`.
#include <inttypes.h>

#include "analysis/selection/event_iterator.h"
#include "analysis/summary/syscall_text.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/read_arguments.h"

struct script {
	const struct selection *selection;
	const struct profile *profile;
	VECTOR(char *) frame_lines; // Each frame's text, once it has been needed.
};

static const char *binary_text(const struct function *function, const struct catalog *catalog, frame_id frame)
{
	const char *path =
		catalog_text(catalog, catalog->modules.items[catalog->frames.items[frame].key.module].path);

	if (function->inlined)
		return "inlined";
	if (*path)
		return path;
	return function->kind == FUNCTION_KERNEL ? "[kernel.kallsyms]" : "[unknown]";
}

static char *describe_frame(const struct script *script, frame_id frame)
{
	struct paths *paths = script->selection->paths;
	struct frame_key key = paths->catalog->frames.items[frame].key;
	bool has_address =
		key.kind == FRAME_USER || key.kind == FRAME_JIT || (key.kind == FRAME_KERNEL && key.module);
	char *text = copy_string("");
	uint32_t count;

	for (const struct frame_function *at = paths_of_frame(paths, frame, &count); count--; at++) {
		const struct function *function = &paths->functions.items[at->function];
		AUTO_FREE char *name = text_safe(function->name, NULL);
		// Readers take the last word of the line as the binary.
		AUTO_FREE char *binary = text_safe(binary_text(function, paths->catalog, frame), " ");
		AUTO_FREE char *outer = text;

		text = format_string("\t%16" PRIx64 " %s (%s)\n%s", has_address ? key.address : 0, name,
				     binary, outer);
	}
	return text;
}

static void print_stack(struct script *script, stack_id stack)
{
	const struct stack_node *nodes = script->profile->catalog->stacks.items;

	for (; stack; stack = nodes[stack].caller) {
		char **text = &script->frame_lines.items[nodes[stack].frame];

		if (!*text)
			*text = describe_frame(script, nodes[stack].frame);
		fputs_unlocked(*text, stdout);
	}
	putchar_unlocked('\n');
}

// Up to the event's name.
static void print_header(const struct script *script, uint32_t index, string_id name, int cpu,
			 const struct timed_event *entry)
{
	const struct thread *thread = &script->profile->threads.items[index];
	const char *comm = catalog_text(script->profile->catalog, name);

	// A line that begins with a space would be a frame, and one that begins with `#` a comment.
	text_write_safe(stdout, *comm ? comm : "[unknown]", *comm == ' ' || *comm == '#' ? " #" : NULL);
	printf("  %5d/%-5d ", thread->pid, thread->tid);
	if (cpu >= 0)
		printf("[%03d] ", cpu);
	printf("%5" PRIu64 ".%06" PRIu64 ": %10" PRIu64 " ", entry->time_ns / NS_PER_S,
	       entry->time_ns % NS_PER_S / NS_PER_US, entry->weight);
}

// Importers keep only the first event that they meet, so all of wall time is one event, and a wait is told
// by an extra innermost frame.
static void print_slice(struct script *script, const struct timed_event *entry)
{
	const struct slice *slice = entry->slice;
	const struct profile *profile = script->profile;
	uint16_t counter = slice->interval->counter;
	const char *event = script->selection->event;

	if (script->selection->query->every_event || script->selection->summed.count > 1)
		event = counter == WALL_TIME
				? WALL_TIME_NAME
				: catalog_text(profile->catalog, profile->info.counters.items[counter].name);
	print_header(script, slice->thread, slice->name, slice->interval->cpu, entry);
	text_write_safe(stdout, event, " ");
	fputs_unlocked(": \n", stdout);
	if (slice->state == STATE_BLOCKED)
		printf("\t%16d [blocked: %s] ([unknown])\n", 0, wait_kind_name(slice->wait_kind));
	else if (slice->state == STATE_RUNNABLE)
		printf("\t%16d [runnable] ([unknown])\n", 0);
	print_stack(script, slice->stack);
}

static void print_syscall(struct script *script, const struct timed_event *entry)
{
	AUTO_FREE char *text = syscall_text(script->profile->catalog, entry->call);
	print_header(script, entry->call->thread, entry->call->name, -1, entry);
	fputs("syscall: ", stdout);
	text_write_safe(stdout, text, NULL);
	printf(" <%s>\n", format_duration(entry->call->duration_ns).text);
	print_stack(script, entry->call->stack);
}

static void print_request(struct script *script, const struct timed_event *entry)
{
	const struct request *request = entry->request;
	struct short_text remark = request_remark(request);

	print_header(script, request->thread, script->profile->threads.items[request->thread].name, -1,
		     entry);
	fputs("request: ", stdout);
	text_write_safe(stdout, catalog_text(script->profile->catalog, request->group), NULL);
	printf(" <%s>%s%s\n\n", format_duration(request->duration_ns).text, *remark.text ? " " : "",
	       remark.text);
}

static void print_script(const struct selection *selection)
{
	struct script script = {.selection = selection, .profile = selection->profile};
	AUTO(event_iterator) struct event_iterator *event_iterator = event_iterator_new(selection);

	vector_resize(&script.frame_lines, selection->profile->catalog->frames.count);
	for (struct timed_event entry;
	     !ferror_unlocked(stdout) && event_iterator_next(event_iterator, &entry);)
		(entry.slice ? print_slice : entry.call ? print_syscall : print_request)(&script, &entry);
	vector_for_each (text, &script.frame_lines)
		free(*text);
	vector_free(&script.frame_lines);
}

int command_script(int argc, char **argv)
{
	const struct argp_child children[] = {{.argp = &read_arguments_argp}, {0}};
	// With no parser of its own, it hands its input to the child.
	const struct argp argp = {.args_doc = "[FILE...]",
				  .children = children,
				  .doc = "Lists samples, waits, slow system calls and requests in time "
					 "order, as perf script does."};
	AUTO(read_arguments) struct read_arguments read_arguments = {0};
	struct error err;

	command_line_parse(&argp, argc, argv, 0, &read_arguments);
	read_arguments.query.every_event =
		!read_arguments.query.event && read_arguments.query.view == VIEW_WALL;

	AUTO(profile) struct profile *profile = read_arguments_load(&read_arguments, &err);
	AUTO(selection)
	struct selection *selection = profile ? read_arguments_select(&read_arguments, profile, &err) : NULL;
	if (!selection)
		return print_error(&err);
	print_script(selection);
	return finish_output();
}
