#include "view/measures/measures.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "view/compare/changes.h"
#include "view/latencies.h"
#include "view/measures/marks.h"
#include "view/missing_time.h"

#define EVERYWHERE (IN_TREE | IN_OPERATORS | IN_TEXT_TREE | IN_TEXT_OPERATORS)

static double ratio(double part, uint64_t whole)
{
	return whole ? part / (double)whole : NAN;
}

static double if_known(enum total_kind kind, uint64_t ns)
{
	return kind == TOTAL_IS_UNKNOWN ? NAN : (double)ns;
}

/* For what has no mark that could say that it is a bound. */
static double if_figure(enum total_kind kind, double value)
{
	return kind == TOTAL_IS_FIGURE ? value : NAN;
}

static double total(const struct cell *cell)
{
	return if_known(row_total_kind(cell->row), row_size(cell->row, cell->profile));
}

/* Idle threads would otherwise make every busy row look small. */
static double percent_of_busy(const struct cell *cell, uint64_t ns)
{
	const struct table *tree = &cell->profile->tree;
	const struct row *root = &cell->table->rows.items[0], *top = cell->row;

	if (cell->table != tree)
		return ratio(100.0 * (double)ns, row_size(root, cell->profile));
	while (top->parent)
		top = &tree->rows.items[top->parent];
	if (top->is_idle_group)
		return NAN;
	return ratio(100.0 * (double)ns, row_size(root, cell->profile) - cell->profile->idle_ns);
}

static double share(const struct cell *cell)
{
	return if_figure(row_total_kind(cell->row),
			 percent_of_busy(cell, row_size(cell->row, cell->profile)));
}

static double self(const struct cell *cell)
{
	return if_known(row_self_kind(cell->row), row_self_size(cell->row, cell->profile));
}

static double self_share(const struct cell *cell)
{
	return if_figure(row_self_kind(cell->row),
			 percent_of_busy(cell, row_self_size(cell->row, cell->profile)));
}

static double cpu(const struct cell *cell)
{
	return if_known(row_total_kind(cell->row), cell->row->cpu_ns);
}

static double waiting(const struct cell *cell)
{
	return if_known(row_total_kind(cell->row), cell->row->wait_ns);
}

static double runqueue(const struct cell *cell)
{
	return cell->profile->history->run.lacks_runqueue
		       ? NAN
		       : if_known(row_total_kind(cell->row), cell->row->runqueue_ns);
}

static double team(const struct cell *cell)
{
	return cell->profile->has_teams ? (double)cell->row->team_ns : NAN;
}

static double spin(const struct cell *cell)
{
	return cell->profile->has_teams ? (double)cell->row->spin_ns : NAN;
}

static const char *mark_sampled(const struct cell *cell, double value)
{
	(void)cell;
	return value > 0 ? "~" : "";
}

static double if_traced(const struct cell *cell, uint64_t value)
{
	return row_was_traced(cell->row) ? (double)value : NAN;
}

static double calls(const struct cell *cell)
{
	const struct call_estimate *estimate = &cell->row->estimate;

	/* Its time is in calls that began earlier, as main's did, and "0" would deny them. */
	if (!row_counts(cell->row)->calls && !estimate->least && row_total(cell->row))
		return NAN;
	if (estimate->is_known)
		return round(estimate->calls);
	return row_was_traced(cell->row) ? floor(estimate->least) : NAN;
}

static double call_rate(const struct cell *cell)
{
	if (row_rate_is_own(cell->row) && !isnan(calls(cell)))
		return ratio((double)row_counts(cell->row)->calls * SECOND,
			     cell->row->tracing.traced_ns);
	return ratio(calls(cell) * SECOND, cell->profile->span.elapsed_ns);
}

static double per_caller(const struct cell *cell)
{
	return cell->row->per_caller.calls > 0 ? cell->row->per_caller.calls : NAN;
}

static const char *mark_per_caller(const struct cell *cell, double value)
{
	(void)value;
	return cell->row->per_caller.is_estimate ? "~" : "";
}

static double running(const struct cell *cell)
{
	return row_is_timed_in_part(cell->row) ? NAN
					       : if_traced(cell, row_counts(cell->row)->running);
}

static double slow(const struct cell *cell)
{
	return if_traced(cell, row_counts(cell->row)->slow);
}

