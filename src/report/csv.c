/* The sample columns, with a row per interval. */
#include "report/report.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

/* Not a measure of the sample columns: for how long an operator was traced. */
#define TRACED_TIME UINT32_MAX
#define OTHER_SEPARATORS ";|\t\r\n"

struct csv_column {
	uint32_t operator_id;
	uint32_t measure;
};

struct sheet_writer {
	const struct report *report;
	VEC(struct csv_column) columns;
	struct map name_uses;
};

static uint64_t name_key(const struct row *row)
{
	return text_hash(row_name(row), strlen(row_name(row)), 0);
}

/* Some spreadsheets drop a cell's leading spaces and quotes, and take full-width signs too. */
static bool starts_like_formula(const char *text)
{
	static const char *const signs[] = { "=",      "+",	 "-",	   "@",
					     "\uff1d", "\uff0b", "\uff0d", "\uff20" };

	text += strspn(text, " \"");
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (text_starts_with(text, signs[i]))
			return true;
	return false;
}

/*
 * A spreadsheet runs a cell that starts like a formula, quoted or not. One that expects another
 * separator than the comma does not see the quotes, and starts a cell in the middle of a heading.
 */
static void write_heading(FILE *out, const char *text)
{
	fputs(",\"", out);
	for (const char *at = text; *at; at++) {
		if ((at == text || strchr(OTHER_SEPARATORS, at[-1])) && starts_like_formula(at))
			fputc('\'', out);
		if (*at == '"')
			fputc('"', out);
		fputc(*at, out);
	}
	fputc('"', out);
}

static void add_column(struct sheet_writer *writer, const struct function_info *info,
		       const char *place, uint32_t measure)
{
	static const char *const measures[] = {
		[COLUMN_TOTAL] = "total_ns", [COLUMN_CALLS] = "calls", [COLUMN_P99] = "p99_ns"
	};
	const string_list *counters = &writer->report->profile->history->run.counters;
	const char *name = "traced_ns";
	bool is_estimate = measure != TRACED_TIME && (measure & COLUMN_ESTIMATED);
	uint32_t plain = measure & ~COLUMN_ESTIMATED;

	if (plain < COLUMN_COUNTERS)
		name = measures[plain];
	else if (measure != TRACED_TIME)
		name = counters->items[plain - COLUMN_COUNTERS];

	char *heading =
		string_format("%s%s:%s%s", info->name, place, name, is_estimate ? "_estimate" : "");

	write_heading(writer->report->out, heading);
	free(heading);
	vec_push(&writer->columns, { info->id, measure });
}

static uint64_t value_of(const struct profile *profile, struct csv_column column, uint64_t row)
{
	if (column.measure == TRACED_TIME)
		return history_traced_ns(profile->history, column.operator_id, row);
	return profile_typical_sample(profile, column.operator_id, column.measure, row);
}

static bool add_operator(void *context, const struct row *row, size_t depth)
{
	struct sheet_writer *writer = context;
	const struct function_info *info = &row->function->info;
	const string_list *counters = &writer->report->profile->history->run.counters;
	uint32_t count = row_was_traced(row) ? COLUMN_COUNTERS + (uint32_t)counters->count : 1;
	char *place = map_get(&writer->name_uses, name_key(row)) > 1 && info->module
			      ? string_format("@%s+0x%" PRIx64, info->module, info->offset)
			      : string_copy("");

	(void)depth;
	for (uint32_t measure = 0; measure < count; measure++)
		add_column(writer, info, place, measure);
	if (row_was_traced(row) && row_coverage(row, writer->report->profile) != COVERAGE_WHOLE)
		add_column(writer, info, place, TRACED_TIME);
	for (uint32_t measure = COLUMN_CALLS; row->tracing.has_bursts && measure < count; measure++)
		if (measure != COLUMN_P99)
			add_column(writer, info, place, measure | COLUMN_ESTIMATED);
	free(place);
	return false;
}

void report_write_csv(const struct report *report)
{
	struct profile *profile = report->profile;
	const struct columns *columns = &profile->history->columns;
	struct sheet_writer writer = { .report = report };

	vec_each(row, &profile->operators.rows)
		if (row->function)
			map_add(&writer.name_uses, name_key(row), 1);
	fputs("start_ns,length_ns", report->out);
	report_walk(report, &profile->operators, add_operator, &writer);
	for (uint64_t row = profile_first_sample(profile); row < profile->span.end; row++) {
		fprintf(report->out, "\r\n%" PRIu64 ",%" PRIu64, columns_start(columns, row),
			columns_length(columns, row));
		vec_each(column, &writer.columns) {
			uint64_t value = value_of(profile, *column, row);

			fputc(',', report->out);
			if (value != NO_DATA)
				fprintf(report->out, "%" PRIu64, value);
		}
	}
	fputs("\r\n", report->out);
	vec_free(&writer.columns);
	map_free(&writer.name_uses);
}
