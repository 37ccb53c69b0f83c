// One decoder for each compiler's spelling. Parameter types and the numbers that make a symbol unique are
// dropped.
#include "symbols/language_names.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/text.h"

// What libiberty may allocate for a D symbol. It has no form that can be stopped when a buffer is full.
enum { D_EXPANSION_BYTES_MAX = 1 << 20 };

// `with` must be no longer than `old`.
static void replace_all(char *text, const char *old, const char *with)
{
	size_t old_length = strlen(old), length = strlen(with);

	for (; (text = strstr(text, old)); text += length)
		memmove(mempcpy(text, with, length), text + old_length, strlen(text + old_length) + 1);
}

// Cuts off a number at the end, with the separator before it.
static void drop_number(char *name, const char *separator)
{
	size_t length = strlen(name), end = length, separator_length = strlen(separator);

	while (end && isdigit((unsigned char)name[end - 1]))
		end--;
	if (end < length && end > separator_length && starts_with(name + end - separator_length, separator))
		name[end - separator_length] = '\0';
}

static bool is_ocaml(const char *symbol)
{
	return starts_with(symbol, "caml") && isupper((unsigned char)symbol[4]) &&
	       (strstr(symbol, "__") || strchr(symbol, '.'));
}

// camlStdlib__List__map_236 up to OCaml 5.0, then camlStdlib__List.map_236. An operator's bytes are like $5e.
static char *ocaml_name(const char *symbol)
{
	char *name = copy_string(symbol + strlen("caml")), *out = name;
	const char *last;

	replace_all(name, "__", ".");
	last = strrchr(name, '.');
	// Only its number tells one anonymous function from another.
	if (!last || !starts_with(last, ".fun_"))
		drop_number(name, "_");
	for (const char *in = name; *in; in++) {
		bool is_escape =
			*in == '$' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2]);
		int byte = is_escape ? (int)strtol((char[]){in[1], in[2], '\0'}, NULL, 16) : 0;

		*out++ = (char)(isgraph(byte) ? byte : *in);
		in += isgraph(byte) ? 2 : 0;
	}
	*out = '\0';
	return name;
}

static bool is_d(const char *symbol)
{
	return starts_with(symbol, "_D") &&
	       (isdigit((unsigned char)symbol[2]) || strcmp(symbol, "_Dmain") == 0);
}

// `Q` and a distance in base 26 repeat an earlier name or type, which may hold such references itself.
static bool d_expansion_is_bounded(const char *symbol)
{
	size_t length = strlen(symbol);
	AUTO_FREE uint64_t *expanded = allocate(length + 1, sizeof(*expanded)); // A bound for each prefix.

	for (size_t i = 0; i < length; i++) {
		const char *digit = symbol + i + 1;
		uint64_t distance = 0, added = 1;

		for (; symbol[i] == 'Q' && isupper((unsigned char)*digit) && distance <= i; digit++)
			distance = (distance + (uint64_t)(*digit - 'A')) * 26;
		distance += (uint64_t)(*digit - 'a');
		if (symbol[i] == 'Q' && islower((unsigned char)*digit) && distance <= i)
			added += isdigit((unsigned char)symbol[i - distance])
					 ? MIN(strtoul(symbol + i - distance, NULL, 10), length)
					 : expanded[i] - expanded[i - distance];
		expanded[i + 1] = expanded[i] + added;
		if (expanded[i + 1] > D_EXPANSION_BYTES_MAX)
			return false;
	}
	return true;
}

// Drops each list of parameters, with the attributes after it. A template's arguments, in `!(...)`, stay.
static void drop_d_parameters(char *name)
{
	char *out = name;
	unsigned depth = 0;
	bool is_dropping = false;

	for (const char *in = name; *in; in++) {
		if (!depth && (*in == '(' || *in == '.'))
			is_dropping = *in == '(' && out > name && out[-1] != '!';
		depth += *in == '(';
		depth -= *in == ')' && depth;
		if (!is_dropping)
			*out++ = *in;
	}
	*out = '\0';
}

