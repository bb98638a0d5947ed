/* The text report: the screen's views for a pipe or a log. Its own characters are ASCII. */
#include "report/report.h"

#include <inttypes.h>
#include <string.h>

#include "view/frames.h"
#include "view/holdups.h"
#include "view/measures/marks.h"
#include "view/outline.h"

#define TOP_OPERATORS 10
#define TOP_NAMED 50
#define TOP_SLOW_CALLS 5
#define TOP_CALLEES 3
#define TOP_SKIPPED 10
#define SMALL_SHARE 200 /* a sampled row with under one part in this many is left out */
#define TREND_WIDTH 24

struct printer {
	const struct report *report;
	const struct profile *profile;
	const struct run_info *run;
	FILE *out;
	const struct table *table;
	field_list fields;
	size_t rows;
	size_t left_out;
	bool has_bounds;
	uint32_t *depths; /* by row: the indentation, which folded rows share */
};

static struct short_text duration(const struct printer *printer, uint64_t ns)
{
	return units_duration_in(
		ns, (struct time_format){ printer->report->options->unit, printer->run->cpu_hz });
}

static int width_of(const struct printer *printer, struct field field)
{
	return field_width(field, &printer->run->counters, printer->report->options->unit);
}

static void print_headings(struct printer *printer, const struct table *table, enum measure_use use,
			   const char *last)
{
	field_list all = { 0 };

	fields_of_history(printer->profile->history, &all);
	printer->table = table;
	printer->fields.count = printer->rows = printer->left_out = 0;
	vec_each(field, &all) {
		bool sorts = field_equal(*field, printer->report->options->ordering.field);

		if (field->measure->style == STYLE_NAME ||
		    !(sorts || (field->measure->uses & use)) ||
		    (!sorts && field_is_moot(*field, printer->profile)))
			continue;
		vec_push(&printer->fields, *field);
		fprintf(printer->out, "%*s ", width_of(printer, *field),
			field_heading(*field, &printer->run->counters).text);
	}
	fprintf(printer->out, " %s\n", last);
	vec_free(&all);
}

static void print_figures(struct printer *printer, const struct row *row)
{
	const struct cell cell = { printer->profile, printer->table, row, 0 };

	vec_each(field, &printer->fields) {
		struct short_text figure = field_text(*field, cell, printer->report->options->unit);

		printer->has_bounds |= figure.text[0] == '>' || figure.text[0] == '<';
		fprintf(printer->out, "%*s ", width_of(printer, *field), figure.text);
	}
	fputc(' ', printer->out);
}

static void print_name(const struct printer *printer, const struct row *row)
{
	const struct call_counts *counts = row_counts(row);

	fputs(row_name(row), printer->out);
	if (frames_remark(row))
		fprintf(printer->out, "  (%s)", frames_remark(row));
	if (row_shown_id(row))
		fprintf(printer->out, " %d", row_shown_id(row));
	if (counts->running)
		fprintf(printer->out, "  (%" PRIu64 " not yet returned)", counts->running);
	if (counts->unwound)
		fprintf(printer->out, "  (%" PRIu64 " unwound)", counts->unwound);
	if (counts->cut)
		fprintf(printer->out, "  (%" PRIu64 " cut)", counts->cut);
}

static bool is_small(const struct profile *profile, const struct row *row)
{
	const struct row *root = profile->tree.rows.items;
	const struct profile *earlier = profile->baseline;

	if (row->baseline && row_size(row->baseline, earlier) * SMALL_SHARE >=
				     row_size(earlier->tree.rows.items, earlier))
		return false;
	return row_size(row, profile) * SMALL_SHARE < row_size(root, profile) - profile->idle_ns &&
	       (profile->time != SIZE_BY_WALL || row->cpu_ns * SMALL_SHARE <= root->cpu_ns);
}

static bool print_node(void *context, const struct row *row, size_t depth)
{
	struct printer *printer = context;
	const struct table *tree = printer->table;
	const struct row *rows = tree->rows.items, *parent = &rows[row->parent];

	if (!row->has_named_calls && !row->is_idle_group && is_small(printer->profile, row)) {
		printer->left_out++;
		return false;
	}

	bool continues = depth && outline_folded_child(tree, parent);
	uint32_t indent = depth ? printer->depths[row->parent] + !continues : 0;

	printer->depths[row - rows] = indent;
	if (continues)
		return true;

	const struct row *last = outline_chain_end(tree, row);

	print_figures(printer, last);
	fprintf(printer->out, "%*s", (int)indent * 2, "");
	for (const struct row *at = outline_chain_start(tree, row); at != last;
	     at = outline_folded_child(tree, at))
		fprintf(printer->out, "%s > ", row_name(at));
	print_name(printer, last);
	fputc('\n', printer->out);
	return !row->is_idle_group;
}

