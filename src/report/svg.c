/*
 * A flame graph. It has no script, and its tooltips are the browser's own. In a comparison, it has
 * the newer run's shape, and colours show the changes.
 */
#include "report/report.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "view/compare/baseline.h"
#include "view/compare/changes.h"

#define WIDTH 1200
#define MARGIN 10
#define HEADER 58
#define ROW_HEIGHT 17
#define CHARACTER_WIDTH 7.25
#define MIN_WIDTH 0.1 /* pixels */

struct painter {
	const struct report *report;
	FILE *out;
	double scale;	    /* pixels a nanosecond */
	VEC(double) next_x; /* by depth */
	size_t levels;
};

static void write_text(FILE *out, const char *text, size_t most_characters)
{
	for (uint32_t character; *text && most_characters--;) {
		size_t length = MAX(text_decode(text, &character), 1);

		if (strchr("<>&\"'", *text))
			fprintf(out, "&#%d;", *text);
		else
			fwrite(text, 1, length, out);
		text += length;
	}
}

static double width_of(const struct painter *painter, const struct row *row)
{
	return (double)row_size(row, painter->report->profile) * painter->scale;
}

static bool is_visible(const struct painter *painter, const struct row *row)
{
	return width_of(painter, row) >= MIN_WIDTH;
}

static bool count_levels(void *context, const struct row *row, size_t depth)
{
	struct painter *painter = context;

	if (is_visible(painter, row))
		painter->levels = MAX(painter->levels, depth + 2);
	return is_visible(painter, row);
}

static void write_tooltip(const struct painter *painter, const struct row *row, const char *name)
{
	static const char *const keys[] = { "total",  "self",	     "cpu",	    "wait",
					    "calls",  "p50",	     "p99",	    "max",
					    "change", "change-time", "change-noise" };
	const struct profile *profile = painter->report->profile;

	fputs("<title>", painter->out);
	write_text(painter->out, name, SIZE_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		struct short_text text =
			field_text(fields_find(&(string_list){ 0 }, keys[i]),
				   (struct cell){ profile, &profile->tree, row, 0 },
				   painter->report->options->unit);

		if (strcmp(text.text, "-") != 0)
			fprintf(painter->out, "\n%s %s", keys[i], text.text);
	}
	fputs("</title>", painter->out);
}

struct colour {
	double red;
	double green;
	double blue;
};

/* From blue for waiting to orange for CPU, a little lighter or darker by name. */
static struct colour colour_of_time(const struct row *row, const char *name)
{
	double busy = (double)row->cpu_ns / (double)MAX(row_total(row), 1);
	double shade = (double)(text_hash(name, strlen(name), 0) % 25);

	return (struct colour){ 140 + 90 * busy + shade, 180 - 40 * busy + shade,
				225 - 165 * busy + shade };
}

/* Red for more and blue for less, deepest from a change of a half on. */
static struct colour colour_of_change(const struct cell *cell)
{
	if (!change_is_significant(cell))
		return (struct colour){ 225, 225, 225 };

	double percent = change_in_time_percent(cell), pale = 215 - 2.5 * fmin(fabs(percent), 50);

	return percent > 0 ? (struct colour){ 255, pale, pale }
			   : (struct colour){ pale, 20 + pale, 255 };
}

static void write_box(const struct painter *painter, const struct row *row, const char *name,
		      double x, size_t level)
{
	const struct profile *profile = painter->report->profile;
	struct colour colour =
		profile->baseline
			? colour_of_change(&(struct cell){ profile, &profile->tree, row, 0 })
			: colour_of_time(row, name);
	double width = width_of(painter, row), room = (width - 6) / CHARACTER_WIDTH;
	size_t y = HEADER + (painter->levels - 1 - level) * ROW_HEIGHT;
	bool is_cut = (double)strlen(name) > room;

	fprintf(painter->out, "<g data-total-ns=\"%" PRIu64 "\">", row_size(row, profile));
	write_tooltip(painter, row, name);
	fprintf(painter->out,
		"<rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" "
		"fill=\"rgb(%.0f,%.0f,%.0f)\"/>",
		x, y, width, ROW_HEIGHT - 1, colour.red, colour.green, colour.blue);
	if (room >= 3) {
		fprintf(painter->out, "<text x=\"%.2f\" y=\"%zu\">", x + 3, y + 12);
		write_text(painter->out, name, (size_t)room - is_cut);
		fputs(is_cut ? "&#8230;</text>" : "</text>", painter->out);
	}
	fputs("</g>\n", painter->out);
}

static bool paint_row(void *context, const struct row *row, size_t depth)
{
	struct painter *painter = context;
	double x = painter->next_x.items[depth];

	painter->next_x.items[depth] += width_of(painter, row);
	if (!is_visible(painter, row))
		return false;
	painter->next_x.count = depth + 1;
	vec_push(&painter->next_x, x);
	write_box(painter, row, row_name(row), x, depth + 1);
	return true;
}

static void write_legend(const struct report *report)
{
	const struct profile *profile = report->profile;

	fprintf(report->out,
		"<text x=\"%d\" y=\"44\" fill=\"#555\">Width is %s time, summed over threads. ",
		MARGIN, sizing_names[profile->time]);
	if (profile->baseline) {
		const char *per = profile->history->baseline->newer.per;

		fputs("Red takes more than before per ", report->out);
		write_text(report->out, per ? per : "second", SIZE_MAX);
		fputs(", blue less, and grey about as much.</text>\n", report->out);
	} else {
		fputs("Orange is on the CPU, and blue is waiting. Point at a box for its figures; "
		      "~ marks an estimate.</text>\n",
		      report->out);
	}
}

void report_write_svg(const struct report *report)
{
	struct profile *profile = report->profile;
	const struct report_subject subject = report_subject(profile);
	const struct row *root = profile->tree.rows.items;
	struct painter painter = { .report = report,
				   .out = report->out,
				   .scale = (WIDTH - 2 * MARGIN) /
					    (double)MAX(row_size(root, profile), 1),
				   .levels = 1 };

	report_walk(report, &profile->tree, count_levels, &painter);

	size_t height = HEADER + painter.levels * ROW_HEIGHT + MARGIN;

	fprintf(report->out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" viewBox=\"0 "
		"0 %d %zu\" font-family=\"monospace\" font-size=\"12\">\n"
		"<style>g:hover rect { stroke: black } text { pointer-events: none }</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n<text x=\"%d\" y=\"24\" "
		"font-size=\"16\">",
		WIDTH, height, WIDTH, height, MARGIN);
	write_text(report->out, subject.name, SIZE_MAX);
	fprintf(report->out, " %d, over %s</text>\n", subject.pid,
		units_duration(profile->span.elapsed_ns).text);
	write_legend(report);
	write_box(&painter, root, "all", MARGIN, 0);
	vec_push(&painter.next_x, MARGIN);
	report_walk(report, &profile->tree, paint_row, &painter);
	fputs("</svg>\n", report->out);
	vec_free(&painter.next_x);
}
