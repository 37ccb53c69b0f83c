// No message here shows a value, only the variable that has it.
#include "push/credentials.h"

#include "base/file.h"
#include "base/text.h"
#include "os/command_line.h"

enum { VALUE_BYTES_MAX = 16 << 10 }; // Servers allow a header 8 KiB, as a rule.

void credentials_free(struct credentials *credentials)
{
	vector_for_each (header, &credentials->headers)
		free(*header);
	vector_for_each (secret, &credentials->secrets)
		free(*secret);
	vector_free(&credentials->headers);
	vector_free(&credentials->secrets);
}

static char *trimmed(const char *text)
{
	static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf", SPACES[] = " \t\r\n";

	text += starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	text += strspn(text, SPACES);

	size_t length = strlen(text);
	while (length && strchr(SPACES, text[length - 1]))
		length--;
	return format_string("%.*s", (int)length, text);
}

static char *take_variable(const char *name)
{
	const char *value = getenv(name);
	char *copy = value && *value ? copy_string(value) : NULL;

	unsetenv(name);
	return copy;
}

// `*value` lasts as long as the credentials, and is NULL if neither the variable nor its file is given.
static bool take_value(struct credentials *credentials, const char *what, const char **value,
		       struct error *err)
{
	AUTO_FREE char *name = format_string(SECRET_VARIABLE_PREFIX "%s", what);
	AUTO_FREE char *file_name = format_string("%s_FILE", name);
	AUTO_FREE char *text = take_variable(name);
	AUTO_FREE char *path = take_variable(file_name);
	size_t size = text ? strlen(text) : 0;

	*value = NULL;
	if (text && path)
		return fail(err, "both %s and %s are set; unset one", name, file_name);
	if (path && !(text = file_read_path(path, VALUE_BYTES_MAX, &size, err))) {
		// The path may be a secret that was put in the wrong variable.
		int code = err->code;

		return fail(err, "the file that %s names cannot be read: %s", file_name,
			    code ? strerror(code) : "it is over 16 KiB");
	}
	if (!text)
		return true;
	vector_push(&credentials->secrets, trimmed(text));
	*value = credentials->secrets.items[credentials->secrets.count - 1];

	AUTO_FREE char *safe = text_safe(*value, NULL);
	if (!**value || size != strlen(text) || size > VALUE_BYTES_MAX || strcmp(safe, *value) != 0)
		return fail(err, "%s must hold one line of text, of up to 16 KiB", path ? file_name : name);
	return true;
}

static void add_basic(struct credentials *credentials, const char *user, const char *password)
{
	AUTO_FREE char *pair = format_string("%s:%s", user, password);
	char *encoded = base64_text(pair, strlen(pair));

	vector_push(&credentials->secrets, encoded);
	vector_push(&credentials->headers, format_string("Authorization: Basic %s", encoded));
}

bool credentials_take(struct credentials *credentials, struct error *err)
{
	const char *token, *user, *password, *tenant;

	if (!take_value(credentials, "TOKEN", &token, err) || !take_value(credentials, "USER", &user, err) ||
	    !take_value(credentials, "PASSWORD", &password, err) ||
	    !take_value(credentials, "TENANT", &tenant, err))
		return false;
	if (!user != !password || (user && token))
		return fail(err,
			    "give either DWELL_PUSH_TOKEN, or both DWELL_PUSH_USER and DWELL_PUSH_PASSWORD");
	if (token)
		vector_push(&credentials->headers, format_string("Authorization: Bearer %s", token));
	if (user)
		add_basic(credentials, user, password);
	if (tenant)
		vector_push(&credentials->headers, format_string("X-Scope-OrgID: %s", tenant));
	return true;
}

char *credentials_hide(const struct credentials *credentials, const char *text, size_t limit)
{
	static const char HIDDEN[] = "[hidden]";
	VECTOR(char) shown = {0};

	for (size_t at = 0; text[at] && at < limit;) {
		size_t hidden = 0;

		vector_for_each (secret, &credentials->secrets)
			if (starts_with(text + at, *secret) && strlen(*secret) > hidden)
				hidden = strlen(*secret);
		vector_append(&shown, hidden ? HIDDEN : text + at, hidden ? strlen(HIDDEN) : 1);
		at += hidden ?: 1;
	}
	vector_push(&shown, '\0');
	return shown.items;
}
