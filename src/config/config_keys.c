// The table of configuration keys.
#include "config/config_keys.h"

#include <string.h>
#include <strings.h>

#include "base/number.h"
#include "base/pattern.h"
#include "base/text.h"

static const struct {
	const char *name, *fallback, *values;
} keys[CONFIG_KEY_COUNT] = {
	[CONFIG_RECORD_MODE] = {"call-graph.record-mode", "auto",
				"auto, dwarf, fp, sframe, lbr or pt, optionally followed by \",defer\""},
	[CONFIG_USER_DEPTH] = {"call-graph.user-depth", "4096", "a whole number from 0 to 4096"},
	[CONFIG_KERNEL_DEPTH] = {"call-graph.kernel-depth", "127", "a whole number from 0 to 127"},
	[CONFIG_BACKEND] = {"record.backend", "auto", "auto, bpf, perf or poll"},
	[CONFIG_FREQUENCY] = {"record.frequency", "999",
			      "a whole number of samples a second, from 1 to 100000"},
	[CONFIG_WAIT_THRESHOLD] = {"record.wait-threshold", "",
				   "a time with its unit, such as 500us or 2ms, or 0"},
	[CONFIG_IDLE] = {"report.idle", "", "an extended regular expression of up to 160 bytes"},
	[CONFIG_NOT_IDLE] = {"report.not-idle", "", "an extended regular expression of up to 160 bytes"},
};

const char *config_key_name(enum config_key key)
{
	return keys[key].name;
}

const char *config_key_default(enum config_key key)
{
	return keys[key].fallback;
}

const char *config_key_values(enum config_key key)
{
	return keys[key].values;
}

bool config_key_find(const char *name, enum config_key *key, struct error *err)
{
	char known[256] = "";

	for (*key = 0; *key < CONFIG_KEY_COUNT; ++*key) {
		size_t used = strlen(known);

		if (strcasecmp(name, keys[*key].name) == 0)
			return true;
		snprintf(known + used, sizeof(known) - used, "%s%s", used ? ", " : "", keys[*key].name);
	}
	return fail(err, "unknown key \"%.200s\"; the keys are %s", name, known);
}

// Takes one of the words and the spaces around it from `*text`, and gives its index, or -1.
static int take_word(const char **text, const char *const *words, size_t count)
{
	const char *word = *text + strspn(*text, " \t");
	size_t length = strcspn(word, ", \t");

	*text = word + length + strspn(word + length, " \t");
	for (size_t i = 0; i < count; i++)
		if (strlen(words[i]) == length && strncasecmp(word, words[i], length) == 0)
			return (int)i;
	return -1;
}

bool parse_call_graph(const char *text, struct stack_options *stacks)
{
	static const char *const modes[] = {
		[CALL_GRAPH_AUTO] = "auto",     [CALL_GRAPH_DWARF] = "dwarf", [CALL_GRAPH_FP] = "fp",
		[CALL_GRAPH_SFRAME] = "sframe", [CALL_GRAPH_LBR] = "lbr",     [CALL_GRAPH_PT] = "pt",
	};
	static const char *const modifiers[] = {"defer"};
	int mode = take_word(&text, modes, COUNT_OF(modes));
	size_t digits = *text == ',' && mode == CALL_GRAPH_DWARF ? strspn(text + 1, "0123456789") : 0;

	// perf's "dwarf,8192" sets the size of a copy, which dwell finds for itself.
	text += digits ? digits + 1 : 0;
	bool defer = *text == ',';

	text += defer;
	if (mode < 0 || (defer && take_word(&text, modifiers, COUNT_OF(modifiers)) < 0) || *text)
		return false;
	stacks->call_graph = mode;
	stacks->defer = defer;
	return true;
}

bool parse_backend(const char *text, enum backend *backend)
{
	static const char *const names[] = {[BACKEND_AUTO] = "auto",
					    [BACKEND_BPF] = "bpf",
					    [BACKEND_PERF] = "perf",
					    [BACKEND_POLL] = "poll"};
	int found = take_word(&text, names, COUNT_OF(names));

	if (found < 0 || *text)
		return false;
	*backend = found;
	return true;
}

static bool parse_count(const char *text, uint32_t least, uint32_t most, uint32_t *count)
{
	uint64_t number;

	if (!parse_number(text, least, most, &number))
		return false;
	*count = number;
	return true;
}

// Unlike on the command line, a time needs its unit here, so that the file is clear to a later reader.
static bool parse_time(const char *text, uint64_t *ns)
{
	uint64_t as_seconds, as_milliseconds;

	if (!parse_duration(text, NS_PER_S, &as_seconds) ||
	    !parse_duration(text, NS_PER_MS, &as_milliseconds) || as_seconds != as_milliseconds)
		return false;
	*ns = as_seconds;
	return true;
}

static bool parse_value(struct config *config, enum config_key key, const char *value)
{
	switch (key) {
	case CONFIG_RECORD_MODE:
		return parse_call_graph(value, &config->stacks);
	case CONFIG_USER_DEPTH:
		return parse_count(value, 0, USER_DEPTH_MAX, &config->stacks.user_depth);
	case CONFIG_KERNEL_DEPTH:
		return parse_count(value, 0, KERNEL_DEPTH_MAX, &config->stacks.kernel_depth);
	case CONFIG_BACKEND:
		return parse_backend(value, &config->backend);
	case CONFIG_FREQUENCY:
		return parse_count(value, 1, FREQUENCY_MAX_HZ, &config->frequency_hz);
	case CONFIG_WAIT_THRESHOLD:
		return parse_time(value, &config->wait_threshold_ns);
	case CONFIG_IDLE:
	case CONFIG_NOT_IDLE:
		return pattern_check(value, NULL);
	default:
		return false;
	}
}

bool config_take(struct config *config, enum config_key key, const char *value, struct error *err)
{
	size_t length = strlen(value);

	if (length > CONFIG_VALUE_MAX || strpbrk(value, "\r\n") || !parse_value(config, key, value))
		return fail(err, "%s cannot be \"%.200s\"; use %s", keys[key].name, value, keys[key].values);
	memcpy(config->text[key], value, length + 1);
	return true;
}

void config_apply(const struct config *config, enum backend *backend, struct record_options *options)
{
	if (config_has(config, CONFIG_RECORD_MODE)) {
		options->stacks.call_graph = config->stacks.call_graph;
		options->stacks.defer = config->stacks.defer;
	}
	if (config_has(config, CONFIG_USER_DEPTH))
		options->stacks.user_depth = config->stacks.user_depth;
	if (config_has(config, CONFIG_KERNEL_DEPTH))
		options->stacks.kernel_depth = config->stacks.kernel_depth;
	if (config_has(config, CONFIG_BACKEND))
		*backend = config->backend;
	if (config_has(config, CONFIG_FREQUENCY))
		options->frequency_hz = config->frequency_hz;
	if (config_has(config, CONFIG_WAIT_THRESHOLD))
		options->wait_threshold_ns = config->wait_threshold_ns;
}
