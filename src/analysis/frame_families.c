// Matches names against the table of frame families.
#include "analysis/frame_families.h"

#include <ctype.h>

#include "analysis/frame_table.h"
#include "base/text.h"

#define WORKED_OUT (UINT64_C(1) << FAMILY_COUNT)
#define ALL_FAMILIES (WORKED_OUT - 1)

#define COMPILER_SUFFIXES "isra constprop part cold lto_priv llvm abi0"

enum { WORD_BYTES_MAX = 32 };

static bool matches(const char *pattern, size_t size, const char *name)
{
	bool any_start = *pattern == '*', any_end = pattern[size - 1] == '*';

	if (!any_start && *pattern != *name)
		return false;
	pattern += any_start;
	size -= any_start + any_end;
	for (const char *at = name; at; at = any_start ? strchr(at + 1, *pattern) : NULL)
		if (strncmp(at, pattern, size) == 0 && (any_end || strchr(".@(< ", at[size])))
			return true;
	return false;
}

static bool is_listed(const char *list, const char *name)
{
	for (const char *end; list && *list && *name; list = end + (*end == ' ')) {
		end = strchrnul(list, ' ');
		if (matches(list, (size_t)(end - list), name))
			return true;
	}
	return false;
}

bool function_is_listed(const struct function *function, const char *list)
{
	return function->named && is_listed(list, function->plain_name);
}

// Copies the next word of a name in lower case, and returns where it ends; or NULL if there is none.
// Words end at anything but a letter, and before a capital that begins one.
static const char *next_word(const char *at, char word[WORD_BYTES_MAX])
{
	size_t size = 0;

	while (*at && !isalpha((unsigned char)*at) && *at != '(' && *at != ' ')
		at++;
	for (; isalpha((unsigned char)*at); at++) {
		if (size && isupper((unsigned char)*at) &&
		    (islower((unsigned char)at[-1]) || islower((unsigned char)at[1])))
			break;
		if (size + 1 < WORD_BYTES_MAX)
			word[size++] = (char)tolower((unsigned char)*at);
	}
	word[size] = '\0';
	return size ? at : NULL;
}

// `push` of `shop::Queue<int>::push(int)`: a class's or module's name says little of what one method does.
static const char *unqualified(const char *name)
{
	const char *start = name;
	unsigned depth = 0;

	for (const char *at = name; *at; at++) {
		depth += strchr("<({", *at) != NULL;
		depth -= depth && strchr(">)}", *at);
		if (!depth && (*at == ':' || *at == '.') && at[1] && !strchr(":.", at[1]) &&
		    !is_listed(COMPILER_SUFFIXES, at + 1) && !isdigit((unsigned char)at[1]))
			start = at + 1;
	}
	return start;
}

// With `all`, whether it has words and none but those listed; otherwise whether it has any of them.
static bool has_words(const char *list, const char *name, bool all)
{
	char word[WORD_BYTES_MAX];
	bool has_any = false;

	while (list && (name = next_word(name, word))) {
		if (is_listed(list, word) != all)
			return !all;
		has_any = all;
	}
	return has_any;
}

family_set families_of_words(const char *name)
{
	family_set found = 0;

	frame_table_for_each (row)
		if (has_words(row->any_word, name, false) || has_words(row->all_words, name, true))
			found |= UINT64_C(1) << row->family;
	return found;
}

family_set families_of_syscall(const char *name)
{
	family_set found = 0;

	// glibc has several names for each: `__GI___libc_read` is `read`.
	name += strspn(name, "_");
	if (starts_with(name, "GI_"))
		name += 2 + strspn(name + 2, "_");
	if (starts_with(name, "libc_"))
		name += strlen("libc_");
	frame_table_for_each (row)
		if (is_listed(row->calls, name))
			found |= UINT64_C(1) << row->family;
	return found;
}

family_set families_of_kernel_function(const char *name, family_set wanted)
{
	family_set found = 0;

	frame_table_for_each (row)
		if ((wanted >> row->family & 1) && is_listed(row->kernel, name))
			found |= UINT64_C(1) << row->family;
	return found;
}

static family_set families_in_kernel(const char *name)
{
	// Entry points are named as `__x64_sys_fsync` is.
	const char *call = starts_with(name, "__") ? strstr(name, "_sys_") : NULL;

	return call ? families_of_syscall(call + strlen("_sys_"))
		    : families_of_kernel_function(name, ALL_FAMILIES);
}

// Java's names, and those of C++ templates, begin with the type that they return.
static const char *without_return_type(const char *name)
{
	const char *start = name;
	unsigned depth = 0;

	for (const char *at = name; *at && (depth || *at != '('); at++) {
		depth += *at == '<';
		depth -= depth && *at == '>';
		if (!depth && *at == ' ' && at[1] != '(')
			start = at + 1;
	}
	return start;
}

static family_set families_in_user_code(const struct function *function)
{
	const char *name = function->named ? without_return_type(function->plain_name) : "";
	const char *binary = module_short_name(function->module);
	family_set found = families_of_syscall(name) | families_of_words(unqualified(name));

	frame_table_for_each (row)
		if ((is_listed(row->user, name) &&
		     (!row->user_within || is_listed(row->user_within, function->file))) ||
		    (is_listed(row->sources, function->file) &&
		     !is_listed(row->not_sources, function->file)) ||
		    (function->kind == FUNCTION_USER && is_listed(row->binaries, binary)))
			found |= UINT64_C(1) << row->family;
	return found;
}

family_set families_of_path(const struct paths *paths, path_id path)
{
	struct function *function = &paths->functions.items[paths->nodes.items[path].function];

	if (!function->families && function->kind != FUNCTION_LABEL)
		function->families =
			WORKED_OUT | (function->kind == FUNCTION_KERNEL ? families_in_kernel(function->name)
									: families_in_user_code(function));
	return function->families & ALL_FAMILIES;
}
