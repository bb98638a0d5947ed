#include "ui/details.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ui/labels.h"

#define HISTOGRAM_HEIGHT 4

struct details {
	const struct ui_context *context;
	bool is_open;
	struct map source_lines; /* by function; "" while it is unknown */
};

struct details *details_create(const struct ui_context *context)
{
	struct details *details = NEW(struct details);

	details->context = context;
	return details;
}

void details_destroy(struct details *details)
{
	map_free_values(&details->source_lines);
	free(details);
}

bool details_are_open(const struct details *details)
{
	return details->is_open;
}

void details_toggle(struct details *details)
{
	details->is_open = !details->is_open;
}

void details_give_source_line(struct details *details, uint32_t function, const char *text)
{
	free(map_get_pointer(&details->source_lines, function));
	map_put_pointer(&details->source_lines, function, string_copy(text));
}

/* Fills an area from the top. */
struct writer {
	const struct ui_context *context;
	struct canvas *canvas;
	struct area area;
	struct cell cell;
	struct pen pen;
};

static void use_rows(struct writer *writer, int rows)
{
	writer->area.y += rows;
	writer->area.height = MAX(writer->area.height - rows, 0);
	writer->pen = area_pen(writer->canvas, writer->area, 0);
}

static void end_line(struct writer *writer)
{
	if (writer->pen.x > writer->area.x)
		use_rows(writer, 1);
}

static void put_paragraph(struct writer *writer, enum style style, int most_rows, const char *text)
{
	struct area area = writer->area;

	area.height = MIN(area.height, most_rows);
	use_rows(writer, canvas_wrap(writer->canvas, area, style, text));
}

static void put_pair(struct writer *writer, const char *label, const char *value)
{
	int width =
		canvas_measure(writer->canvas, label) + canvas_measure(writer->canvas, value) + 1;

	if (writer->pen.x + width > writer->pen.end)
		end_line(writer);
	pen_print(&writer->pen, FAINT, "%s ", label);
	pen_put_fitted(&writer->pen, PLAIN, writer->area.width, value);
	writer->pen.x += 2;
}

static void put_identity(struct writer *writer, struct details *details,
			 const struct function_info *info)
{
	uint32_t id = info->kind == KIND_SPLIT ? info->source : info->id;
	const char *line = map_get_pointer(&details->source_lines, id);
	char offset[32];

	if (!info->module)
		return;
	put_pair(writer, "in", info->module);
	if (info->kind == KIND_OTHER)
		return;
	snprintf(offset, sizeof(offset), "0x%" PRIx64, info->offset);
	put_pair(writer, "at", offset);
	if (!line && !writer->context->is_replay) {
		details_give_source_line(details, id, "");
		context_ask(writer->context, REQUEST_SOURCE_LINE, id);
	} else if (line && *line) {
		put_pair(writer, "source", line);
	}
	if (info->aliases.count)
		put_pair(writer, info->aliases.count > 1 ? "one of its aliases" : "alias",
			 info->aliases.items[0]);
	if (info->symbol && strcmp(info->symbol, info->name) != 0 &&
	    (int)strlen(info->symbol) + 8 < writer->pen.end - writer->pen.x)
		put_pair(writer, "symbol", info->symbol);
}

static void put_count(struct writer *writer, const char *label, uint64_t count)
{
	if (count)
		put_pair(writer, label, units_count(count).text);
}

static void put_figures(struct writer *writer)
{
	const struct ui_context *context = writer->context;
	const struct row *row = writer->cell.row;
	const string_list *counters = &context->history->run.counters;
	field_list fields = { 0 };

	fields_of_history(context->history, &fields);
	vec_each(field, &fields) {
		if (field->measure->style == STYLE_NAME || field->measure->style == STYLE_PERCENT)
			continue;

		struct short_text text = field_text(*field, writer->cell, context->unit);

		if (strcmp(text.text, "-") != 0 && strcmp(text.text, "0") != 0 &&
		    strcmp(text.text, "parked") != 0)
			put_pair(writer, field_key(*field, counters).text, text.text);
		if (field->measure->style == STYLE_AMOUNT)
			put_count(writer, "errors", row_counter(row, field->counter).errors);
	}
	vec_free(&fields);
	put_count(writer, "unwound", row_counts(row)->unwound);
	put_count(writer, "cut", row_counts(row)->cut);
	if (row->subtracted_ns && row_was_traced(row))
		put_pair(writer, "probe cost removed",
			 context_duration(context, row->subtracted_ns).text);
}

