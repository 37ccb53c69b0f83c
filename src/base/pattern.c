// Compiles regular expressions.
#include "base/pattern.h"

bool pattern_compile(regex_t *regex, const char *pattern, struct error *err)
{
	int code = regcomp(regex, pattern, REG_EXTENDED | REG_NOSUB);
	char reason[128];

	if (!code)
		return true;
	regerror(code, regex, reason, sizeof(reason));
	return fail(err, "%s", reason);
}

bool pattern_check(const char *pattern, struct error *err)
{
	regex_t regex;

	if (!pattern_compile(&regex, pattern, err))
		return false;
	regfree(&regex);
	return true;
}
