// Errors that say what was being done. Functions return false or NULL and fill one in; only cli/ prints it.
#pragma once

#include <stdbool.h>

struct error {
	int code; // The errno behind it, or 0.
	char message[1024];
};

void error_set(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Appends ": " and the text of errno.
void error_set_errno(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Puts context and ": " before the message.
void error_prefix(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Puts "; " and a remedy after the message.
void error_advise(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

// For an input that ends before it holds anything. The code is ENODATA, and the result false.
bool fail_as_empty(struct error *err, const char *reason);

static inline bool failure(void)
{
	return false;
}

// Each of these is false, for `return fail(err, ...)`. `err` may be NULL when the reason is not wanted.
#define fail(...) (error_set(__VA_ARGS__), failure())
#define fail_errno(...) (error_set_errno(__VA_ARGS__), failure())
#define fail_while(...) (error_prefix(__VA_ARGS__), failure())
