/* The VALUE of --counter and --split, and which values get rows. */
#include "tests/unit/support/support.h"

#include "analysis/tracing/splits.h"
#include "model/sql.h"

static struct value parsed(const char *text)
{
	struct value value;
	struct error error;

	if (value_parse(&value, text, &error))
		fail_msg("%s", error.message);
	return value;
}

TEST(strings_and_tuples_are_parsed)
{
	struct value value = parsed("str(arg2+0x100)");
	const struct term *string = value_string(&value);

	assert_true(string->source == TERM_STRING && string->argument == 1 &&
		    string->offset == 256 && !string->is_indirect);
	value = parsed("*arg3/i32, arg1,SQL(*(arg6+16))");
	string = value_string(&value);
	assert_true(value.is_tuple && value.count == 3 && value_pointees(&value) == 1 << 2);
	assert_true(string->source == TERM_SQL && string->argument == 5 && string->offset == 16 &&
		    string->is_indirect);
}

TEST(a_product_is_an_error_unless_every_term_is_a_count)
{
	const struct call_arguments arguments = {
		.values = { 0x12345678ffffffffULL, 3, 0, 0, 1ULL << 62 },
		.pointees = { [2] = 0x7777777700000005ULL, [3] = 7 },
		.unreadable = 1 << 3,
	};
	static const struct {
		const char *text;
		int64_t product;
	} cases[] = { { "1", 1 },
		      { "arg1/i32", -1 },
		      { "arg1/u32", UINT32_MAX },
		      { "2**arg3/i32*arg2", 30 },
		      { "2 * *arg3/u32 * arg2", 30 },
		      { "arg1/i32*arg1/i32", -1 },
		      { "*arg4", -1 },
		      { "arg5*arg5", -1 },
		      { "0x10*ret/i32", 64 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct value value = parsed(cases[i].text);

		assert_int_equal(value_multiply(&value, &arguments, 0xff00000004ULL),
				 cases[i].product);
	}
}

TEST(what_is_no_value_is_refused)
{
	static const char *const texts[] = {
		"",
		"arg0",
		"arg12",
		"arg1*",
		"arg1,",
		"**arg1",
		"*ret",
		"*1",
		"arg1/i320",
		"arg1,arg2*arg3",
		"str(*arg1+8)",
		"str(*(arg1+8)",
		"str(arg1+)",
		"9999999999999999999",
		"str(arg1),sql(arg2)",
		"1*1*1*1*1*1*1*1*1",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (!value_parse(&(struct value){ 0 }, texts[i], &(struct error){ 0 }))
			fail_msg("'%s' was taken", texts[i]);
}

TEST(sql_loses_its_literals_and_nothing_else)
{
	static const char *const cases[][2] = {
		{ "UPDATE t1 SET a = a + -4312 WHERE id = 7;",
		  "UPDATE t1 SET a = a + ? WHERE id = ?" },
		{ "select a-1, b - 2, (c)-3, -4 from t", "select a-?, b - ?, (c)-?, ? from t" },
		{ "SELECT -1 BETWEEN -2.5e-3 AND -.5", "SELECT ? BETWEEN ? AND ?" },
		{ "values ('it''s', E'a\\'b', 'c:\\', x'1f', 0x1F)", "values (?, ?, ?, ?, ?)" },
		{ "select $1, $$a'b$$, $t$ $$ $t$, \"col 1\", `2`",
		  "select $1, ?, ?, \"col 1\", `2`" },
		{ " /* id 7 */ select\n\t1 -- it's 2\n , größe2", "select ? , größe2" },
		{ "select 'cut off", "select ?" },
		{ "select /* cut off", "select" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *text = string_copy(cases[i][0]);

		sql_remove_literals(text);
		assert_string_equal(text, cases[i][1]);
		free(text);
	}
}

struct splitter {
	struct splits splits;
	struct module_store *modules;
	pattern_list own;
	struct describer *describer;
	struct interval *interval;
	uint64_t now;
};

static void open_splitter(struct splitter *splitter)
{
	*splitter = (struct splitter){ .modules = module_store_create(NULL),
				       .interval = NEW(struct interval) };
	splitter->describer = describer_create(splitter->modules, &splitter->own);
}

static void close_splitter(struct splitter *splitter)
{
	module_store_destroy(splitter->modules);
	interval_destroy(splitter->interval);
	describer_destroy(splitter->describer);
	splits_free(&splitter->splits);
}

/* Returns whether the call went to the value's own row. */
static bool call_with(struct splitter *splitter, uint64_t value, uint64_t ns)
{
	char *label = string_format("%llu", (unsigned long long)value);
	struct split_choice choice =
		splits_choose(&splitter->splits, splitter->describer, label, splitter->now);

	describer_hand_over(splitter->describer, splitter->interval);
	const struct function_info *rows = splitter->interval->functions.items;

	*choice.weight_ns += ns;
	splitter->now += ns;
	free(label);
	return !strstr(rows[choice.row - FIRST_SPLIT_ID].name, "[other]");
}

TEST(a_heavy_value_gets_a_row_among_any_number_of_light_ones)
{
	struct splitter splitter;
	uint64_t unique = 1000, own = 0;

	open_splitter(&splitter);
	for (int round = 0; round < 50; round++) {
		for (int i = 0; i < 5000; i++)
			call_with(&splitter, unique++, 10 * MICROSECOND);
		for (uint64_t heavy = 0; heavy < 10; heavy++)
			own += call_with(&splitter, heavy, MILLISECOND);
	}
	assert_int_equal(own, 49 * 10);
	assert_int_equal(describer_count_splits(splitter.describer), 64 + 1 + 10);
	assert_int_equal(splitter.interval->split_changes.count, 2 * 10);
	close_splitter(&splitter);
}

TEST(rows_follow_a_load_that_moves_on_and_stay_few)
{
	struct splitter splitter;
	uint64_t seed = 1;

	open_splitter(&splitter);
	while (splitter.now < 3600 * SECOND)
		call_with(&splitter, random_below(&seed, 5000),
			  random_below(&seed, 40 * MILLISECOND));
	assert_in_range(describer_count_splits(splitter.describer), 65, 65 + 256 + 60 * 16);
	for (uint64_t end = splitter.now + 70 * SECOND; splitter.now < end;)
		call_with(&splitter, 777, 20 * MILLISECOND);
	assert_true(call_with(&splitter, 777, 0));
	close_splitter(&splitter);
}
