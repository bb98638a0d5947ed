/* What /metrics says, and the addresses that --listen takes. */
#include "tests/unit/support/made_run.h"

#include "serve/address.h"
#include "serve/metrics.h"

#define LABELS(name) "{function=\"" name "\",module=\"\",program=\"engine\""

struct served {
	struct history *history;
	struct metrics *metrics;
	char *text;
};

static struct served start_serving(void)
{
	return (struct served){ made_history(1), metrics_create(), NULL };
}

/* Takes the interval. The result lasts until the next scrape. */
static const char *scrape_after(struct served *served, struct interval *interval)
{
	size_t size;

	history_add(served->history, interval_copy(interval));
	history_reset(served->history);
	metrics_add(served->metrics, served->history, interval);
	interval_destroy(interval);
	free(served->text);

	FILE *out = open_memstream(&served->text, &size);

	metrics_write(served->metrics, out);
	fclose(out);
	return served->text;
}

static void stop_serving(struct served *served)
{
	free(served->text);
	metrics_destroy(served->metrics);
	history_destroy(served->history);
}

static size_t count_of(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

TEST(a_count_is_shown_only_while_it_is_whole)
{
	struct served served = start_serving();
	struct interval *interval = made_interval(served.history);

	vec_push(&interval->changes, { SERVE, CHANGE_TRACED, 0, true, NULL });
	assert_contains(scrape_after(&served, interval),
			"proftop_calls_total" LABELS("serve") "} 0\n");

	interval = made_interval(served.history);
	made_calls(interval, SERVE_NODE, 1, 5);
	assert_contains(scrape_after(&served, interval),
			"proftop_calls_total" LABELS("serve") "} 10\n");
	assert_contains(served.text, LABELS("serve") ",le=\"0.0008\"} 0\n");
	assert_contains(served.text, LABELS("serve") ",le=\"0.0025\"} 5\n");
	assert_contains(served.text, LABELS("serve") ",le=\"0.0032\"} 10\n");
	assert_contains(served.text, "_sum" LABELS("serve") "} 0.020000000\n");
	assert_contains(served.text, "proftop_cpu_seconds_total" LABELS("main") "} 0.020000000\n");
	assert_contains(served.text, "self_cpu_seconds_total" LABELS("main") "} 0.000000000\n");
	assert_int_equal(count_of(served.text, "proftop_estimated_calls_total{"), 0);

	interval = made_interval(served.history);
	vec_push(&interval->changes, { SERVE, CHANGE_PARKED, interval->start_ns + 1, true, NULL });
	assert_int_equal(count_of(scrape_after(&served, interval), "proftop_calls_total{"), 0);

	interval = made_interval(served.history);
	made_calls(interval, SERVE_NODE, 1, 1);
	vec_push(&interval->estimates, { SERVE, 1000, 50, 2, MILLISECOND, 0, false });
	vec_push(&interval->estimates, { STEADY, 7, 0, 0, MILLISECOND, 0, true });
	assert_contains(scrape_after(&served, interval),
			"estimated_calls_total" LABELS("serve") "} 1010\n");
	assert_int_equal(count_of(served.text, "_calls_total{"), 1);
	stop_serving(&served);
}

TEST(calls_that_bursts_have_changed_are_in_no_histogram)
{
	struct served served = start_serving();

	for (int has_reaction = 0; has_reaction < 2; has_reaction++) {
		struct interval *interval = made_interval(served.history);

		vec_push(&interval->changes,
			 { SERVE, CHANGE_PARKED, interval->start_ns, true, NULL });
		vec_push(&interval->estimates, { SERVE, 10, .counted_calls = 10 });
		made_calls(interval, SERVE_NODE, 1, 5);
		if (has_reaction)
			vec_push(&interval->evidence,
				 { SERVE, .kind = EVIDENCE_REACTION, .doubt = SECOND });
		assert_contains(scrape_after(&served, interval), "_count" LABELS("serve") "} 10\n");
	}
	stop_serving(&served);
}

TEST(recursion_counts_once_and_programs_are_apart)
{
	struct served served = start_serving();
	struct interval *interval = made_interval(served.history);

	vec_push(&interval->nodes, { SERVE_NODE, SERVE });
	vec_push(&interval->processes, { 2, 200, 100, string_copy("sh"), string_copy("da\"sh\\") });
	made_thread(interval, 2, 0, 0);
	vec_last(&interval->threads)->process = 2;
	for (uint32_t thread = 1; thread <= 2; thread++)
		vec_push(&interval->times,
			 { .node = STEADY_NODE + 1, .thread = thread, .wait_ns = thread * SECOND });
	assert_contains(scrape_after(&served, interval),
			"wall_seconds_total" LABELS("serve") "} 1.000000000\n");
	assert_contains(served.text, "wall_seconds_total{function=\"serve\",module=\"\","
				     "program=\"da\\\"sh\\\\\"} 2.000000000\n");
	stop_serving(&served);
}

TEST(a_function_without_calls_counts_under_the_program_that_runs_its_module)
{
	struct served served = start_serving();
	struct interval *interval = made_interval(served.history);

	made_process(interval, 1, "make", "make");
	made_process(interval, 2, "cc1 a.c", "cc1");
	made_thread(interval, 2, 0, 0);
	vec_last(&interval->threads)->process = 2;
	vec_each(info, &interval->functions)
		info->module_number = 1;
	vec_push(&interval->changes, { STEADY, CHANGE_TRACED, 0, true, NULL });
	vec_push(&interval->times, { .node = SERVE_NODE, .thread = 2, .cpu_ns = SECOND });
	assert_contains(scrape_after(&served, interval),
			"proftop_calls_total{function=\"steady\",module=\"\",program=\"cc1\"} 0\n");
	assert_int_equal(count_of(served.text, "_calls_total{"), 1);
	stop_serving(&served);
}

#define CROWD 2000

/* Function `number` of the crowd takes this long. */
static void add_to_crowd(struct interval *interval, uint32_t number, uint64_t ns)
{
	vec_push(&interval->times, { .node = STEADY_NODE + 1 + number, .thread = 1, .cpu_ns = ns });
}

TEST(series_are_bounded_and_one_that_comes_back_has_not_fallen)
{
	struct served served = start_serving();
	struct interval *interval = made_interval(served.history);

	for (uint32_t i = 0; i < CROWD; i++) {
		vec_push(&interval->functions,
			 { .id = STEADY + 1 + i, .name = string_format("f%u", i) });
		vec_push(&interval->nodes, { ROOT_NODE, STEADY + 1 + i });
		vec_push(&interval->changes, { STEADY + 1 + i, CHANGE_TRACED, 0, i == 1, NULL });
		add_to_crowd(interval, i, i ? i : SECOND);
	}
	assert_contains(scrape_after(&served, interval), LABELS("f0") "} 1.000000000\n");
	assert_contains(served.text, LABELS("f1"));
	assert_contains(served.text, "proftop_omitted_functions 1700\n");
	assert_int_equal(count_of(served.text, "proftop_wall_seconds_total{"), MAX_SHOWN_SERIES);
	assert_int_equal(count_of(served.text, "_count{"), MAX_SHOWN_HISTOGRAMS);

	interval = made_interval(served.history);
	for (uint32_t i = 2; i < CROWD; i++)
		add_to_crowd(interval, i, 5 * SECOND);
	assert_int_equal(count_of(scrape_after(&served, interval), LABELS("f0")), 0);

	interval = made_interval(served.history);
	add_to_crowd(interval, 0, 30 * SECOND);
	assert_contains(scrape_after(&served, interval), LABELS("f0") "} 31.000000000\n");
	stop_serving(&served);
}

TEST(addresses)
{
	static const struct {
		const char *given;
		const char *meant;
		bool is_loopback;
	} cases[] = {
		{ "9464", "127.0.0.1:9464", true },
		{ "[::1]:80", "[::1]:80", true },
		{ "[::ffff:127.0.0.1]:80", "[::ffff:127.0.0.1]:80", true },
		{ "[::]:80", "[::]:80", false },
		{ "0.0.0.0:0", "0.0.0.0:0", false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct address address;
		struct error error;

		assert_int_equal(address_parse(&address, cases[i].given, &error), 0);
		assert_string_equal(address_text(&address).text, cases[i].meant);
		assert_int_equal(address_is_loopback(&address), cases[i].is_loopback);
	}
}
