#include "base/units.h"
#include "store/part.h"
#include "tests/unit/support/support.h"

TEST(times_are_read_as_people_type_them)
{
	static const struct {
		const char *text;
		uint64_t ns;
	} cases[] = {
		{ "1h30m", 90 * MINUTE },
		{ "1h 30min 15s", 90 * MINUTE + 15 * SECOND },
		{ "1 hour 30 minutes", 90 * MINUTE },
		{ "1m.5s", MINUTE + 500 * MILLISECOND },
		{ "1s500ms", 1500 * MILLISECOND },
		{ "1m1ms1us1ns", MINUTE + MILLISECOND + MICROSECOND + 1 },
		{ "0h90m", 90 * MINUTE },
		{ "0.1sec", 100 * MILLISECOND },
		{ "10 Seconds", 10 * SECOND },
		{ "5mins", 5 * MINUTE },
		{ "1.5hrs", 90 * MINUTE },
		{ "2d12h", 60 * HOUR },
		{ "20msec", 20 * MILLISECOND },
		{ "250\u00b5s", 250 * MICROSECOND },
		{ "250\u03bcs", 250 * MICROSECOND },
		{ " 30 ", 30 * SECOND },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t ns = 0;

		if (!units_parse_duration(cases[i].text, &ns))
			fail_msg("'%s' was refused", cases[i].text);
		assert_int_equal(ns, cases[i].ns);
	}
}

TEST(times_that_need_a_guess_are_refused)
{
	static const char *const cases[] = { "1h30",   "1 30", "1 30s", "30m1h",    "1m1m",
					     "1h-30m", "1hm",  "1h30x", "1:30",	    "1mo",
					     "1se",    "1h,",  " ",	"46296d24h" };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t ns = 7;

		if (units_parse_duration(cases[i], &ns))
			fail_msg("'%s' was accepted", cases[i]);
		assert_int_equal(ns, 7);
	}
}

TEST(a_moment_is_such_a_time_or_a_time_of_day)
{
	struct moment moment;
	struct error error;

	assert_int_equal(moment_parse(&moment, "1m30s", &error), 0);
	assert_int_equal(moment.kind, MOMENT_AFTER_START);
	assert_int_equal(moment.ns, 90 * SECOND);
	assert_int_equal(moment_parse(&moment, "1:30", &error), 0);
	assert_int_equal(moment.kind, MOMENT_TIME_OF_DAY);
}
