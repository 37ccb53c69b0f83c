// Strips a symbol's suffixes and runs libiberty's demanglers into a buffer of fixed size.
#include "symbols/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/number.h"
#include "base/text.h"
#include "symbols/language_names.h"

#define PLT_SUFFIX "@plt"
#define CUT_SUFFIX "..."

struct output {
	char *text;
	size_t length;
	jmp_buf *when_full;
};

bool is_mangled(const char *symbol)
{
	return starts_with(symbol, "_Z") || starts_with(symbol, "_R") || language_is_mangled(symbol);
}

static bool is_copy_mark(const char *text)
{
	static const char *const marks[] = {".isra.",     ".part.", ".constprop.", ".cold.",
					    ".lto_priv.", ".llvm.", ".__uniq.",    ".specialized."};

	for (size_t i = 0; i < COUNT_OF(marks); i++)
		if (starts_with(text, marks[i]) && isdigit((unsigned char)text[strlen(marks[i])]))
			return true;
	return strcmp(text, ".cold") == 0 || starts_with(text, ".localalias");
}

static void drop_suffixes(char *symbol)
{
	symbol[strcspn(symbol, "@")] = '\0';
	for (char *dot = symbol; *dot && (dot = strchr(dot + 1, '.'));)
		if (is_copy_mark(dot))
			*dot = '\0';
}

static void append(const char *piece, size_t size, void *context)
{
	struct output *out = context;
	size_t room = NAME_BYTES_MAX - sizeof(CUT_SUFFIX PLT_SUFFIX) - out->length;

	if (!size) // `piece` may then be NULL.
		return;
	memcpy(out->text + out->length, piece, MIN(size, room));
	out->length += MIN(size, room);
	out->text[out->length] = '\0';
	if (size <= room)
		return;
	memcpy(out->text + out->length, CUT_SUFFIX, sizeof(CUT_SUFFIX));
	longjmp(*out->when_full, 1);
}

// Back references let a short symbol expand to gigabytes, so a full buffer jumps out of the demangler.
// The callback forms keep their state on the stack, which makes that safe.
static void expand(const char *symbol, char *text)
{
	jmp_buf when_full;
	struct output out = {.text = text, .when_full = &when_full};

	if (setjmp(when_full))
		return;
	// Rust's older symbols are valid C++ too, so it goes first.
	if (is_mangled(symbol) && rust_demangle_callback(symbol, DMGL_NO_OPTS, append, &out) && out.length)
		return;
	out.length = 0;
	if (is_mangled(symbol) && cplus_demangle_v3_callback(symbol, DMGL_ANSI, append, &out) && out.length)
		return;
	out.length = 0;
	append(symbol, strlen(symbol), &out);
}

const char *demangle(const char *symbol, struct readable_name *out)
{
	const char *version = strrchr(symbol, '@');
	char bare[NAME_BYTES_MAX];

	snprintf(bare, sizeof(bare), "%s", symbol);
	drop_suffixes(bare);
	AUTO_FREE char *decoded = language_name(bare);

	expand(decoded ? decoded : bare, out->text);
	if (version && strcmp(version, PLT_SUFFIX) == 0)
		memcpy(out->text + strlen(out->text), PLT_SUFFIX, sizeof(PLT_SUFFIX));
	return out->text;
}
