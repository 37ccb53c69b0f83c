// Numbers, times and percentages on the command line.
#include "cli/option_values.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/text.h"

void option_refuse(const struct argp_state *state, const char *option, const char *text, const char *wanted)
{
	AUTO_FREE char *safe = text_safe(text, NULL);

	argp_error(state, "%s takes %s, not '%s'", option, wanted, safe);
}

uint64_t option_number(const struct argp_state *state, const char *option, const char *text, uint64_t least,
		       uint64_t most)
{
	uint64_t number;

	if (!parse_number(text, least, most, &number)) {
		AUTO_FREE char *wanted =
			format_string("a whole number from %" PRIu64 " to %" PRIu64, least, most);

		option_refuse(state, option, text, wanted);
	}
	return number;
}

uint64_t option_time(const struct argp_state *state, const char *option, const char *text, uint64_t unit_ns,
		     bool zero_is_valid)
{
	uint64_t ns = 0;

	if (!parse_duration(text, unit_ns, &ns))
		option_refuse(state, option, text, "a time in ns, us, ms, s, m or h, such as 500ms");
	if (!ns && !zero_is_valid)
		option_refuse(state, option, text, "a time above zero");
	return ns;
}

double option_percent(const struct argp_state *state, const char *option, const char *text)
{
	char *end;
	double percent = strtod(text, &end);

	if (end == text || !isfinite(percent) || percent < 0 || (*end && strcmp(end, "%") != 0))
		option_refuse(state, option, text, "a percentage, such as 10");
	return percent;
}
