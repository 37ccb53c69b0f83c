// Builds error messages.
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(struct error *err, const char *text)
{
	size_t used = strlen(err->message);
	size_t size = strnlen(text, sizeof(err->message) - used - 1);

	memcpy(err->message + used, text, size);
	err->message[used + size] = '\0';
}

#define APPEND_ARGUMENTS(err, format)                                                                        \
	do {                                                                                                 \
		size_t used = strlen((err)->message);                                                        \
		va_list arguments;                                                                           \
		va_start(arguments, format);                                                                 \
		vsnprintf((err)->message + used, sizeof((err)->message) - used, format, arguments);          \
		va_end(arguments);                                                                           \
	} while (0)

void error_set(struct error *err, const char *format, ...)
{
	struct error fresh = {0}; // An argument may point into `err`.

	if (!err)
		return;
	APPEND_ARGUMENTS(&fresh, format);
	*err = fresh;
}

void error_set_errno(struct error *err, const char *format, ...)
{
	struct error fresh = {.code = errno};

	if (!err)
		return;
	APPEND_ARGUMENTS(&fresh, format);
	append(&fresh, ": ");
	append(&fresh, strerror(fresh.code));
	*err = fresh;
}

void error_prefix(struct error *err, const char *format, ...)
{
	if (!err)
		return;
	struct error fresh = {.code = err->code};
	APPEND_ARGUMENTS(&fresh, format);
	append(&fresh, ": ");
	append(&fresh, err->message);
	*err = fresh;
}

void error_advise(struct error *err, const char *format, ...)
{
	if (!err)
		return;
	append(err, "; ");
	APPEND_ARGUMENTS(err, format);
}

bool fail_as_empty(struct error *err, const char *reason)
{
	error_set(err, "%s", reason);
	if (err)
		err->code = ENODATA;
	return false;
}