static double if_finished(const struct cell *cell, uint64_t value)
{
	return row_has_lengths(cell->row) ? (double)value : NAN;
}

static double least(const struct cell *cell)
{
	return if_finished(cell, row_counts(cell->row)->min_ns);
}

static double mean(const struct cell *cell)
{
	return row_mean_estimate(cell->row);
}

static double p50(const struct cell *cell)
{
	return row_latency(cell->row, 50).ns;
}

static double p99(const struct cell *cell)
{
	return row_latency(cell->row, 99).ns;
}

static double most(const struct cell *cell)
{
	return if_finished(cell, row_counts(cell->row)->max_ns);
}

static double multi_share(const struct cell *cell)
{
	const struct concurrency *seen = cell->row->concurrency;

	return seen && !row_is_timed_in_part(cell->row)
		       ? ratio(100.0 * (double)seen->calls[1], seen->calls[0] + seen->calls[1])
		       : NAN;
}

static double counter_sum(const struct cell *cell)
{
	struct counter_total counted = row_counter(cell->row, cell->counter);

	return counted.sum || counted.errors ? row_counter_estimate(cell->row, cell->counter) : NAN;
}

static double counter_rate(const struct cell *cell)
{
	return ratio(counter_sum(cell) * SECOND, cell->profile->span.elapsed_ns);
}

static double counter_throughput(const struct cell *cell)
{
	return if_figure(row_total_kind(cell->row),
			 ratio(counter_sum(cell) * SECOND, row_total(cell->row)));
}

static const struct measure plain_measures[] = {
	{ "change", "CHANGE", "total time gained or lost, a second or a unit", STYLE_TIME_CHANGE,
	  EVERYWHERE | ONLY_DIFF, 0, change_in_time, NULL },
	{ "change-time", "TIME%", "that change, in percent", STYLE_PERCENT_CHANGE,
	  EVERYWHERE | ONLY_DIFF, 0, change_in_time_percent, NULL },
	{ "change-calls", "CALLS%", "the change in calls, a second or a unit", STYLE_PERCENT_CHANGE,
	  EVERYWHERE | ONLY_DIFF, 0, change_in_calls, mark_change },
	{ "change-p99", "P99%", "the change in p99", STYLE_PERCENT_CHANGE, EVERYWHERE | ONLY_DIFF,
	  0, change_in_p99, mark_change },
	{ "change-noise", "NOISE", "the TIME% that chance alone could give", STYLE_PERCENT_SPREAD,
	  EVERYWHERE | ONLY_DIFF, 0, change_noise_percent, NULL },
	{ "total", "TOTAL", "wall time, callees included", STYLE_TIME, EVERYWHERE | IN_STALL, 0,
	  total, mark_total },
	{ "percent", "%", "total time as a share of all", STYLE_PERCENT,
	  IN_TREE | IN_TEXT_TREE | IN_STALL | REPEATS_ORDER, 3, share, NULL },
	{ "self", "SELF", "wall time, callees left out", STYLE_TIME, EVERYWHERE, 4, self,
	  mark_self },
	{ "share", "SELF%", "self time as a share of all", STYLE_PERCENT,
	  IN_OPERATORS | IN_TEXT_OPERATORS | REPEATS_ORDER, 2, self_share, NULL },
	{ "cpu", "CPU", "total time on the CPU", STYLE_TIME, EVERYWHERE | IN_STALL, 8, cpu,
	  mark_total },
	{ "wait", "WAIT", "total time off the CPU", STYLE_TIME,
	  (EVERYWHERE & ~IN_TEXT_TREE) | IN_STALL, 9, waiting, mark_total },
	{ "runqueue", "RUNQ", "waiting time spent ready to run", STYLE_TIME, IN_STALL, 12, runqueue,
	  mark_total },
	{ "team", "TEAM", "CPU time of a pool's workers on its behalf", STYLE_TIME,
	  IN_OPERATORS | IN_TEXT_OPERATORS | ONLY_TEAMS, 1, team, mark_sampled },
	{ "spin", "SPIN", "CPU time spinning in a pool, its team's too", STYLE_TIME,
	  IN_OPERATORS | IN_TEXT_OPERATORS | ONLY_TEAMS, 2, spin, mark_sampled },
	{ "calls", "CALLS", "calls that began", STYLE_COUNT, EVERYWHERE, 10, calls, mark_count },
	{ "rate", "CALLS/s", "calls a second", STYLE_RATE, IN_TREE | IN_OPERATORS, 1, call_rate,
	  mark_rate },
	{ "per-caller", "/CALLER", "calls for each call of its nearest own caller", STYLE_RATE,
	  IN_TREE | IN_TEXT_TREE | ONLY_REPEATS, 6, per_caller, mark_per_caller },
	{ "running", "OPEN", "calls still running", STYLE_COUNT, 0, 12, running, NULL },
	{ "min", "MIN", "the shortest call", STYLE_TIME, 0, 12, least, mark_min },
	{ "mean", "MEAN", "the mean call", STYLE_TIME, EVERYWHERE & ~IN_TEXT_TREE, 11, mean,
	  mark_latency },
	{ "p50", "P50", "the median call", STYLE_TIME, EVERYWHERE, 3, p50, mark_p50 },
	{ "p99", "P99", "99% of calls are no longer", STYLE_TIME, EVERYWHERE, 5, p99, mark_p99 },
	{ "max", "MAX", "the longest call", STYLE_TIME, EVERYWHERE, 7, most, mark_max },
	{ "slow", "SLOW", "calls of --slow or longer", STYLE_COUNT,
	  IN_OPERATORS | IN_TEXT_OPERATORS, 12, slow, mark_slow },
	{ "multi", "MULTI%", "calls that overlapped another thread's", STYLE_PERCENT,
	  IN_OPERATORS | IN_TEXT_OPERATORS | ONLY_OPERATORS, 13, multi_share, mark_ratio },
};

