// Parses the options that all reading commands share.
#include <ctype.h>
#include <sys/stat.h>

#include "base/number.h"
#include "base/text.h"
#include "binary/symfs.h"
#include "cli/idle_options.h"
#include "cli/option_values.h"
#include "cli/read_arguments.h"

enum {
	OPTION_PID = 'p',
	OPTION_STATE = 0x1000,
	OPTION_EVENT,
	OPTION_TID,
	OPTION_COMM,
	OPTION_CGROUP,
	OPTION_CONTAINER,
	OPTION_FOCUS,
	OPTION_IGNORE,
	OPTION_TIME,
	OPTION_SLOWER_THAN,
	OPTION_VIEW,
	OPTION_NATIVE,
	OPTION_NO_INLINE,
	OPTION_SYMFS,
	OPTION_ITRACE,
};

static const struct argp_option options[] = {
	{NULL, 0, NULL, 0, "What to read:", 10},
	{"input", 'i', "FILE", 0,
	 "A recording or a perf.data (default dwell.data); - is standard input. Several are merged", 0},
	{NULL, 0, NULL, 0, "What to select:", 11},
	{"view", OPTION_VIEW, "VIEW", 0,
	 "wall (default): each thread's own time; blame: blocked time, charged to what kept it waiting; "
	 "critical-path: the first thread's time, each wait replaced by what it waited for",
	 0},
	{"state", OPTION_STATE, "STATE,...", 0, "Only running, runnable, blocked or lost time", 0},
	{"event", OPTION_EVENT, "NAME", 0,
	 "Weigh by this event, not by wall time; 'tasks' is parked goroutines and asyncio tasks", 0},
	{"pid", OPTION_PID, "PID,...", 0, "Only these processes", 0},
	{"tid", OPTION_TID, "TID,...", 0, "Only these threads", 0},
	{"comm", OPTION_COMM, "NAME,...", 0, "Only threads with these names, or globs such as 'pool-*'", 0},
	{"cgroup", OPTION_CGROUP, "PATH", 0, "Only processes in this cgroup or below it; a path or a glob",
	 0},
	{"container", OPTION_CONTAINER, "NAME", 0, "Only processes in this container; may be a glob", 0},
	{"focus", OPTION_FOCUS, "REGEX", 0, "Only stacks that have a matching frame", 0},
	{"ignore", OPTION_IGNORE, "REGEX", 0, "Leave out stacks that have a matching frame", 0},
	{"native", OPTION_NATIVE, NULL, 0,
	 "Also show an interpreter's own C frames, which exports always have", 0},
	{"time", OPTION_TIME, "FROM,TO", 0,
	 "Only this range, in seconds from the start; either may be left out", 0},
	{"slower-than", OPTION_SLOWER_THAN, "TIME", 0,
	 "Only the time inside requests that took longer than this, such as 50ms", 0},
	{0},
};

static char *trim(char *text)
{
	size_t size = strlen(text);

	while (size && isspace((unsigned char)text[size - 1]))
		text[--size] = 0;
	return text + strspn(text, " \t");
}

static void parse_states(const struct argp_state *state, char *list, struct query *query)
{
	while (list) {
		const char *name = trim(strsep(&list, ","));
		enum thread_state found = 0;

		while (found < STATE_COUNT && strcasecmp(name, state_name(found)) != 0)
			found++;
		if (found == STATE_COUNT)
			option_refuse(state, "--state", name, "running, runnable, blocked or lost");
		query->states |= 1U << found;
	}
}

static void parse_ids(const struct argp_state *state, int key, char *list, struct query *query)
{
	while (list) {
		const char *text = trim(strsep(&list, ","));
		uint64_t id = 0;

		if (!parse_number(text, 0, INT32_MAX, &id))
			option_refuse(state, key == OPTION_PID ? "--pid" : "--tid", text, "numbers");
		if (key == OPTION_PID)
			vector_push(&query->pids, (int32_t)id);
		else
			vector_push(&query->tids, (int32_t)id);
	}
}

// A name may itself hold commas, so the whole text counts as one too.
static void parse_names(const char *list, struct read_arguments *read_arguments)
{
	char *copy = arena_copy(&read_arguments->texts, list, strlen(list));

	vector_push(&read_arguments->query.comms, list);
	while (copy && strchr(list, ','))
		vector_push(&read_arguments->query.comms, trim(strsep(&copy, ",")));
}

// Takes a cgroup's directory too, as `record` does. An empty pattern is above every path.
static const char *cgroup_pattern(char *path)
{
	static const char MOUNT[] = "/sys/fs/cgroup";

	for (size_t size = strlen(path); size && path[size - 1] == '/';)
		path[--size] = '\0';
	return starts_with(path, MOUNT) ? path + strlen(MOUNT) : path;
}

static struct frame_pattern parse_pattern(const struct argp_state *state, const char *option,
					  const char *text)
{
	regex_t regex;
	int code = regcomp(&regex, text, REG_EXTENDED);

	if (code) {
		char reason[100];

		regerror(code, &regex, reason, sizeof(reason));
		AUTO_FREE char *wanted = format_string("a regular expression (%s)", reason);
		option_refuse(state, option, text, wanted);
	}
	return (struct frame_pattern){text, memcpy(NEW(regex_t), &regex, sizeof(regex))};
}