static char *d_name(const char *symbol)
{
	char *name = d_expansion_is_bounded(symbol) ? dlang_demangle(symbol, DMGL_NO_OPTS) : NULL;

	if (name)
		drop_d_parameters(name);
	return name;
}

static bool is_fortran(const char *symbol)
{
	return starts_with(symbol, "__") && islower((unsigned char)symbol[2]) && strstr(symbol, "_MOD_");
}

// gfortran's __ledger_MOD_tally, written as GDB does.
static char *fortran_name(const char *symbol)
{
	char *name = copy_string(symbol + strlen("__"));

	replace_all(name, "_MOD_", "::");
	return name;
}

static bool is_pascal(const char *symbol)
{
	return isupper((unsigned char)*symbol) && strstr(symbol, "_$$_");
}

// Free Pascal's UNIT$_$CLASS_$_OUTER$TYPES_$$_NAME$TYPES, where `P$` marks a program. It keeps no lower case.
static char *pascal_name(const char *symbol)
{
	char *name = copy_string(symbol + (starts_with(symbol, "P$") ? strlen("P$") : 0)), *out = name;
	bool is_in_types = false;

	replace_all(name, "_$__$$_", ".");
	replace_all(name, "_$$_", ".");
	replace_all(name, "$_$", ".");
	replace_all(name, "_$_", ".");
	for (const char *in = name; *in; in++) {
		// The compiler's own functions and operators begin with `$`.
		if (*in == '$' && out > name && out[-1] == '.')
			continue;
		is_in_types = *in == '$' || (is_in_types && *in != '.');
		if (!is_in_types)
			*out++ = *in;
	}
	*out = '\0';
	return name;
}

static const struct {
	bool (*recognises)(const char *symbol);
	char *(*decode)(const char *symbol);
} LANGUAGES[] = {
	{is_ocaml, ocaml_name}, {is_d, d_name}, {is_fortran, fortran_name}, {is_pascal, pascal_name}};

bool language_is_mangled(const char *symbol)
{
	for (size_t i = 0; i < COUNT_OF(LANGUAGES); i++)
		if (LANGUAGES[i].recognises(symbol))
			return true;
	return false;
}

char *language_name(const char *symbol)
{
	for (size_t i = 0; i < COUNT_OF(LANGUAGES); i++)
		if (LANGUAGES[i].recognises(symbol))
			return LANGUAGES[i].decode(symbol);
	return NULL;
}

// GNAT's encoding is described in exp_dbug.ads. Ada's own names are all in lower case there.
char *language_name_of_ada(const char *symbol)
{
	static const char *const operators[][2] = {
		{".Oadd", ".\"+\""},    {".Osubtract", ".\"-\""}, {".Omultiply", ".\"*\""},
		{".Odivide", ".\"/\""}, {".Oconcat", ".\"&\""},   {".Oexpon", ".\"**\""},
		{".Oeq", ".\"=\""},     {".Olt", ".\"<\""},       {".Ogt", ".\">\""}};
	bool is_main = starts_with(symbol, "_ada_");

	if (!is_main && (!islower((unsigned char)*symbol) || !strstr(symbol, "__")))
		return NULL;
	char *name = copy_string(symbol + (is_main ? strlen("_ada_") : 0));

	// Marks of nested subprograms and the compiler's copies, of those in a package's body, and of
	// overloads.
	name[strcspn(name, ".$")] = '\0';
	char *body_mark = strrchr(name, 'X');

	if (body_mark && !body_mark[1 + strspn(body_mark + 1, "bn")])
		*body_mark = '\0';
	drop_number(name, "__");
	replace_all(name, "TK__", "."); // A task.
	replace_all(name, "TKB", "");   // Its body.
	replace_all(name, "__", ".");
	for (size_t i = 0; i < COUNT_OF(operators); i++)
		replace_all(name, operators[i][0], operators[i][1]);
	return name;
}
