#include "serve/metrics.h"

#include <inttypes.h>

#include "base/clock.h"
#include "serve/series.h"
#include "view/profile.h"

/* A series that is shown gives way only to one this much busier, so that few come and go. */
#define ADVANTAGE_OF_SHOWN 4

struct metrics {
	struct series_set series;
	uint64_t lost_events;
	double overhead_ratio; /* in the last interval */
};

typedef VEC(struct series *) series_list;

struct metrics *metrics_create(void)
{
	return NEW(struct metrics);
}

void metrics_destroy(struct metrics *metrics)
{
	if (metrics)
		series_free(&metrics->series);
	free(metrics);
}

void metrics_add(struct metrics *metrics, const struct history *history,
		 const struct interval *interval)
{
	const struct profile vitals_only = { .history = history,
					     .span.elapsed_ns = interval->length_ns,
					     .span.vitals = interval->vitals };

	series_add(&metrics->series, history, interval);
	metrics->lost_events += interval->vitals.lost_events;
	metrics->overhead_ratio = profile_shown_overhead_percent(&vitals_only) / 100;
}

static double merit(const struct series *series)
{
	return series->recent_ns * (series->is_shown ? ADVANTAGE_OF_SHOWN : 1);
}

/* What the user named and the program has used comes first, and then the busiest. */
static int compare_merits(const void *first, const void *second)
{
	const struct series *a = *(struct series *const *)first,
			    *b = *(struct series *const *)second;
	bool a_is_wanted = a->is_named && (a->calls || a->cpu_ns || a->wait_ns);
	bool b_is_wanted = b->is_named && (b->calls || b->cpu_ns || b->wait_ns);

	if (a_is_wanted != b_is_wanted)
		return COMPARE(b_is_wanted, a_is_wanted);
	return merit(a) != merit(b) ? COMPARE(merit(b), merit(a)) : COMPARE(a, b);
}

static series_list choose_shown(struct series_set *set)
{
	series_list shown = { 0 };

	vec_each(series, &set->list)
		vec_push(&shown, series);
	vec_sort(&shown, compare_merits);
	for (size_t i = 0; i < shown.count; i++)
		shown.items[i]->is_shown = i < MAX_SHOWN_SERIES;
	shown.count = MIN(shown.count, MAX_SHOWN_SERIES);
	return shown;
}

static void write_heading(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_count(FILE *out, const char *name, const struct series *series, uint64_t count)
{
	fprintf(out, "%s{%s} %" PRIu64 "\n", name, series->labels, count);
}

static void write_seconds(FILE *out, const char *name, const struct series *series, uint64_t ns)
{
	fprintf(out, "%s{%s} %" PRIu64 ".%09" PRIu64 "\n", name, series->labels, ns / SECOND,
		ns % SECOND);
}

static void write_times(FILE *out, const series_list *shown)
{
	const char *cpu = "proftop_cpu_seconds_total", *wall = "proftop_wall_seconds_total";
	const char *self = "proftop_self_cpu_seconds_total";

	write_heading(out, cpu, "counter", "Time on a CPU in a function and its callees.");
	vec_each(series, shown)
		if (!(*series)->lacks_time)
			write_seconds(out, cpu, *series, (*series)->cpu_ns);
	write_heading(out, self, "counter", "Time on a CPU in a function, without its callees.");
	vec_each(series, shown)
		if (!(*series)->lacks_time)
			write_seconds(out, self, *series, (*series)->self_cpu_ns);
	write_heading(out, wall, "counter",
		      "Time in a function and its callees, summed over threads.");
	vec_each(series, shown)
		if (!(*series)->lacks_time)
			write_seconds(out, wall, *series, (*series)->cpu_ns + (*series)->wait_ns);
}

static void write_calls(FILE *out, const series_list *shown)
{
	const char *counted = "proftop_calls_total", *estimated = "proftop_estimated_calls_total";

	write_heading(out, counted, "counter",
		      "Calls counted by probes. Absent while they are off.");
	vec_each(series, shown)
		if ((*series)->is_counted)
			write_count(out, counted, *series, (*series)->calls);
	write_heading(out, estimated, "counter",
		      "Calls, estimated where they were not all counted.");
	vec_each(series, shown)
		if ((*series)->is_estimated)
			write_count(out, estimated, *series, (*series)->estimated_calls);
}

/*
 * The same bounds for every function and host, so that histograms can be summed: ten to a power of
 * ten, from 1 us to 10 s. Prometheus interpolates between them, so its quantiles are within 28%.
 */
static void write_buckets(FILE *out, const struct series *series)
{
	static const uint64_t hundredths[] = { 100, 125, 160, 200, 250, 320, 400, 500, 630, 800 };
	const struct histogram *latencies = &series->latencies;
	uint64_t below = 0, decade = MICROSECOND;
	uint32_t next = 0;

	for (size_t step = 0; step <= 7 * ARRAY_SIZE(hundredths); step++) {
		uint64_t bound = decade * hundredths[step % ARRAY_SIZE(hundredths)] / 100;

		for (; next < latencies->length &&
		       histogram_bucket_middle(latencies->bars[next].bucket) <= bound;
		     next++)
			below += latencies->bars[next].count;
		fprintf(out, "proftop_call_duration_seconds_bucket{%s,le=\"%g\"} %" PRIu64 "\n",
			series->labels, (double)bound / SECOND, below);
		if ((step + 1) % ARRAY_SIZE(hundredths) == 0)
			decade *= 10;
	}
	fprintf(out, "proftop_call_duration_seconds_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n",
		series->labels, series->finished);
}

static void write_histograms(FILE *out, const series_list *shown)
{
	size_t count = 0;

	write_heading(out, "proftop_call_duration_seconds", "histogram",
		      "The lengths of the calls that were timed.");
	vec_each(entry, shown) {
		const struct series *series = *entry;
		bool is_timed = series->is_counted || (series->is_estimated && series->finished);

		if (!is_timed || count++ >= MAX_SHOWN_HISTOGRAMS)
			continue;
		write_buckets(out, series);
		write_seconds(out, "proftop_call_duration_seconds_sum", series, series->latency_ns);
		write_count(out, "proftop_call_duration_seconds_count", series, series->finished);
	}
}

void metrics_write(struct metrics *metrics, FILE *out)
{
	series_list shown = choose_shown(&metrics->series);

	write_heading(
		out, "proftop_overhead_ratio", "gauge",
		"What profiling cost the target or its worst-hit thread in the last interval.");
	fprintf(out, "proftop_overhead_ratio %.6f\n", metrics->overhead_ratio);
	write_heading(out, "proftop_lost_events_total", "counter",
		      "Probe hits and samples that did not fit in the ring.");
	fprintf(out, "proftop_lost_events_total %" PRIu64 "\n", metrics->lost_events);
	write_heading(out, "proftop_omitted_functions", "gauge",
		      "Functions that are too light to have series in this scrape.");
	fprintf(out, "proftop_omitted_functions %zu\n", metrics->series.list.count - shown.count);
	write_times(out, &shown);
	write_calls(out, &shown);
	write_histograms(out, &shown);
	vec_free(&shown);
}