static void parse_range(const struct argp_state *state, const char *range, struct query *query)
{
	AUTO_FREE char *copy = copy_string(range);
	char *rest = copy;
	const char *from = trim(strsep(&rest, ",")), *to = rest ? trim(rest) : NULL;

	query->from_ns = query->to_ns = 0;
	if (!to || (*from && !parse_duration(from, NS_PER_S, &query->from_ns)) ||
	    (*to && !parse_duration(to, NS_PER_S, &query->to_ns)))
		option_refuse(state, "--time", range, "FROM,TO in seconds from the start, such as 1.5,3");
	else if (*to && query->to_ns <= query->from_ns)
		option_refuse(state, "--time", range, "a range that ends after it begins");
}

static void parse_view(const struct argp_state *state, const char *name, struct query *query)
{
	for (query->view = VIEW_WALL; query->view <= VIEW_CRITICAL_PATH; query->view++)
		if (strcasecmp(name, view_name(query->view)) == 0)
			return;
	option_refuse(state, "--view", name, "wall, blame or critical-path");
}

static void parse_itrace(const struct argp_state *state, const char *text, struct read_options *read)
{
	for (const char *at = text; at && *at;) {
		char letter = *at++;
		size_t digits = strspn(at, "0123456789");
		unsigned long depth = digits ? strtoul(at, NULL, 10) : 0;

		if (letter == 'e' && !digits)
			read->itrace_errors = true;
		else if (letter == 'G' && (!digits || (depth && depth <= USER_DEPTH_MAX)))
			read->itrace_depth = (uint32_t)depth;
		else
			option_refuse(state, "--itrace", text, "G, G with a depth from 1 to 4096, or e");
		at += digits;
	}
}

static void parse_symfs(const struct argp_state *state, const char *path, struct read_options *read)
{
	struct stat status;

	if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
		option_refuse(state, "--symfs", path, "a directory that exists");
	symfs_free(TAKE_AS(read->symfs, symfs_new(path)));
}

static error_t parse_read_option(int key, char *argument, struct argp_state *state)
{
	struct read_options *read = state->input;

	if (key == OPTION_NO_INLINE)
		read->no_inline = true;
	else if (key == OPTION_SYMFS)
		parse_symfs(state, argument, read);
	else if (key == OPTION_ITRACE)
		parse_itrace(state, argument, read);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp_option read_options[] = {
	{"no-inline", OPTION_NO_INLINE, NULL, 0, "Do not look up or show inlined frames", 10},
	{"symfs", OPTION_SYMFS, "DIR", 0, "Where a perf.data's binaries are", 10},
	{"itrace", OPTION_ITRACE, "G[N]|e", OPTION_ARG_OPTIONAL,
	 "From Intel PT: stacks of up to N frames; decoding errors", 10},
	{0},
};

const struct argp read_options_argp = {.options = read_options, .parser = parse_read_option};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct read_arguments *read_arguments = state->input;

	switch (key) {
	case 'i':
	case ARGP_KEY_ARG:
		vector_push(&read_arguments->inputs, argument);
		return 0;
	case OPTION_STATE:
		parse_states(state, argument, &read_arguments->query);
		return 0;
	case OPTION_EVENT:
		read_arguments->query.event = argument;
		return 0;
	case OPTION_PID:
	case OPTION_TID:
		parse_ids(state, key, argument, &read_arguments->query);
		return 0;
	case OPTION_COMM:
		parse_names(argument, read_arguments);
		return 0;
	case OPTION_CGROUP:
		read_arguments->query.cgroup = cgroup_pattern(argument);
		return 0;
	case OPTION_CONTAINER:
		read_arguments->query.container = argument;
		return 0;
	case OPTION_FOCUS:
		vector_push(&read_arguments->query.focus, parse_pattern(state, "--focus", argument));
		return 0;
	case OPTION_IGNORE:
		vector_push(&read_arguments->query.ignore, parse_pattern(state, "--ignore", argument));
		return 0;
	case OPTION_TIME:
		parse_range(state, argument, &read_arguments->query);
		return 0;
	case OPTION_SLOWER_THAN:
		read_arguments->query.only_requests = true;
		read_arguments->query.slower_than_ns =
			option_time(state, "--slower-than", argument, NS_PER_S, true);
		return 0;
	case OPTION_NATIVE:
		read_arguments->query.shows_native = true;
		return 0;
	case OPTION_VIEW:
		parse_view(state, argument, &read_arguments->query);
		return 0;
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &read_arguments->read;
		state->child_inputs[1] = read_arguments;
		return 0;
	case ARGP_KEY_END:
		read_arguments->query.no_inline = read_arguments->read.no_inline;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_child children[] = {
	{&read_options_argp, 0, NULL, 0}, {&idle_options_argp, 0, NULL, 0}, {0}};
const struct argp read_arguments_argp = {.options = options, .parser = parse_option, .children = children};

void read_arguments_free(struct read_arguments *read_arguments)
{
	vector_free(&read_arguments->inputs);
	query_free(&read_arguments->query);
	arena_free(&read_arguments->texts);
	symfs_free(read_arguments->read.symfs);
}