static void put_concurrency(struct writer *writer, const struct function_record *function)
{
	const struct row *row = table_find(&writer->cell.profile->operators, function->info.id);

	for (int multi = 0; row && row->concurrency && row->concurrency->calls[1] && multi < 2;
	     multi++) {
		char *text = string_format(
			"%s in %s", units_count(row->concurrency->calls[multi]).text,
			context_duration(writer->context, row->concurrency->total_ns[multi]).text);

		put_pair(writer, multi ? "multi" : "single", text);
		free(text);
	}
}

/* A chart of the calls' lengths. The buckets are logarithmic, so its scale is too. */
static void put_histogram(struct writer *writer, const struct row *row)
{
	const struct histogram *histogram = &row->calls->latencies;
	const struct call_counts *counts = row_counts(row);
	struct short_text low = context_duration(writer->context, counts->min_ns),
			  high = context_duration(writer->context, counts->max_ns);
	struct area chart = { writer->area.x + (int)strlen(low.text) + 1, writer->area.y, 0,
			      MIN(writer->area.height, HISTOGRAM_HEIGHT) };
	uint32_t first = histogram_bucket(counts->min_ns),
		 span = histogram_bucket(counts->max_ns) - first + 1;

	chart.width =
		MIN(MIN(writer->area.width - (int)(strlen(low.text) + strlen(high.text)) - 2, 100),
		    (int)span);
	if (chart.height < 1 || chart.width < 2)
		return;

	float *bars = memory_zeroed((size_t)chart.width, sizeof(*bars));

	for (uint32_t i = 0; i < histogram->length; i++) {
		uint32_t place = (uint32_t)histogram->bars[i].bucket - first;

		if (place < span)
			bars[place * (uint32_t)chart.width / span] +=
				(float)histogram->bars[i].count;
	}
	labels_put_chart(writer->canvas, chart, bars, (size_t)chart.width);
	free(bars);
	use_rows(writer, chart.height - 1);
	pen_put(&writer->pen, FAINT, low.text);
	writer->pen.x = chart.x + chart.width + 1;
	pen_put(&writer->pen, FAINT, high.text);
}

void details_draw(struct details *details, const struct browser *browser, struct canvas *canvas,
		  struct area area)
{
	const struct ui_context *context = details->context;
	const struct line *line = browser_line(browser);
	struct writer writer = { .context = context,
				 .canvas = canvas,
				 .area = { 1, area.y, area.width - 2, area.height } };

	labels_put_rule(canvas_pen(canvas, area.y), "Details");
	use_rows(&writer, 1);
	if (!line)
		return;

	const struct row *row = line->last;
	const struct function_info *info = row->function ? &row->function->info : NULL;
	char *why = row_explain(row, context_profile(context));

	writer.cell =
		(struct cell){ context_profile(context), browser_rows(browser)->table, row, 0 };
	put_paragraph(&writer, STRONG, area.height / 3,
		      info && info->full_name && info->kind == KIND_FUNCTION ? info->full_name
									     : row_name(row));
	if (info)
		put_identity(&writer, details, info);
	end_line(&writer);
	put_paragraph(&writer, row->tracing.state == STATE_TRACED ? PLAIN : ACCENT, 3, why);
	free(why);
	put_figures(&writer);
	if (info)
		put_concurrency(&writer, row->function);
	end_line(&writer);
	if (row_counts(row)->finished)
		put_histogram(&writer, row);
}