static const struct measure counter_measures[] = {
	{ "", "", "the counter's sum", STYLE_AMOUNT, EVERYWHERE, 2, counter_sum, mark_counter },
	{ "/s", "/s", "its rate over elapsed time", STYLE_FLOW, EVERYWHERE & ~IN_TEXT_TREE, 3,
	  counter_rate, mark_counter },
	{ "/busy", "/busy", "its throughput over the row's total time", STYLE_FLOW,
	  EVERYWHERE & ~IN_TEXT_TREE, 4, counter_throughput, mark_counter },
};

static const struct measure name_measure = {
	"name", "FUNCTION", "the function's name", STYLE_NAME, EVERYWHERE | IN_STALL, 0, NULL, NULL
};

void fields_list(const string_list *counters, field_list *fields)
{
	for (size_t i = 0; i < ARRAY_SIZE(plain_measures); i++)
		vec_push(fields, { &plain_measures[i], 0 });
	for (uint32_t counter = 0; counter < counters->count; counter++)
		for (size_t i = 0; i < ARRAY_SIZE(counter_measures); i++)
			vec_push(fields, { &counter_measures[i], counter });
	vec_push(fields, { &name_measure, 0 });
}

void fields_of_history(const struct history *history, field_list *fields)
{
	size_t kept = 0;

	fields_list(&history->run.counters, fields);
	vec_each(field, fields)
		if (history->baseline || !(field->measure->uses & ONLY_DIFF))
			fields->items[kept++] = *field;
	fields->count = kept;
}

bool field_is_counter(struct field field)
{
	return field.measure->style == STYLE_AMOUNT || field.measure->style == STYLE_FLOW;
}

bool field_is_moot(struct field field, const struct profile *profile)
{
	return ((field.measure->uses & ONLY_TEAMS) && !profile->has_teams) ||
	       ((field.measure->uses & ONLY_REPEATS) && !profile->has_repeats);
}

bool field_equal(struct field a, struct field b)
{
	return a.measure == b.measure && a.counter == b.counter;
}

static struct short_text with_counter(struct field field, const string_list *counters,
				      const char *text)
{
	struct short_text out;

	snprintf(out.text, sizeof(out.text), "%s%s",
		 field_is_counter(field) && field.counter < counters->count
			 ? counters->items[field.counter]
			 : "",
		 text);
	return out;
}

struct short_text field_key(struct field field, const string_list *counters)
{
	return with_counter(field, counters, field.measure->key);
}

struct short_text field_heading(struct field field, const string_list *counters)
{
	return with_counter(field, counters, field.measure->heading);
}

