// Parses the stories of sketch.h. They come from tests, so mistakes in them abort.
#include "support/sketch.h"

#include <assert.h>
#include <ctype.h>

#include "base/number.h"
#include "base/text.h"

static uint64_t time_of(const char *word)
{
	return (uint64_t)(strtod(word, NULL) * NS_PER_MS + 0.5);
}

static string_id text_of(struct catalog *catalog, const char *word)
{
	AUTO_FREE char *text = allocate(strlen(word) + 1, 1);

	for (char *end = text; *word; end++) {
		bool is_escape = starts_with(word, "\\x");

		*end = is_escape ? (char)strtol((char[]){word[2], word[3], 0}, NULL, 16) : *word;
		word += is_escape ? 4 : 1;
	}
	return catalog_string(catalog, text);
}

static frame_id frame_of(struct catalog *catalog, char *word, enum frame_kind kind)
{
	struct frame_key key = {.kind = starts_with(word, "k:") ? FRAME_KERNEL : kind,
				.address = text_of(catalog, word)};

	if (starts_with(word, "j:")) {
		key.kind = FRAME_JIT;
		word += strlen("j:");
	}

	const char *binary = strchr(word, ':') ? strsep(&word, ":") : "/bin/program";
	struct symbol symbols[8];
	uint32_t count = 0;

	key.module = catalog_module(catalog, &(struct module){.path = text_of(catalog, binary)});
	while (word && *word) {
		char *line = strsep(&word, "+"), *name = strsep(&line, "@");

		assert(count < COUNT_OF(symbols));
		symbols[COUNT_OF(symbols) - ++count] = (struct symbol){
			text_of(catalog, name), line ? catalog_string(catalog, "source.c") : 0,
			line ? (uint32_t)strtoul(line, NULL, 10) : 0};
	}

	frame_id frame = catalog_frame(catalog, key);
	if (!catalog->frames.items[frame].looked_up)
		catalog_name_frame(catalog, frame, symbols + COUNT_OF(symbols) - count, count);
	return frame;
}

static stack_id stack_of(struct catalog *catalog, char *frames)
{
	stack_id stack = 0;

	while (frames) {
		char *word = strsep(&frames, ";");

		if (strcmp(word, "?") == 0)
			stack = catalog_stack_base(catalog, WALK_NO_TABLE);
		else
			stack = catalog_stack(catalog, stack,
					      *word == '[' ? catalog_label(catalog, word)
							   : frame_of(catalog, word, FRAME_USER));
	}
	return stack;
}

static uint32_t thread_of(const struct profile *profile, const char *tid)
{
	uint32_t after = (uint32_t)profile->threads.count;

	while (after && profile->threads.items[after - 1].tid != strtol(tid, NULL, 10))
		after--;
	assert(after);
	return after - 1;
}

static void add_thread(struct profile *profile, const char *tid, char *words)
{
	struct thread thread = {
		.tid = (int32_t)strtol(tid, NULL, 10), .parent = NO_THREAD, .start_ns = UINT64_MAX};

	thread.pid = thread.tid;
	thread.name = text_of(profile->catalog, strsep(&words, " "));
	while (words) {
		char *value = strsep(&words, " "), *key = strsep(&value, "=");

		assert(value);
		if (strcmp(key, "pid") == 0)
			thread.pid = (int32_t)strtol(value, NULL, 10);
		else if (strcmp(key, "command") == 0)
			thread.command = text_of(profile->catalog, value);
		else if (strcmp(key, "cgroup") == 0)
			thread.cgroup = text_of(profile->catalog, value);
		else if (strcmp(key, "container") == 0)
			thread.container = text_of(profile->catalog, value);
		else
			thread.parent = thread_of(profile, value);
	}
	vector_push(&profile->threads, thread);
}

static uint16_t count_sample(struct profile *profile, string_id name)
{
	uint16_t index = 0;

	while (index < profile->info.counters.count && profile->info.counters.items[index].name != name)
		index++;
	if (index == profile->info.counters.count)
		vector_push(&profile->info.counters, (struct counter){.name = name});
	profile->info.counters.items[index].samples++;
	return index;
}

