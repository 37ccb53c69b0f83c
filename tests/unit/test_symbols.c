// Symbol tables, demangling, kallsyms and the files of JIT runtimes.
#include "base/number.h"
#include "runtimes/runtime.h"
#include "symbols/demangle.h"
#include "symbols/jitdump.h"
#include "symbols/kallsyms.h"
#include "symbols/kernel_names.h"
#include "symbols/language_names.h"
#include "symbols/perf_map.h"
#include "symbols/symbol_table.h"

#include "support/random.h"
#include "support/unit.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

static const char *name_at(struct symbol_table *table, uint64_t address)
{
	return symbol_table_find(table, address, NULL) ?: "";
}

static const char *code_at(const struct jit_code *code, uint64_t address, uint64_t time_ns)
{
	const struct jit_piece *piece = jit_code_find(code, address, time_ns);

	return piece ? piece->name : "";
}

TEST(a_gap_has_no_name_and_a_label_stops_at_the_next_symbol)
{
	AUTO(symbol_table) struct symbol_table table = {0};

	symbol_table_add(&table, 300, 100, "outer", RANK_GLOBAL);
	symbol_table_add(&table, 320, 10, "inner", RANK_LOCAL);
	symbol_table_add(&table, 350, 1000, "loop", RANK_LABEL);
	symbol_table_add(&table, 100, 1000, "label", RANK_LABEL);
	symbol_table_add(&table, 200, 10, "short", RANK_LOCAL);
	symbol_table_clip_labels(&table);
	assert_string_equal(name_at(&table, 99), "");
	assert_string_equal(name_at(&table, 199), "label");
	assert_string_equal(name_at(&table, 209), "short");
	assert_string_equal(name_at(&table, 210), "");
	assert_string_equal(name_at(&table, 325), "inner");
	assert_string_equal(name_at(&table, 360), "outer");
}

TEST(the_public_alias_wins)
{
	AUTO(symbol_table) struct symbol_table table = {0};

	symbol_table_add(&table, 16, 8, "__GI___open", RANK_LOCAL);
	symbol_table_add(&table, 16, 8, "open64", RANK_WEAK);
	symbol_table_add(&table, 16, 8, "open", RANK_WEAK);
	symbol_table_add(&table, 16, 8, "__open", RANK_GLOBAL);
	assert_string_equal(name_at(&table, 20), "open");
}

