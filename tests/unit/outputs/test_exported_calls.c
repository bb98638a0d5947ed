/* What other tools can compute from exported calls: sums from a trace, quantiles from metrics. */
#include "tests/unit/support/support.h"

#include <math.h>
#include <stdio.h>

#include "serve/metrics.h"

#define CALLS 1000

struct played {
	struct stage stage;
	finished_list calls;
};

/* Calls of one function, which each take from `least_ns` to ten times that, with dear probes. */
static void play_calls(struct played *played, uint64_t least_ns, uint64_t *seed)
{
	struct stage *stage = &played->stage;

	*played = (struct played){ 0 };
	stage_open(stage, AGGREGATE_LIMITS, 1);
	aggregate_destroy(stage->aggregate);
	stage->aggregate = aggregate_create(&(struct aggregate_options){
		.limits = AGGREGATE_LIMITS, .slow_ns = SECOND, .sink = &played->calls });
	stage->probe_cost = 3000;

	struct actor actor = stage_actor(stage, 1, "main");

	stage_call(stage, &actor, "main");
	stage_trace(stage, "leaf");
	for (int i = 0; i < CALLS; i++) {
		stage_call(stage, &actor, "leaf");
		stage_run(stage, &actor, least_ns + random_below(seed, 9 * least_ns));
		stage_return(stage, &actor, 0);
	}
	aggregate_close(stage->aggregate, stage->now, stage->interval);
	history_add(stage->history, interval_copy(stage->interval));
	stage->profile = profile_build(stage->history,
				       &(struct profile_options){ .window.kind = WINDOW_ALL });
}

static void close_played(struct played *played)
{
	stage_close(&played->stage);
	vec_free(&played->calls);
}

TEST(the_calls_of_a_trace_add_up_to_their_row)
{
	struct played played;
	uint64_t seed = 1, sum = 0;

	play_calls(&played, MICROSECOND, &seed);
	assert_int_equal(played.calls.count, CALLS);
	vec_each(call, &played.calls)
		sum += call->net_ns;
	assert_int_equal(sum, row_total(stage_operator(&played.stage, "leaf")));
	close_played(&played);
}

static char *scrape(const struct stage *stage)
{
	struct metrics *metrics = metrics_create();
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	metrics_add(metrics, stage->history, stage->interval);
	metrics_write(metrics, out);
	fclose(out);
	metrics_destroy(metrics);
	return text;
}

/* As Prometheus's histogram_quantile(): linear inside the bucket that holds the rank. */
static double quantile_ns(const char *text, double rank)
{
	double last_bound = 0, last_count = 0;

	while ((text = strstr(text, ",le=\""))) {
		char *rest;
		double bound = strtod(text + strlen(",le=\""), &rest) * SECOND;
		double count = strtod(rest + strlen("\"} "), NULL);

		if (count >= rank)
			return last_bound +
			       (bound - last_bound) * (rank - last_count) / (count - last_count);
		last_bound = bound;
		last_count = count;
		text = rest;
	}
	return INFINITY;
}

TEST(quantiles_from_the_buckets_are_within_28_percent_of_the_reports)
{
	static const unsigned percents[] = { 50, 99 };
	uint64_t seed = 1;

	for (uint64_t least_ns = MICROSECOND; least_ns < SECOND; least_ns *= 3) {
		struct played played;

		play_calls(&played, least_ns, &seed);

		const struct row *row = stage_operator(&played.stage, "leaf");
		char *text = scrape(&played.stage);

		for (size_t i = 0; i < ARRAY_SIZE(percents); i++) {
			double found = quantile_ns(text, CALLS * percents[i] / 100.0);

			assert_true(fabs(found / (double)row_percentile(row, percents[i]) - 1) <
				    0.28);
		}
		free(text);
		close_played(&played);
	}
}
