// Parses the text of procfs files.
#include "os/procfs_parse.h"

#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/text.h"

// The kernel's PF_* flags, from include/linux/sched.h.
enum {
	TASK_FLAG_EXITING = 0x4,
	TASK_FLAG_IO_WORKER = 0x10,
	TASK_FLAG_FORKED_WITHOUT_EXEC = 0x40,
	TASK_FLAG_USER_WORKER = 0x4000,
	TASK_FLAG_KERNEL_THREAD = 0x00200000,
};

// A place in a line of fields. As with a cursor, a failure sticks. sscanf() would be several times slower.
struct fields {
	const char *at;
	bool failed;
};

static unsigned digit_value(char digit)
{
	if (digit >= '0' && digit <= '9')
		return digit - '0';
	return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : UINT8_MAX;
}

static void skip_blanks(struct fields *in)
{
	while (*in->at == ' ' || *in->at == '\t')
		in->at++;
}

static bool accept_text(struct fields *in, const char *text)
{
	if (!starts_with(in->at, text))
		return false;
	in->at += strlen(text);
	return true;
}

static void expect(struct fields *in, const char *text)
{
	in->failed |= !accept_text(in, text);
}

static uint64_t next_number(struct fields *in, unsigned base)
{
	uint64_t value = 0;

	skip_blanks(in);
	if (base == 16)
		accept_text(in, "0x");
	in->failed |= digit_value(*in->at) >= base;
	for (; digit_value(*in->at) < base; in->at++) {
		in->failed |= __builtin_mul_overflow(value, base, &value);
		in->failed |= __builtin_add_overflow(value, digit_value(*in->at), &value);
	}
	return value;
}

static int32_t next_id(struct fields *in)
{
	uint64_t id = next_number(in, 10);

	in->failed |= id > INT32_MAX;
	return in->failed ? 0 : (int32_t)id;
}

static void skip_fields(struct fields *in, unsigned count)
{
	while (count--) {
		skip_blanks(in);
		in->at += strcspn(in->at, " \n");
	}
}

static char *cut_line(char **text)
{
	char *line = *text, *end = strchrnul(line, '\n');

	*text = *end ? end + 1 : end;
	*end = '\0';
	return line;
}

// The kernel writes a newline in a path as \012, and escapes nothing else.
static void restore_newlines(char *path)
{
	char *out = strchr(path, '\\');

	if (!out)
		return;
	for (struct fields in = {.at = out}; *in.at;)
		*out++ = accept_text(&in, "\\012") ? '\n' : *in.at++;
	*out = '\0';
}

static bool parse_map(char *line, struct procfs_map *map)
{
	struct fields in = {.at = line};

	map->start = next_number(&in, 16);
	expect(&in, "-");
	map->end = next_number(&in, 16);
	expect(&in, " ");
	if (strnlen(in.at, 4) < 4)
		return false;
	map->writable = in.at[1] == 'w';
	map->executable = in.at[2] == 'x';
	in.at += 4;
	map->file_offset = next_number(&in, 16);
	unsigned major_number = next_number(&in, 16);
	expect(&in, ":");
	map->device = makedev(major_number, next_number(&in, 16));
	map->inode = next_number(&in, 10);
	skip_blanks(&in);
	map->path = in.at;
	restore_newlines(line + (in.at - line));
	return !in.failed && map->start < map->end;
}

bool procfs_next_map(char **text, struct procfs_map *map)
{
	while (**text)
		if (parse_map(cut_line(text), map))
			return true;
	return false;
}

