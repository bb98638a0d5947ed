/* The sample columns, with a row per interval. */
#include "report/report.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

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

/* A spreadsheet runs a cell that starts like a formula, quoted or not. */
static void write_heading(FILE *out, const char *text)
{
	fputs(strchr("=+-@ ", text[0]) ? ",\"'" : ",\"", out);
	for (; *text; text++) {
		if (*text == '"')
			fputc('"', out);
		fputc(*text, out);
	}
	fputc('"', out);
}

static bool add_operator(void *context, const struct row *row, size_t depth)
{
	static const char *const measures[] = {
		[COLUMN_TOTAL] = "total_ns", [COLUMN_CALLS] = "calls", [COLUMN_P99] = "p99_ns"
	};
	struct sheet_writer *writer = context;
	const struct function_info *info = &row->function->info;
	const string_list *counters = &writer->report->profile->history->run.counters;
	uint32_t count = row_was_traced(row) ? COLUMN_COUNTERS + (uint32_t)counters->count : 1;
	char *place = map_get(&writer->name_uses, name_key(row)) > 1 && info->module
			      ? string_format("@%s+0x%" PRIx64, info->module, info->offset)
			      : string_copy("");

	(void)depth;
	for (uint32_t measure = 0; measure < count; measure++) {
		char *heading = string_format("%s%s:%s", info->name, place,
					      measure < COLUMN_COUNTERS
						      ? measures[measure]
						      : counters->items[measure - COLUMN_COUNTERS]);

		write_heading(writer->report->out, heading);
		free(heading);
		vec_push(&writer->columns, { info->id, measure });
	}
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
	for (uint64_t row = profile_first_sample(profile); row < profile->end; row++) {
		fprintf(report->out, "\r\n%" PRIu64 ",%" PRIu64, columns_start(columns, row),
			columns_length(columns, row));
		vec_each(column, &writer.columns) {
			uint64_t value = history_sample(profile->history, column->operator_id,
							column->measure, row);

			fputc(',', report->out);
			if (value != NO_DATA)
				fprintf(report->out, "%" PRIu64, value);
		}
	}
	fputs("\r\n", report->out);
	vec_free(&writer.columns);
	map_free(&writer.name_uses);
}
