/* A flame graph of wall time. It has no script, and its tooltips are the browser's own. */
#include "report/report.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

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

static bool is_visible(const struct painter *painter, const struct row *row)
{
	return (double)row_total(row) * painter->scale >= MIN_WIDTH;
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
	static const char *const keys[] = { "total", "self", "cpu", "wait",
					    "calls", "p50",  "p99", "max" };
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

/* From blue for waiting to orange for CPU, a little lighter or darker by name. */
static void write_box(const struct painter *painter, const struct row *row, const char *name,
		      double x, size_t level)
{
	double width = (double)row_total(row) * painter->scale,
	       busy = (double)row->cpu_ns / (double)MAX(row_total(row), 1);
	double shade = (double)(text_hash(name, strlen(name), 0) % 25),
	       room = (width - 6) / CHARACTER_WIDTH;
	size_t y = HEADER + (painter->levels - 1 - level) * ROW_HEIGHT;
	bool is_cut = (double)strlen(name) > room;

	fprintf(painter->out, "<g data-total-ns=\"%" PRIu64 "\">", row_total(row));
	write_tooltip(painter, row, name);
	fprintf(painter->out,
		"<rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" "
		"fill=\"rgb(%.0f,%.0f,%.0f)\"/>",
		x, y, width, ROW_HEIGHT - 1, 140 + 90 * busy + shade, 180 - 40 * busy + shade,
		225 - 165 * busy + shade);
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

	painter->next_x.items[depth] += (double)row_total(row) * painter->scale;
	if (!is_visible(painter, row))
		return false;
	painter->next_x.count = depth + 1;
	vec_push(&painter->next_x, x);
	write_box(painter, row, row_name(row), x, depth + 1);
	return true;
}

void report_write_svg(const struct report *report)
{
	struct profile *profile = report->profile;
	const struct run_info *run = &profile->history->run;
	const struct row *root = profile->tree.rows.items;
	struct painter painter = { .report = report,
				   .out = report->out,
				   .scale = (WIDTH - 2 * MARGIN) / (double)MAX(row_total(root), 1),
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
	write_text(report->out, run->command, SIZE_MAX);
	fprintf(report->out,
		" %d, over %s</text>\n<text x=\"%d\" y=\"44\" fill=\"#555\">Width is wall time, "
		"summed over threads. Orange is on the CPU, and blue "
		"is waiting. Point at a box for its figures; ~ marks an estimate.</text>\n",
		run->pid, units_duration(profile->elapsed_ns).text, MARGIN);
	write_box(&painter, root, "all", MARGIN, 0);
	vec_push(&painter.next_x, MARGIN);
	report_walk(report, &profile->tree, paint_row, &painter);
	fputs("</svg>\n", report->out);
	vec_free(&painter.next_x);
}