static void set_waker(struct profile *profile, struct interval *interval, const char *waker)
{
	profile->info.has_wakers = true;
	interval->waker_kind = strcmp(waker, "timer") == 0      ? WAKER_TIMER
			       : strcmp(waker, "disk") == 0     ? WAKER_DISK
			       : isdigit((unsigned char)*waker) ? WAKER_THREAD
								: WAKER_OUTSIDER;
	if (interval->waker_kind == WAKER_OUTSIDER)
		interval->waker_name = text_of(profile->catalog, waker);
	if (interval->waker_kind == WAKER_THREAD)
		interval->waker_thread = thread_of(profile, waker);
}

// 0 for a word that is not in the list.
static unsigned index_in(const char *const *words, size_t count, const char *word)
{
	while (--count && strcmp(words[count], word) != 0)
		continue;
	return (unsigned)count;
}

// False if the key is not about the target.
static bool set_target(struct catalog *catalog, struct wait_target *target, const char *key,
		       const char *value)
{
	static const char *const kinds[FOR_KIND_COUNT] = {"",      "file",      "socket", "pipe",
							  "flock", "throttled", "busy",   "wake-up"};
	static const char *const roles[ROLE_COUNT] = {"", "listening", "request", "owing", "reply"};
	unsigned kind = index_in(kinds, FOR_KIND_COUNT, key);

	if (kind) {
		target->kind = kind;
		target->name = text_of(catalog, value);
	} else if (strcmp(key, "role") == 0) {
		target->role = index_in(roles, ROLE_COUNT, value);
	} else if (strcmp(key, "holder") == 0) {
		target->holder = text_of(catalog, value);
	} else if (strcmp(key, "peer") == 0) {
		target->pid = (int32_t)strtol(value, NULL, 10);
	} else {
		return false;
	}
	return true;
}

static void set_detail(struct profile *profile, struct interval *interval, struct slow_syscall *call,
		       struct wait_target *target, char *value)
{
	const char *key = strsep(&value, "=");

	if (value && set_target(profile->catalog, target, key, value))
		return;
	if (!value)
		interval->flags |= strcmp(key, "earlier") == 0 ? INTERVAL_BEGAN_EARLIER : INTERVAL_UNFINISHED;
	else if (strcmp(key, "weight") == 0)
		interval->weight =
			interval->counter == WALL_TIME ? time_of(value) : strtoull(value, NULL, 10);
	else if (strcmp(key, "count") == 0)
		interval->count = (uint32_t)strtoul(value, NULL, 10);
	else if (strcmp(key, "event") == 0)
		interval->counter = count_sample(profile, text_of(profile->catalog, value));
	else if (strcmp(key, "by") == 0)
		set_waker(profile, interval, value);
	else if (strcmp(key, "waker") == 0)
		interval->waker_stack = stack_of(profile->catalog, value);
	else if (strcmp(key, "lock") == 0)
		interval->lock = frame_of(profile->catalog, value, FRAME_DATA);
	else if (strcmp(key, "result") == 0)
		call->result = strtoll(value, NULL, 10);
	else
		*(strcmp(key, "call") == 0 ? &interval->syscall : &call->arguments) =
			text_of(profile->catalog, value);
}

static enum thread_state state_of(const char *verb)
{
	if (strcmp(verb, "wait") == 0 || strcmp(verb, "short") == 0)
		return STATE_BLOCKED;
	if (strcmp(verb, "queue") == 0)
		return STATE_RUNNABLE;
	return strcmp(verb, "lost") == 0 ? STATE_LOST : STATE_RUNNING;
}