bool procfs_parse_stat(const char *text, struct procfs_stat *stat)
{
	// The name is not escaped, so it ends only at the last parenthesis.
	const char *name_start = strchr(text, '('), *name_end = strrchr(text, ')');

	if (!name_start || !name_end || name_end < name_start || name_end[1] != ' ' || !name_end[2])
		return false;
	snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(name_end - name_start - 1), name_start + 1);
	stat->state = name_end[2];

	struct fields in = {.at = name_end + 3};

	stat->parent_pid = next_id(&in);
	skip_fields(&in, 4);
	uint64_t flags = next_number(&in, 10);
	stat->kernel_thread = flags & TASK_FLAG_KERNEL_THREAD;
	stat->kernel_worker = flags & (TASK_FLAG_IO_WORKER | TASK_FLAG_USER_WORKER);
	stat->is_exiting = flags & TASK_FLAG_EXITING;
	stat->awaits_exec = flags & TASK_FLAG_FORKED_WITHOUT_EXEC;
	stat->faults = next_number(&in, 10);
	skip_fields(&in, 1);
	stat->faults += next_number(&in, 10);
	skip_fields(&in, 9);
	stat->start_ticks = next_number(&in, 10);
	stat->mapped_bytes = next_number(&in, 10);
	skip_fields(&in, 2);
	stat->code_start = next_number(&in, 10);
	skip_fields(&in, 1);
	stat->stack_start = next_number(&in, 10);
	return !in.failed;
}

// The name on the first line has its newlines escaped, so it cannot pose as a key.
static struct fields find_key(const char *text, const char *key)
{
	const char *found = strstr(text, key);

	return (struct fields){.at = found ? found + strlen(key) : "", .failed = !found};
}

bool procfs_parse_status(const char *text, struct procfs_status *status)
{
	struct fields pid = find_key(text, "\nTgid:"), tid = find_key(text, "\nPid:");
	struct fields uid = find_key(text, "\nUid:");
	struct fields capabilities = find_key(text, "\nCapEff:"), inner = find_key(text, "\nNSpid:");
	struct fields waits = find_key(text, "\nvoluntary_ctxt_switches:"),
		      slots = find_key(text, "\nFDSize:");

	status->pid = next_id(&pid);
	status->inner_tid = next_id(&tid);
	status->real_uid = next_number(&uid, 10);
	status->effective_uid = next_number(&uid, 10);
	status->capabilities = next_number(&capabilities, 16);
	status->waits = next_number(&waits, 10);
	status->descriptor_slots = next_number(&slots, 10);
	for (int32_t id = next_id(&inner); !inner.failed; id = next_id(&inner))
		status->inner_tid = id;
	return !(pid.failed || tid.failed || uid.failed);
}

bool procfs_parse_schedstat(const char *text, struct procfs_schedstat *schedstat)
{
	struct fields in = {.at = text};

	schedstat->running_ns = next_number(&in, 10);
	schedstat->runnable_ns = next_number(&in, 10);
	schedstat->arrivals = next_number(&in, 10);
	return !in.failed;
}

bool procfs_parse_syscall(const char *text, struct procfs_syscall *syscall)
{
	struct fields in = {.at = text};

	*syscall = (struct procfs_syscall){.running = accept_text(&in, "running"), .number = -1};
	if (syscall->running)
		return true;
	if (accept_text(&in, "-")) {
		next_number(&in, 10);
	} else {
		syscall->number = next_id(&in);
		for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++)
			syscall->arguments[i] = next_number(&in, 16);
	}
	syscall->sp = next_number(&in, 16);
	syscall->ip = next_number(&in, 16);
	return !in.failed;
}

size_t procfs_parse_kernel_stack(char *text, const char **names, size_t capacity)
{
	size_t count = 0;

	while (*text && count < capacity) {
		char *line = cut_line(&text),
		     *address_end = starts_with(line, "[<") ? strstr(line, "] ") : NULL;
		char *name = address_end ? address_end + 2 : line;

		name[strcspn(name, "+ ")] = '\0';
		// What has no symbol is written as a number, and a hidden `wchan` as 0.
		if (*name && *name != '0')
			names[count++] = name;
	}
	return count;
}

void procfs_parse_ids(const char *text, pid_list *ids)
{
	for (struct fields in = {.at = text}; !in.failed; accept_text(&in, "\n")) {
		int32_t id = next_id(&in);

		// A process outside the reader's PID namespace is listed as 0.
		if (id)
			vector_push(ids, id);
	}
}