TEST(symbols_read_as_their_authors_wrote_them)
{
	static const char *const cases[][2] = {
		{"clock_nanosleep@@GLIBC_2.17", "clock_nanosleep"},
		{"finish_task_switch.isra.0", "finish_task_switch"},
		{"parse.part.0.cold", "parse"},
		{"main.part.String", "main.part.String"},
		{"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector<int, std::allocator<int> >::push_back"},
		{"_Znwm@plt", "operator new@plt"},
		{"_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write"},
		{"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
		{"_Z9short", "_Z9short"},
		{"camlStdlib__List__map_236", "Stdlib.List.map"},
		{"camlStdlib__List.map_236", "Stdlib.List.map"},
		{"camlStdlib__$5e$5e_444", "Stdlib.^^"},
		{"camlLedger__fun_866", "Ledger.fun_866"},
		{"caml_alloc_string", "caml_alloc_string"},
		{"_D6ledger4Book5tallyMxFlZv", "ledger.Book.tally"},
		{"_D6ledger6settleFiZ5innerMFZv", "ledger.settle.inner"},
		{"_D6ledger__T3sumTiZQhFiZi", "ledger.sum!(int).sum"},
		{"_DYNAMIC", "_DYNAMIC"},
		{"__ledger_MOD_tally.part.0", "ledger::tally"},
		{"P$LEDGER_$$_TALLY", "LEDGER.TALLY"},
		{"SYSTEM_$$_POS$CHAR$VARIANT$$INT64", "SYSTEM.POS"},
		{"CLASSES$_$TLIST_$__$$_ADD$POINTER$$LONGINT", "CLASSES.TLIST.ADD"},
		{"P$LEDGER$_$SETTLE$LONGINT_$$_INNER", "LEDGER.SETTLE.INNER"},
		{"uv__run", "uv__run"},
	};
	struct readable_name name;

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_string_equal(demangle(cases[i][0], &name), cases[i][1]);
}

TEST(adas_symbols_lose_their_marks)
{
	static const char *const cases[][2] = {
		{"_ada_ledger", "ledger"},
		{"ledger__tally.1", "ledger.tally"},
		{"ada__text_io__write__2", "ada.text_io.write"},
		{"system__val__two_prodXnnb", "system.val.two_prod"},
		{"vectors__Omultiply__2", "vectors.\"*\""},
		{"server__workerTK__serve", "server.worker.serve"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE char *name = language_name_of_ada(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
	assert_null(language_name_of_ada("__gnat_malloc"));
}

// Each map's type holds the one before it twice, by reference.
TEST(a_d_symbol_that_doubles_at_each_step_stays_mangled)
{
	char symbol[1024] = "_D1fFHiiHQeQg";
	struct readable_name name;

	for (int i = 0; i < 60; i++)
		snprintf(symbol + strlen(symbol), 16, "HQgQi");
	snprintf(symbol + strlen(symbol), 16, "Zv");
	assert_string_equal(demangle(symbol, &name), symbol);
	assert_string_equal(demangle("_D1fFHiiHQeQgHQgQiZv", &name), "f");
}

TEST(a_symbol_that_doubles_at_each_step_is_cut)
{
	char symbol[1024] = "_Z1fI1AIiiE";
	struct readable_name name;

	for (const char *step = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *step; step++)
		snprintf(symbol + strlen(symbol), 16, "S0_IS%c_S%c_E", *step, *step);
	snprintf(symbol + strlen(symbol), 16, "Evv");
	size_t length = strlen(demangle(symbol, &name));
	assert_in_range(length, NAME_BYTES_MAX - 16, NAME_BYTES_MAX - 1);
	assert_string_equal(name.text + length - 3, "...");
}

TEST(kallsyms_gives_functions_their_extents)
{
	AUTO(kallsyms) struct kallsyms symbols = {0};

	kallsyms_take_text(&symbols, copy_string("ffffffff81000000 T _text\n"
						 "ffffffff81000000 T __sched_text_start\n"
						 "ffffffff81000000 t __schedule\n"
						 "ffffffff81000100 T __pfx_schedule\n"
						 "ffffffff81000110 t alias\n"
						 "ffffffff81000110 T schedule\n"
						 "ffffffff81000110 T __do_schedule\n"
						 "ffffffff81000200 T _etext\n"
						 "ffffffff82000000 D jiffies\n"
						 "ffffffffc0001100 t last\t[ext4]\n"
						 "ffffffffc0001000 t first\t[ext4]\n"
						 "ffffffffc0005000 t other\t[xfs]"));
	assert_int_equal(symbols.text_address, 0xffffffff81000000);
	assert_string_equal(kallsyms_find(&symbols, 0xffffffff81000010), "__schedule");
	assert_string_equal(kallsyms_find(&symbols, 0xffffffff810001ff), "schedule");
	assert_null(kallsyms_find(&symbols, 0xffffffff80ffffff));
	assert_null(kallsyms_find(&symbols, 0xffffffff81000100));
	assert_null(kallsyms_find(&symbols, 0xffffffff81000200));
	assert_null(kallsyms_find(&symbols, 0xffffffff82000000));
	assert_string_equal(kallsyms_find(&symbols, 0xffffffffc00010ff), "first");
	assert_string_equal(kallsyms_find(&symbols, 0xffffffffc0001100), "last");
	assert_null(kallsyms_find(&symbols, 0xffffffffc0003000));
	assert_string_equal(kallsyms_find(&symbols, 0xffffffffc0005fff), "other");
	assert_null(kallsyms_find(&symbols, 0xffffffffc0006000));
}

TEST(hidden_kernel_addresses_name_nothing_and_are_explained)
{
	struct kernel_names *names = kernel_names_new();

	kernel_names_use(names, copy_string("0000000000000000 T _text\n0000000000000000 T schedule\n"));
	assert_null(kernel_names_find(names, 0xffffffff81000000));
	assert_non_null(strstr(kernel_names_problem(names), "kptr_restrict"));
	kernel_names_free(names);
}

TEST(jit_code_agrees_with_a_search_of_every_piece)
{
	AUTO(jit_code) struct jit_code code = {0};
	uint64_t seed = 1;

	for (uint64_t time_ns = 0; time_ns < 500; time_ns++) {
		uint64_t start = random_below(&seed, 1 << 22),
			 size = 1 + random_below(&seed, 1 << time_ns % 22);

		jit_code_add(&code, (struct jit_piece){start, size, time_ns, "f"}, 1);
	}
	for (int i = 0; i < 5000; i++) {
		uint64_t address = random_below(&seed, 1 << 23), time_ns = random_below(&seed, 500);
		const struct jit_piece *expected = NULL;

		vector_for_each (piece, &code.pieces)
			if (address - piece->start < piece->size && (!expected || piece->since_ns <= time_ns))
				expected = piece;
		assert_ptr_equal(jit_code_find(&code, address, time_ns), expected);
	}
}

TEST(a_perf_map_may_be_typed_and_half_written)
{
	static const char text[] = "\xef\xbb\xbf"
				   "1000 10 plain name\r\n\r\n"
				   "  0x2000\t0X1F   spaced out  \n"
				   "not a line\n"
				   "11111111111111111 1 too wide\n"
				   "3000 10 unfinis";
	AUTO(jit_code) struct jit_code code = {0};
	struct cursor in = cursor_over(text, strlen(text));

	assert_int_equal(perf_map_parse(&code, &in, 0, false), 2);
	assert_string_equal(code_at(&code, 0x100f, 0), "plain name");
	assert_string_equal(code_at(&code, 0x1010, 0), "");
	assert_string_equal(code_at(&code, 0x201e, 0), "spaced out");
	assert_string_equal(code_at(&code, 0x3000, 0), "");
	assert_int_equal(perf_map_parse(&code, &in, 0, true), 0);
	assert_string_equal(code_at(&code, 0x3000, 0), "unfinis");
}

TEST(a_jitdump_gives_the_same_however_its_bytes_arrive)
{
	// A header; "f" loaded at 0x1000; the same moved to 0x2000; "g" loaded at 0x1000.
	static const uint64_t words[][8] = {
		{0x14a695444, 64},
		{UINT64_C(64) << 32, 10, 0, 0x1000, 0x1000, 6, 0, 'f'},
		{UINT64_C(64) << 32 | 1, 20, 0, 0x2000, 0x1000, 0x2000, 6, 0},
		{UINT64_C(64) << 32, 30, 0, 0x1000, 0x1000, 6, 1, 'g'},
	};

	for (size_t cut = 0; cut <= sizeof(words); cut++) {
		AUTO(jit_code) struct jit_code code = {0};
		struct jitdump dump = {0};
		struct cursor in = cursor_over(words, cut);

		assert_true(jitdump_parse(&dump, &code, &in, NULL));
		in.size = sizeof(words);
		assert_true(jitdump_parse(&dump, &code, &in, NULL));
		assert_string_equal(code_at(&code, 0x1000, 15), "f");
		assert_string_equal(code_at(&code, 0x2005, 25), "f");
		assert_string_equal(code_at(&code, 0x1000, 35), "g");
	}
}

TEST(v8_names_lose_their_tier)
{
	static const char *const cases[][3] = {
		{"JS:*parse /my app/a.js:12:3", "parse (a.js)", "/my app/a.js"},
		{"LazyCompile:~parse /a.js:12", "parse (a.js)", "/a.js"},
		{"JS:^get size node:internal/url:12:1", "get size (node:internal/url)", "node:internal/url"},
		{"JS:+ file:///a.mjs:12:1", "(anonymous a.mjs:12)", "/a.mjs"},
		{"JS:*get /a/node_modules/b/node_modules/c/d.js:12:1", "get (c/d.js)",
		 "/a/node_modules/b/node_modules/c/d.js"},
		{"JS:*get /a/users/index.js:12:1", "get (users/index.js)", "/a/users/index.js"},
	};
	struct jit_name storage;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct location location = runtimes_parse_jit_name(cases[i][0], &storage);

		assert_string_equal(location.function, cases[i][1]);
		assert_string_equal(location.file, cases[i][2]);
		assert_int_equal(location.line, 12);
	}
	assert_string_equal(runtimes_parse_jit_name("int A.f(int, long)", &storage).function,
			    "int A.f(int, long)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_gap_has_no_name_and_a_label_stops_at_the_next_symbol),
		cmocka_unit_test(the_public_alias_wins),
		cmocka_unit_test(symbols_read_as_their_authors_wrote_them),
		cmocka_unit_test(adas_symbols_lose_their_marks),
		cmocka_unit_test(a_d_symbol_that_doubles_at_each_step_stays_mangled),
		cmocka_unit_test(a_symbol_that_doubles_at_each_step_is_cut),
		cmocka_unit_test(kallsyms_gives_functions_their_extents),
		cmocka_unit_test(hidden_kernel_addresses_name_nothing_and_are_explained),
		cmocka_unit_test(jit_code_agrees_with_a_search_of_every_piece),
		cmocka_unit_test(a_perf_map_may_be_typed_and_half_written),
		cmocka_unit_test(a_jitdump_gives_the_same_however_its_bytes_arrive),
		cmocka_unit_test(v8_names_lose_their_tier),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