static void print_trend(const struct printer *printer, const struct row *row)
{
	static const char levels[] = "_.:-=+*#";
	float values[TREND_WIDTH], most = 0;
	size_t count = profile_trend(printer->profile, row->function->info.id, COLUMN_TOTAL, values,
				     TREND_WIDTH);

	for (size_t i = 0; i < count; i++)
		most = MAX(most, values[i]);
	for (size_t i = 0; i < count; i++)
		fputc(values[i] < 0 ? ' ' : levels[outline_level(values[i], most)], printer->out);
	fprintf(printer->out, "%*s", (int)(MAX(count, 7) - count + 2), "");
}

static void print_overlap(const struct printer *printer, const struct row *row, bool multi)
{
	const struct cell cell = { printer->profile, printer->table, row, 0 };
	uint64_t calls = row->concurrency->calls[multi];
	const char *mark = mark_count(&cell, (double)calls);

	if (mark)
		fprintf(printer->out, "%s%" PRIu64 " in %s%s", mark, calls, mark,
			duration(printer, row->concurrency->total_ns[multi]).text);
	else
		fputc('-', printer->out);
}

static bool print_operator(void *context, const struct row *row, size_t depth)
{
	struct printer *printer = context;
	bool is_asked_for = row->tracing.named && printer->rows < TOP_NAMED &&
			    (printer->table == &printer->profile->named ||
			     !profile_has_named(printer->profile));

	(void)depth;
	if (printer->rows >= TOP_OPERATORS && !is_asked_for) {
		printer->left_out++;
		return false;
	}
	printer->rows++;
	print_figures(printer, row);
	print_trend(printer, row);
	print_name(printer, row);
	if (row->concurrency && row->concurrency->calls[1]) {
		fputs("  (single: ", printer->out);
		print_overlap(printer, row, false);
		fputs(", multi: ", printer->out);
		print_overlap(printer, row, true);
		fputc(')', printer->out);
	}
	fputc('\n', printer->out);
	return false;
}

static void print_table(struct printer *printer, const char *title, struct table *table)
{
	struct report_options options = *printer->report->options;
	struct report report = *printer->report;
	float values[TREND_WIDTH];
	char heading[64];

	options.ordering = ordering_for_operators(options.ordering);
	report.options = &options;
	snprintf(heading, sizeof(heading), "%-*s  OPERATOR",
		 (int)profile_trend(printer->profile, 0, COLUMN_TOTAL, values, TREND_WIDTH),
		 "HISTORY");
	fprintf(printer->out, "\n%s, by %s\n", title,
		field_key(options.ordering.field, &printer->run->counters).text);
	print_headings(printer, table, IN_TEXT_OPERATORS, heading);
	report_walk(&report, table, print_operator, printer);
}

static void print_operators(struct printer *printer)
{
	struct profile *profile = printer->report->profile;

	if (profile_has_named(profile)) {
		print_table(printer, "Operators", &profile->named);
		fputs("These are the named ones. SELF includes the other functions that they "
		      "call.\n",
		      printer->out);
	}
	print_table(printer, profile_has_named(profile) ? "All functions" : "Operators",
		    &profile->operators);
}

static void print_phases(const struct printer *printer)
{
	const string_list *phases = &printer->run->phases;
	uint64_t whole = profile_phase_total(printer->profile);

	if (phases->count)
		fputs("\nPhases\n", printer->out);
	for (size_t i = 0; i < phases->count; i++) {
		uint64_t ns = printer->profile->phase_ns[i];

		fprintf(printer->out, "%9s ", duration(printer, ns).text);
		if (whole)
			fprintf(printer->out, "%5.1f%%  %s\n", 100.0 * (double)ns / (double)whole,
				phases->items[i]);
		else
			fprintf(printer->out, "%6s  %s\n", "-", phases->items[i]);
	}
}

static void print_slow_call(const struct printer *printer, const struct slow_call *call)
{
	const struct catalog *catalog = &printer->profile->history->catalog;
	char *path = outline_path(printer->profile, call->node, " > ");

	fprintf(printer->out, "%9s %9s %9s %9s %8d  %s\n",
		duration(printer, call->duration_ns).text,
		duration(printer, call->duration_ns - call->wait_ns).text,
		duration(printer, call->wait_ns).text, units_moment(call->start_ns).text, call->tid,
		path);
	free(path);
	for (size_t i = 0; i < MIN(call->callees.count, TOP_CALLEES); i++) {
		const struct callee *callee = &call->callees.items[i];

		fprintf(printer->out, "%52s%s%s in %s", "", callee->calls ? "" : "~",
			duration(printer, callee->total_ns).text,
			catalog_function(catalog, callee->function)->info.name);
		if (callee->calls)
			fprintf(printer->out, ", %" PRIu64 " call%s", callee->calls,
				callee->calls == 1 ? "" : "s");
		fputc('\n', printer->out);
	}
}

