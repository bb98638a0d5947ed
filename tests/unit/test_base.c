#include "tests/unit/support/support.h"

#include "base/text.h"

TEST(durations_read_well_at_every_boundary)
{
	static const struct {
		uint64_t ns;
		const char *text;
	} cases[] = {
		{ 0, "0 ns" },
		{ 999, "999 ns" },
		{ 1000, "1.00 us" },
		{ 9994, "9.99 us" },
		{ 9996, "10.0 us" },
		{ 99960, "100 us" },
		{ 999499, "999 us" },
		{ 999500, "1.00 ms" },
		{ 999999999, "1.00 s" },
		{ 599 * SECOND, "599 s" },
		{ 600 * SECOND, "10.0 min" },
		{ 2 * HOUR, "2.00 h" },
		{ 5000 * HOUR, "5000 h" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(units_duration(cases[i].ns).text, cases[i].text);
}

TEST(rates_bytes_and_fixed_units)
{
	assert_string_equal(units_rate(0).text, "0");
	assert_string_equal(units_rate(0.001).text, "<0.01");
	assert_string_equal(units_rate(1.95).text, "1.95");
	assert_string_equal(units_rate(999.7).text, "1.00 k");
	assert_string_equal(units_rate(3e9).text, "3.00 G");
	assert_string_equal(units_count(99999).text, "99999");
	assert_string_equal(units_bytes(1e9, "/s").text, "954 MiB/s");
	assert_string_equal(units_bytes(0x1p30, "").text, "1.00 GiB");
	assert_string_equal(units_bytes(1010, "").text, "0.99 KiB");
	assert_string_equal(units_duration_in(1500, (struct time_format){ UNIT_MS, 0 }).text,
			    "0.00150 ms");
	assert_string_equal(units_duration_in(SECOND, (struct time_format){ UNIT_US, 0 }).text,
			    "1000000 us");
	assert_string_equal(
		units_duration_in(1000, (struct time_format){ UNIT_CYCLES, 2500000000 }).text,
		"2.50 kcy");
	assert_string_equal(units_duration_in(1000, (struct time_format){ UNIT_CYCLES, 0 }).text,
			    "-");
	assert_string_equal(units_moment(59999 * MILLISECOND).text, "1:00.00");
	assert_string_equal(units_moment(HOUR + 3 * SECOND).text, "1:00:03");
}

TEST(times_are_parsed_or_refused)
{
	static const char *const bad[] = { "",	    "s",	 "-1",	"1e3",		"1,5s",
					   "1.2.3", "5 parsecs", "nan", "999999999999h" };
	uint64_t ns;

	assert_true(units_parse_duration("250us", &ns) && ns == 250 * MICROSECOND);
	assert_true(units_parse_duration("1.5S", &ns) && ns == 1500 * MILLISECOND);
	assert_true(units_parse_duration(".01", &ns) && ns == 10 * MILLISECOND);
	assert_true(units_parse_duration("2m", &ns) && ns == 2 * MINUTE);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(units_parse_duration(bad[i], &ns));
}

TEST(cleaning_leaves_only_harmless_text)
{
	static const char *const cases[][2] = {
		{ "plain::größe<名前>", "plain::größe<名前>" },
		{ "\033[2J\n", "\\x1b[2J\\x0a" },
		{ "\xc2\x9b", "\\xc2\\x9b" },
		{ "\xff\xc0\x80", "\\xff\\xc0\\x80" },
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },
		{ "a\xe2\x80\xa8", "a\\xe2\\x80\\xa8" },
		{ "cut\xe2\x82", "cut\\xe2\\x82" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *clean = text_clean(cases[i][0]);

		assert_string_equal(clean, cases[i][1]);
		free(clean);
	}
}

TEST(fuzzy_search_prefers_the_closer_name)
{
	assert_true(text_fuzzy_score("setcomm", "setCommand") >
		    text_fuzzy_score("setcomm", "msetCommand"));
	assert_true(text_fuzzy_score("setcomm", "msetCommand") >
		    text_fuzzy_score("setcomm", "setnxCommand"));
	assert_true(text_fuzzy_score("setcomm", "setnxCommand") >= 0);
	assert_int_equal(text_fuzzy_score("setcomm", "getCommand"), -1);
	assert_int_equal(text_distance("kitten", "Sitting"), 3);
}

TEST(the_map_agrees_with_an_array)
{
	uint64_t seed = 1, model[500] = { 0 };
	struct map map = { 0 };

	for (int step = 0; step < 100000; step++) {
		uint64_t key = random_below(&seed, ARRAY_SIZE(model)),
			 other = random_below(&seed, ARRAY_SIZE(model));

		model[key] = random_below(&seed, 3);
		map_put(&map, key << 20, model[key]);
		assert_int_equal(map_get(&map, other << 20), model[other]);
	}
	map_free(&map);
}

static int compare_values(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

TEST(percentiles_are_within_two_percent_and_survive_packing)
{
	for (uint64_t round = 0, seed = 7; round < 40; round++) {
		struct histogram histogram = { 0 }, copy = { 0 };
		byte_list packed = { 0 };
		uint64_t values[300];

		for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
			values[i] = random_below(&seed, 2ULL << random_below(&seed, round + 1));
			histogram_add(&histogram, values[i]);
		}
		histogram_pack(&histogram, &packed);
		assert_true(histogram_unpack(&copy, packed.items, packed.count));
		qsort(values, ARRAY_SIZE(values), sizeof(*values), compare_values);
		for (unsigned percent = 1; percent <= 100; percent++) {
			uint64_t truth = values[percent * 3 - 1];

			assert_in_range(histogram_percentile(&copy, percent), truth - truth / 50,
					truth + truth / 50);
		}
		assert_false(histogram_unpack(&copy, (const uint8_t *)"\xff\x7f\x01", 3));
		histogram_free(&histogram);
		histogram_free(&copy);
		vec_free(&packed);
	}
	assert_int_equal(histogram_bucket(UINT64_MAX), HISTOGRAM_BUCKETS - 1);
}