int field_width(struct field field, const string_list *counters, enum time_unit unit)
{
	static const int widths[] = {
		[STYLE_TIME] = 8,	    [STYLE_COUNT] = 7,		[STYLE_RATE] = 7,
		[STYLE_PERCENT] = 5,	    [STYLE_AMOUNT] = 9,		[STYLE_FLOW] = 11,
		[STYLE_PERCENT_CHANGE] = 6, [STYLE_PERCENT_SPREAD] = 5, [STYLE_NAME] = 0
	};
	static const int time_widths[TIME_UNITS] = { 8, 16, 13, 11, 11, 9 };
	enum measure_style style = field.measure->style;

	return MAX(style == STYLE_TIME || style == STYLE_TIME_CHANGE ? time_widths[unit]
								     : widths[style],
		   (int)strlen(field_heading(field, counters).text) + 1);
}

struct field fields_find(const string_list *counters, const char *key)
{
	field_list fields = { 0 };
	struct field found = { 0 };

	fields_list(counters, &fields);
	/* The last match wins, so that a counter may be called "calls". */
	vec_each(field, &fields)
		if (strcasecmp(field_key(*field, counters).text, key) == 0)
			found = *field;
	vec_free(&fields);
	return found;
}

static bool counts_bytes(const char *counter)
{
	return text_ends_with(counter, "bytes");
}

struct short_text counter_rate_text(const char *counter, double per_second)
{
	struct short_text out;

	if (counts_bytes(counter))
		return units_bytes(per_second, "/s");
	snprintf(out.text, sizeof(out.text), "%.30s/s", units_rate(per_second).text);
	return out;
}

static struct short_text format(struct field field, double value, const struct run_info *run,
				enum time_unit unit)
{
	enum measure_style style = field.measure->style;
	struct short_text out;

	if (style == STYLE_FLOW)
		return counter_rate_text(run->counters.items[field.counter], value);
	if (style == STYLE_AMOUNT && counts_bytes(run->counters.items[field.counter]))
		return units_bytes(value, "");
	if (style == STYLE_TIME)
		return units_duration_in((uint64_t)MIN(value, 0x1p63),
					 (struct time_format){ unit, run->cpu_hz });
	if (style == STYLE_COUNT || style == STYLE_AMOUNT)
		return units_count((uint64_t)MIN(value, 0x1p63));
	if (style == STYLE_RATE)
		return units_rate(value);
	if (style == STYLE_PERCENT_CHANGE && isinf(value))
		return (struct short_text){ "new" };
	if (style == STYLE_TIME_CHANGE)
		snprintf(out.text, sizeof(out.text), "%c%.38s", value < 0 ? '-' : '+',
			 units_duration_in((uint64_t)MIN(fabs(value), 0x1p63),
					   (struct time_format){ unit, run->cpu_hz })
				 .text);
	else if (style == STYLE_PERCENT_CHANGE)
		snprintf(out.text, sizeof(out.text), value > 9999 ? ">9999%%" : "%+.0f%%", value);
	else if (style == STYLE_PERCENT_SPREAD)
		snprintf(out.text, sizeof(out.text), value > 999 ? ">999%%" : "%.0f%%", value);
	else
		snprintf(out.text, sizeof(out.text), "%.1f", value);
	return out;
}

struct short_text field_text(struct field field, struct cell cell, enum time_unit unit)
{
	const struct measure *measure = field.measure;
	struct short_text out;

	cell.counter = field.counter;

	double value = measure->value(&cell);
	const char *mark = measure->mark && !isnan(value) ? measure->mark(&cell, value) : "";

	if (isnan(value) || !mark)
		return (struct short_text){ "-" };
	snprintf(out.text, sizeof(out.text), "%.1s%.38s", mark,
		 format(field, value, &cell.profile->history->run, unit).text);
	return out;
}

double field_weight(struct field field, const struct cell *cell)
{
	return field.measure->value == change_in_time ? change_weight(cell)
						      : fabs(field.measure->value(cell));
}

struct ordering ordering_for_operators(struct ordering ordering)
{
	if (ordering.field.measure->value == total)
		ordering.field = fields_find(&(string_list){ 0 }, "self");
	return ordering;
}
