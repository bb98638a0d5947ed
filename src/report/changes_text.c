/* The head of a text report that compares two runs: what changed, the most telling first. */
#include "report/report.h"

#include <math.h>

#include "view/compare/baseline.h"
#include "view/compare/changes.h"

#define TOP_CHANGES 10

struct lister {
	const struct report *report;
	size_t count;
};

static struct short_text duration(const struct report *report, double ns)
{
	return units_duration_in((uint64_t)fmin(ns, 0x1p63),
				 (struct time_format){ report->options->unit,
						       report->profile->history->run.cpu_hz });
}

static struct short_text figure(const struct report *report, struct cell cell, const char *key)
{
	return field_text(fields_find(&(string_list){ 0 }, key), cell, report->options->unit);
}

static bool print_change(void *context, const struct row *row, size_t depth)
{
	struct lister *lister = context;
	const struct report *report = lister->report;
	const struct profile *profile = report->profile;
	const struct cell cell = { profile, &profile->operators, row, 0 };

	(void)depth;
	if (!change_is_significant(&cell) || lister->count++ >= TOP_CHANGES)
		return false;
	if (lister->count == 1)
		fprintf(report->out, "%9s %9s %9s %6s %6s  CHANGED\n", "BEFORE", "NOW", "CHANGE",
			"TIME%", "NOISE");
	fprintf(report->out, "%9s %9s %9s %6s %6s  %s\n",
		duration(report, time_per_unit(row->baseline, profile->baseline)).text,
		duration(report, time_per_unit(row, profile)).text,
		figure(report, cell, "change").text, figure(report, cell, "change-time").text,
		figure(report, cell, "change-noise").text, row_name(row));
	return false;
}

/* The largest may still be real, and a longer run would tell. */
static void print_no_change(const struct report *report, struct ordering by_change)
{
	struct profile *profile = report->profile;
	struct table *operators = &profile->operators;

	fputs("No change stands out from the noise between intervals.", report->out);
	if (operators->rows.count > 1) {
		const struct row *row =
			&operators->rows
				 .items[*table_sorted_children(profile, operators, 0, by_change)];
		const struct cell cell = { profile, operators, row, 0 };

		if (change_in_time(&cell) != 0 && !isnan(change_noise_percent(&cell)))
			fprintf(report->out, " The largest is %s, with a noise of %s, in %s.",
				figure(report, cell, "change-time").text,
				figure(report, cell, "change-noise").text, row_name(row));
	}
	fputc('\n', report->out);
}

void report_write_changes(const struct report *report)
{
	struct profile *profile = report->profile;
	const struct profile *earlier = profile->baseline;
	const char *per = profile->history->baseline->newer.per;
	struct report_options by_change = {
		.ordering.field = fields_find(&(string_list){ 0 }, "change"),
	};
	struct lister lister = { .report = report };

	fprintf(report->out, "Compared with %s of %s: %s time per %s",
		units_duration(earlier->span.elapsed_ns).text, earlier->history->run.command,
		sizing_names[profile->time], per ? per : "second");
	if (per)
		fprintf(report->out, " (%s before, %s now)",
			units_count((uint64_t)fmin(earlier->units, 0x1p63)).text,
			units_count((uint64_t)fmin(profile->units, 0x1p63)).text);
	fputc('\n', report->out);
	report_walk(&(struct report){ profile, &by_change, report->out }, &profile->operators,
		    print_change, &lister);
	if (lister.count > TOP_CHANGES)
		fprintf(report->out, "... and %zu more; --format json has them all.\n",
			lister.count - TOP_CHANGES);
	if (profile->batches < 2 || earlier->batches < 2)
		fputs("A run of one interval does not show its noise; record longer, or with a "
		      "shorter -d.\n",
		      report->out);
	else if (!lister.count)
		print_no_change(report, by_change.ordering);
	fputc('\n', report->out);
}
