#include "ui/widgets/labels.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "runtimes/runtime.h"
#include "view/frames.h"
#include "view/outline.h"

/* However much room there is, a name is shortened past these widths. */
#define ROOMY_NAME 72
#define ROOMY_NAME_IN_CHAIN 48
#define LEAST_FIRST_NAME 10
/* Any narrower, and there is no room to tell a name from others. */
#define LEAST_WIDTH_WITH_ASIDE 18

void labels_put_name(struct pen *pen, enum style style, int width, const char *name)
{
	width = MAX(MIN(width, pen->end - pen->x), 0);

	char *shorter = names_shorten(pen->canvas, name, MIN(width, ROOMY_NAME));

	pen_put_fitted(pen, style, width, shorter);
	free(shorter);
}

void labels_put_name_among(struct pen *pen, enum style style, const struct name_set *others,
			   const char *name)
{
	const struct glyphs *glyphs = canvas_glyphs(pen->canvas);
	int width = pen->end - pen->x;
	char *words =
		width < LEAST_WIDTH_WITH_ASIDE
			? NULL
			: name_set_tell_apart(others, pen->canvas, name, MIN(width, ROOMY_NAME));

	if (!words) {
		labels_put_name(pen, style, width, name);
		return;
	}

	char *aside = string_format(" %s%s%s", glyphs->ellipsis, words, glyphs->ellipsis);

	labels_put_name(pen, style, MAX(width - canvas_measure(pen->canvas, aside), width / 2),
			name);
	pen_put_fitted(pen, style, pen->end - pen->x, aside);
	free(aside);
	free(words);
}

static int short_width(const struct canvas *canvas, const struct row *row)
{
	char *shorter = names_shorten(canvas, row_name(row), ROOMY_NAME_IN_CHAIN);
	int width = canvas_measure(canvas, shorter);

	free(shorter);
	return width;
}

/* The last name always shows. The first comes next, and then those before the last. */
static void put_chain(struct pen *pen, const struct table *table, const struct line *line)
{
	const struct glyphs *glyphs = canvas_glyphs(pen->canvas);
	const struct row *first = line_start(table, line), *resume = line->last;
	int joint = canvas_measure(pen->canvas, glyphs->chain) + !pen->canvas->is_utf8;
	int room = pen->end - pen->x - short_width(pen->canvas, line->last);

	if (first == line->last)
		return;

	/* Cut short, the program's own function still says more than a wrapper in a library does.
	 */
	int first_width =
		MIN(short_width(pen->canvas, first) + joint, MAX(room, LEAST_FIRST_NAME + joint));
	bool shows_first = first_width <= room;

	room -= shows_first ? first_width : joint;
	for (const struct row *above; (above = &table->rows.items[resume->parent]) != first;
	     resume = above) {
		room -= short_width(pen->canvas, above) + joint;
		if (room < 0)
			break;
	}
	if (shows_first)
		labels_put_name(pen, PLAIN, first_width - joint, row_name(first));
	if (shows_first && &table->rows.items[resume->parent] == first)
		pen_put(pen, FAINT, glyphs->chain);
	else
		pen_print(pen, FAINT, "%s%s ", shows_first ? " " : "", glyphs->ellipsis);
	for (; resume != line->last; resume = outline_folded_child(table, resume)) {
		labels_put_name(pen, PLAIN, short_width(pen->canvas, resume), row_name(resume));
		pen_put(pen, FAINT, glyphs->chain);
	}
}

/* Frees the text. Returns false, and leaves it out, if it does not fit whole. */
static bool put_remark(struct pen *pen, enum style style, char *text)
{
	bool fits = pen->x + 2 + canvas_measure(pen->canvas, text) <= pen->end;

	if (fits)
		pen_print(pen, style, "  %s", text);
	free(text);
	return fits;
}

static void put_hidden(struct pen *pen, const struct row *row, uint32_t count)
{
	if (!row->function ||
	    !put_remark(pen, FAINT,
			string_format("%" PRIu32 " callee%s hidden", count, count == 1 ? "" : "s")))
		put_remark(pen, FAINT, string_format("%" PRIu32 " hidden", count));
}

void labels_put_owner(struct pen *pen, enum style style, enum style id_style, const struct row *row)
{
	char *id = row_shown_id(row) ? string_format("  %d", row_shown_id(row)) : string_copy("");

	labels_put_name(pen, style, pen->end - pen->x - (int)strlen(id), row_name(row));
	pen_put(pen, id_style, id);
	free(id);
}

void labels_put_command(struct pen *pen, enum style style, const char *command)
{
	if (command[0] == '/' && canvas_measure(pen->canvas, command) > pen->end - pen->x)
		command = (const char *)memrchr(command, '/', strcspn(command, " ")) + 1;
	pen_put_fitted(pen, style, pen->end - pen->x, command);
}