static void print_slow_calls(const struct printer *printer)
{
	const slow_list *slowest = &printer->profile->holdups.slowest;
	size_t shown = 0;

	if (!slowest->count)
		return;
	fprintf(printer->out,
		"\nSlow calls: %s%" PRIu64
		" took %s or more. The longest%s:\n%9s %9s %9s %9s %8s  PATH\n",
		profile_slow_calls_are_partial(printer->profile) ? "at least " : "",
		profile_slow_calls(printer->profile), duration(printer, printer->run->slow_ns).text,
		printer->profile->holdups.stalls.count ? ", stalls aside" : "", "LENGTH", "CPU",
		"WAIT", "AT", "THREAD");
	vec_each(call, slowest)
		if (!slow_call_is_stall(printer->profile, call) && shown++ < TOP_SLOW_CALLS)
			print_slow_call(printer, call);
}

/* Every function that the user named and that has no plain figures gets its reason. */
static void print_notes(const struct printer *printer)
{
	const struct profile *profile = printer->profile;
	size_t count = 0;

	vec_each(function, &profile->history->catalog.changed) {
		const struct row named = profile_named_row(profile, *function), *row = &named;
		bool is_plain = row->tracing.state == STATE_TRACED && !row->tracing.lossy &&
				!row->tracing.reason &&
				(row_counts(row)->calls || (*function)->info.groups.count);

		if (!row->tracing.named || is_plain || count++ >= TOP_SKIPPED)
			continue;

		char *why = row_explain(row, profile);

		fprintf(printer->out, "%s%s: %s\n", count == 1 ? "\n" : "", row_name(row), why);
		free(why);
	}
	if (count > TOP_SKIPPED)
		fprintf(printer->out, "... and %zu more; --format json has them all.\n",
			count - TOP_SKIPPED);
}

/* A linker can fold identical functions into one, whose calls are then those of them all. */
static void print_aliases(const struct printer *printer)
{
	size_t count = 0;

	vec_each(function, &printer->profile->history->catalog.changed) {
		const struct row row = profile_named_row(printer->profile, *function);
		const string_list *aliases = &(*function)->info.aliases;

		if (!row.tracing.named || !aliases->count || !row_counts(&row)->calls ||
		    count++ >= TOP_SKIPPED)
			continue;
		fprintf(printer->out, "%s%s: Its code, and so its figures, are also those of %s",
			count == 1 ? "\n" : "", row_name(&row), aliases->items[0]);
		if (aliases->count > 1)
			fprintf(printer->out, " and %zu more", aliases->count - 1);
		fputs(".\n", printer->out);
	}
}

static void print_summary(const struct printer *printer)
{
	const struct profile *profile = printer->profile;
	const struct report_subject subject = report_subject(profile);

	fprintf(printer->out,
		"proftop  %s %d  %s  cpu %.0f%%  traced %u  parked %u  overhead %.1f%%  lost "
		"%" PRIu64,
		subject.name, subject.pid, units_duration(profile->span.elapsed_ns).text,
		profile_cpu_percent(profile), profile->probes.traced_functions,
		profile->probes.parked_functions, profile_shown_overhead_percent(profile),
		profile->span.vitals.lost_events);
	if (profile->span.is_since_reset && profile->span.start_ns)
		fprintf(printer->out, "  from %s", units_moment(profile->span.start_ns).text);
	fputs("\n\n", printer->out);
}

void report_write_text(const struct report *report)
{
	struct profile *profile = report->profile;
	struct printer printer = { .report = report,
				   .profile = profile,
				   .run = &profile->history->run,
				   .out = report->out,
				   .depths = memory_zeroed(profile->tree.rows.count,
							   sizeof(uint32_t)) };

	print_summary(&printer);
	if (profile->baseline)
		report_write_changes(report);
	print_headings(&printer, &profile->tree, IN_TEXT_TREE, "FUNCTION");
	report_walk(report, &profile->tree, print_node, &printer);
	fputs("~ marks an estimate.", printer.out);
	if (profile->time != SIZE_BY_WALL)
		fprintf(printer.out, " TOTAL and SELF are %s time.", sizing_names[profile->time]);
	if (printer.has_bounds)
		fputs(" > and < mark bounds.", printer.out);
	if (printer.left_out)
		fprintf(printer.out, " Branches under 0.5%% are left out (%zu).", printer.left_out);
	fputc('\n', printer.out);
	print_operators(&printer);
	print_phases(&printer);
	report_write_holdups(report);
	print_slow_calls(&printer);
	print_notes(&printer);
	print_aliases(&printer);
	vec_free(&printer.fields);
	free(printer.depths);
}
