#include "ui/views/details.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "ui/widgets/labels.h"
#include "view/frames.h"
#include "view/latencies.h"

#define HISTOGRAM_HEIGHT 4
#define LEAST_HOT_LINES 3 /* they come before the histogram up to this many */
#define MAX_HOT_LINES 10
#define MAX_TEXTS 4096

struct details {
	const struct ui_context *context;
	bool is_open;
	struct map texts; /* by the hash of a file and a line; "" while it is unknown */
};

struct details *details_create(const struct ui_context *context)
{
	struct details *details = NEW(struct details);

	details->context = context;
	return details;
}

void details_destroy(struct details *details)
{
	map_free_values(&details->texts);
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

static uint64_t key_of_line(const char *path, uint32_t line)
{
	return text_hash(path, strlen(path), line);
}

void details_give_source_text(struct details *details, const char *path, uint32_t line,
			      const char *text)
{
	if (details->texts.count >= MAX_TEXTS)
		map_free_values(&details->texts);
	free(map_get_pointer(&details->texts, key_of_line(path, line)));
	map_put_pointer(&details->texts, key_of_line(path, line), string_copy(text));
}

static const char *text_of_line(struct details *details, const struct hot_line *line)
{
	const struct ui_context *context = details->context;
	const char *text = map_get_pointer(&details->texts, key_of_line(line->file, line->line));

	if (text)
		return text;
	details_give_source_text(details, line->file, line->line, "");
	context->serve(context->server_context, &(struct ui_request){ .kind = REQUEST_SOURCE_TEXT,
								      .path = line->file,
								      .line = line->line });
	return "";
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

static void put_source(struct writer *writer, const struct function_info *info)
{
	const char *obstacle =
		source_index_obstacle(&writer->context->history->sources, info->module_number);
	char *text = NULL;

	if (info->file)
		text = string_format("%s:%" PRIu32, text_file_name(info->file), info->line);
	else if (obstacle)
		text = string_format("unknown: %s", obstacle);
	if (text)
		put_pair(writer, "source", text);
	free(text);
}

static void put_identity(struct writer *writer, const struct function_info *info)
{
	char offset[32];

	if (info->module)
		put_pair(writer, "in", info->module);
	if (info->kind == KIND_OTHER)
		return;
	snprintf(offset, sizeof(offset), "0x%" PRIx64, info->offset);
	if (info->module && !info->language)
		put_pair(writer, "at", offset);
	put_source(writer, info);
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

		if (strcmp(text.text, "-") != 0 && strcmp(text.text, "0") != 0)
			put_pair(writer, field_key(*field, counters).text, text.text);
		if (field->measure->style == STYLE_AMOUNT)
			put_count(writer, "errors", row_counter(row, field->counter).errors);
	}
	vec_free(&fields);
	if (row->kernel_ns)
		put_pair(writer, "in kernel", context_duration(context, row->kernel_ns).text);
	if (row->kind == KIND_FUNCTION || row->kind == KIND_GROUP || row->kind == KIND_SPLIT)
		put_pair(writer, "method", method_names[tracing_method(row->tracing)]);
	if (row_counts(row)->finished != row_counts(row)->calls)
		put_count(writer, "timed calls", row_counts(row)->finished);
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

/* Of the function on all its paths, as shares of its own time. */
static void put_hot_lines(struct writer *writer, struct details *details, uint32_t id, int room)
{
	const struct profile *profile = writer->cell.profile;
	hot_line_list lines = { 0 };
	uint64_t whole = frames_hot_lines(profile, id, &lines);
	int width = 0;

	lines.count = MIN(lines.count, (size_t)MIN(room, MAX_HOT_LINES));
	vec_each(line, &lines)
		width = MAX(width, canvas_measure(writer->canvas, text_file_name(line->file)) +
					   snprintf(NULL, 0, ":%" PRIu32, line->line));
	width = MIN(width, writer->area.width / 3);
	vec_each(line, &lines) {
		uint64_t ns = time_of_kind(profile->time, line->self_cpu_ns,
					   line->self_ns - line->self_cpu_ns);
		char *place = string_format("%s:%" PRIu32, text_file_name(line->file), line->line);

		if (ns) {
			pen_print(&writer->pen, STRONG, "%3.0f%%",
				  100.0 * (double)ns / (double)whole);
			pen_put_right(&writer->pen, PLAIN, 10,
				      context_duration(writer->context, ns).text);

			int start = writer->pen.x += 2;

			pen_put_fitted(&writer->pen, FAINT, width, place);
			writer->pen.x = start + width + 2;
			pen_put(&writer->pen, PLAIN, text_of_line(details, line));
			end_line(writer);
		}
		free(place);
	}
	vec_free(&lines);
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
		put_identity(&writer, info);
	end_line(&writer);
	put_paragraph(&writer, row->tracing.state == STATE_TRACED ? PLAIN : ACCENT, 3, why);
	free(why);
	put_figures(&writer);
	if (info)
		put_concurrency(&writer, row->function);
	end_line(&writer);

	int room = writer.area.height;

	if (row_has_lengths(row))
		room = MAX(room - HISTOGRAM_HEIGHT, MIN(room - 1, LEAST_HOT_LINES));
	if (info && room > 0)
		put_hot_lines(&writer, details, info->id, room);
	if (row_has_lengths(row))
		put_histogram(&writer, row);
}