/* It would pass for an ordinary function, so its name makes room for at least a letter. */
static void put_added_frame(struct pen *pen, const struct name_set *others, const struct row *row)
{
	int reserved = pen->end - pen->x >= LEAST_WIDTH_WITH_ASIDE ? (int)strlen("  [i]") : 0;

	pen->end -= reserved;
	labels_put_name_among(pen, PLAIN, others, row_name(row));
	pen->end += reserved;
	if (!put_remark(pen, FAINT, string_copy(frames_remark(row))))
		put_remark(pen, FAINT, string_format("[%c]", *frames_remark(row)));
}

void labels_put_line(struct pen *pen, const struct table *table, const struct line *line,
		     const struct name_set *others, const char *program)
{
	const struct row *row = line->last;
	const struct call_counts *counts = row_counts(row);
	const struct function_info *info = row->function ? &row->function->info : NULL;
	const struct runtime *runtime = info && info->file ? runtime_of_script(info) : NULL;
	char *home =
		runtime && runtime->module_of_file ? runtime->module_of_file(info->file) : NULL;
	enum style style = row->tracing.state == STATE_TRACED && counts->calls ? STRONG : PLAIN;

	put_chain(pen, table, line);
	if (kind_owns_tree(row->kind))
		labels_put_owner(pen, PLAIN, FAINT, row);
	else if (frames_remark(row))
		put_added_frame(pen, others, row);
	else
		labels_put_name_among(pen, row->kind == KIND_OTHER ? FAINT : style, others,
				      row_name(row));
	if (counts->running && !counts->finished)
		put_remark(pen, ACCENT, string_copy("not yet returned"));
	if (counts->unwound)
		put_remark(pen, WARNING,
			   string_format("%s unwound", units_count(counts->unwound).text));
	if (line->hidden)
		put_hidden(pen, row, line->hidden);
	if (home)
		put_remark(pen, FAINT, home);
	else if (info && info->symbol && info->module && strcmp(info->module, program) != 0)
		put_remark(pen, FAINT,
			   string_format("%.*s", (int)strcspn(info->module, "."), info->module));
}

void labels_put_sparkline(struct pen *pen, const float *values, size_t count)
{
	const struct glyphs *glyphs = canvas_glyphs(pen->canvas);
	float most = 0;

	for (size_t i = 0; i < count; i++)
		most = MAX(most, values[i]);
	for (size_t i = 0; i < count; i++) {
		/* A full block would join up with the row above. */
		int level = MIN(outline_level(values[i], most) + 1, OUTLINE_LEVELS - 1);

		pen_put(pen, values[i] > 0 ? ACCENT : FAINT,
			glyphs->bars[values[i] < 0 ? 0 : level]);
	}
}

float labels_put_chart(struct canvas *canvas, struct area area, const float *values, size_t count)
{
	const struct glyphs *glyphs = canvas_glyphs(canvas);
	float most = 0;

	for (size_t i = 0; i < count; i++)
		most = MAX(most, values[i]);
	for (int row = 0; row < area.height; row++) {
		struct pen pen = area_pen(canvas, area, row);
		int below = (area.height - 1 - row) * 8;

		for (size_t i = 0; i < count; i++) {
			/* Anything at all gets a mark, so that a rare slow call is not lost. */
			int eighths = values[i] > 0 ? MAX((int)lroundf(values[i] / most *
								       (float)area.height * 8),
							  1)
						    : 0;

			pen_put(&pen, ACCENT, glyphs->bars[MIN(MAX(eighths - below, 0), 8)]);
		}
	}
	return most;
}

void labels_put_rule(struct pen pen, const char *title)
{
	const char *rule = canvas_glyphs(pen.canvas)->rule;

	pen_put(&pen, FAINT, rule);
	if (*title)
		pen_print(&pen, STRONG, " %s ", title);
	while (!*pen_put(&pen, FAINT, rule))
		continue;
}

struct area labels_put_box(struct canvas *canvas, int width, int height, const char *title)
{
	const struct glyphs *glyphs = canvas_glyphs(canvas);
	struct area box = { .width = MIN(width + 4, canvas->width),
			    .height = MIN(height + 2, canvas->height) };

	box.x = (canvas->width - box.width) / 2;
	box.y = (canvas->height - box.height) / 2;
	canvas_clear(canvas, box, PLAIN);
	for (int row = 0; row < box.height; row++) {
		struct pen pen = area_pen(canvas, box, row);
		bool is_edge = row == 0 || row == box.height - 1;

		pen_put(&pen, FAINT, is_edge ? glyphs->corners[row ? 2 : 0] : glyphs->side);
		if (is_edge)
			labels_put_rule(pen, row ? "" : title);
		pen.x = pen.end - 1;
		pen_put(&pen, FAINT, is_edge ? glyphs->corners[row ? 3 : 1] : glyphs->side);
	}
	return (struct area){ box.x + 2, box.y + 1, box.width - 4, box.height - 2 };
}