static void add_interval(struct profile *profile, uint32_t index, const char *verb, char *words)
{
	struct thread *thread = &profile->threads.items[index];
	struct interval interval = {.thread = index,
				    .name = thread->name,
				    .count = 1,
				    .counter = WALL_TIME,
				    .cpu = -1,
				    .state = state_of(verb)};
	struct slow_syscall call = {0};
	struct wait_target target = {0};

	interval.start_ns = SKETCH_START_NS + time_of(strsep(&words, " "));
	interval.end_ns = SKETCH_START_NS + time_of(strsep(&words, " "));
	interval.weight = interval.end_ns - interval.start_ns;
	interval.stack = stack_of(profile->catalog, strsep(&words, " "));
	interval.flags = strcmp(verb, "wait") == 0 || strcmp(verb, "queue") == 0 ? INTERVAL_EXACT : 0;
	while (words)
		set_detail(profile, &interval, &call, &target, strsep(&words, " "));
	interval.target = catalog_target(profile->catalog, &target);
	thread->start_ns = MIN(thread->start_ns, interval.start_ns);
	profile->info.start_ns = MIN(profile->info.start_ns, interval.start_ns);
	profile->info.end_ns = MAX(profile->info.end_ns, interval.end_ns);
	if (strcmp(verb, "call") == 0) {
		vector_push(&profile->syscalls, (struct slow_syscall){.start_ns = interval.start_ns,
								      .duration_ns = interval.weight,
								      .thread = index,
								      .name = interval.name,
								      .syscall = interval.syscall,
								      .arguments = call.arguments,
								      .result = call.result,
								      .target = interval.target,
								      .stack = interval.stack});
		return;
	}
	profile->info.has_wall_time |= interval.counter == WALL_TIME;
	vector_push(&profile->intervals, interval);
}

static void add_request(struct profile *profile, uint32_t thread, char *words)
{
	struct request request = {.thread = thread, .last_thread = thread, .count = 1};

	request.start_ns = SKETCH_START_NS + time_of(strsep(&words, " "));
	request.duration_ns = SKETCH_START_NS + time_of(strsep(&words, " ")) - request.start_ns;
	request.group = text_of(profile->catalog, strsep(&words, " "));
	while (words) {
		char *value = strsep(&words, " ");
		const char *key = strsep(&value, "=");

		if (strcmp(key, "count") == 0) {
			request.count = (uint32_t)strtoul(value, NULL, 10);
		} else if (strcmp(key, "flags") == 0) {
			request.flags = (uint8_t)strtoul(value, NULL, 10);
		} else if (strcmp(key, "last") == 0) {
			request.last_thread = thread_of(profile, value);
		} else if (strcmp(key, "call") == 0) {
			request.call_start_ns = SKETCH_START_NS + time_of(strsep(&value, ","));
			request.call_ns =
				SKETCH_START_NS + time_of(strsep(&value, ",")) - request.call_start_ns;
			request.call_target = catalog_target(
				profile->catalog,
				&(struct wait_target){.kind = FOR_SOCKET,
						      .role = ROLE_AWAITING_REPLY,
						      .name = text_of(profile->catalog, value)});
		} else {
			*(strcmp(key, "blocked") == 0 ? &request.blocked_ns : &request.runnable_ns) =
				time_of(value);
		}
	}
	vector_push(&profile->requests, request);
}

struct profile *sketch(const char *story)
{
	struct profile *profile = profile_new();
	AUTO_FREE char *copy = copy_string(story);

	profile->info = (struct profile_info){.backend = catalog_string(profile->catalog, "bpf"),
					      .abilities = ABILITY_RUNNING_STACKS |
							   ABILITY_KERNEL_WAIT_STACKS | ABILITY_EXIT_WAKERS,
					      .start_ns = UINT64_MAX,
					      .finished = true};
	vector_push(&profile->info.counters,
		    (struct counter){.name = catalog_string(profile->catalog, "cpu-clock")});
	for (char *rest = copy; rest;) {
		char *words = strsep(&rest, "\n");

		words += strspn(words, " ");
		const char *tid = strsep(&words, " "), *verb = strsep(&words, " ");
		if (verb && strcmp(verb, "thread") == 0)
			add_thread(profile, tid, words);
		else if (verb && strcmp(verb, "becomes") == 0)
			profile->threads.items[thread_of(profile, tid)].name =
				text_of(profile->catalog, words);
		else if (verb && strcmp(verb, "request") == 0)
			add_request(profile, thread_of(profile, tid), words);
		else if (verb)
			add_interval(profile, thread_of(profile, tid), verb, words);
	}
	profile->info.start_ns = MIN(profile->info.start_ns, profile->info.end_ns); // For an empty story.
	profile_finish(profile);
	return profile;
}
