#include "ui/labels.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "view/outline.h"

#define TELLING_LENGTH 12

/* Returns the length of noise at the start of the text. */
static size_t noise_at(const char *text)
{
	static const char *const noise[] = { "(anonymous namespace)::", "__cxx11::", "__1::",
					     "[abi:cxx11]" };

	for (size_t i = 0; i < ARRAY_SIZE(noise); i++)
		if (text_starts_with(text, noise[i]))
			return strlen(noise[i]);
	return 0;
}

/* Returns the end of the template arguments that open here, or NULL if they never close. */
static const char *skip_arguments(const char *open)
{
	int depth = 0;

	for (const char *at = open; *at; at++) {
		depth += (*at == '<') - (*at == '>' && at[-1] != '-');
		if (!depth)
			return at + 1;
	}
	return NULL;
}

char *labels_shorten(const char *name)
{
	char *out = memory_zeroed(strlen(name) + 1, 1), *to = out;
	const char *offset = strstr(name, "+0x");

	/* "libfoo.so.1.2+0x1234" is a function without a name. */
	if (offset && strstr(name, ".so")) {
		stpcpy(mempcpy(out, name, MIN(strcspn(name, "."), (size_t)(offset - name))),
		       offset);
		return out;
	}
	for (const char *at = name; *at;) {
		/* Rust's "<Type as Trait>::method" starts with a bracket that holds the type. */
		bool is_template = *at == '<' && to > out && !text_ends_with(out, "operator") &&
				   !text_ends_with(out, "operator<") && to[-1] != '<';
		const char *end = is_template ? skip_arguments(at) : NULL;

		if (noise_at(at)) {
			at += noise_at(at);
		} else if (end) {
			to = stpcpy(to, "<>");
			at = end;
		} else {
			*to++ = *at++;
		}
	}
	return out;
}

/* "a::b::c::d" loses its outer scopes one by one. The last stays if "d" says little alone. */
static const char *drop_scopes(const struct canvas *canvas, const char *name, int width)
{
	while (canvas_measure(canvas, name) > width && name[0] != '<') {
		const char *first = strstr(name, "::");

		if (!first || (!strstr(first + 2, "::") && strlen(first + 2) < TELLING_LENGTH))
			break;
		name = first + 2;
	}
	return name;
}

void labels_put_name(struct pen *pen, enum style style, int width, const char *name)
{
	width = MIN(width, pen->end - pen->x);
	if (canvas_measure(pen->canvas, name) <= MIN(width, 48)) {
		pen_put(pen, style, name);
		return;
	}

	char *shorter = labels_shorten(name);

	pen_put_fitted(pen, style, width, drop_scopes(pen->canvas, shorter, width));
	free(shorter);
}

static int short_width(const struct canvas *canvas, const struct row *row)
{
	char *shorter = labels_shorten(row_name(row));
	int width = canvas_measure(canvas, row_name(row));

	width = width <= 48 ? width : canvas_measure(canvas, shorter);
	free(shorter);
	return width;
}

/* The last name always shows. The first comes next, and then those before the last. */
static void put_chain(struct pen *pen, const struct table *table, const struct line *line)
{
	const struct glyphs *glyphs = canvas_glyphs(pen->canvas);
	const struct row *first = outline_chain_start(table, line->first), *resume = line->last;
	int joint = canvas_measure(pen->canvas, glyphs->chain) + !pen->canvas->is_utf8;
	int room = pen->end - pen->x - short_width(pen->canvas, line->last);

	if (first == line->last)
		return;

	int first_width = short_width(pen->canvas, first) + joint;
	bool shows_first = first_width <= room;

	room -= shows_first ? first_width : joint;
	for (const struct row *above; (above = &table->rows.items[resume->parent]) != first;
	     resume = above) {
		room -= short_width(pen->canvas, above) + joint;
		if (room < 0)
			break;
	}
	if (shows_first)
		labels_put_name(pen, PLAIN, first_width, row_name(first));
	if (shows_first && &table->rows.items[resume->parent] == first)
		pen_put(pen, FAINT, glyphs->chain);
	else
		pen_print(pen, FAINT, "%s%s ", shows_first ? " " : "", glyphs->ellipsis);
	for (; resume != line->last; resume = outline_folded_child(table, resume)) {
		labels_put_name(pen, PLAIN, pen->end - pen->x, row_name(resume));
		pen_put(pen, FAINT, glyphs->chain);
	}
}

/* Frees the text. A remark that does not fit whole is left out. */
static void put_remark(struct pen *pen, enum style style, char *text)
{
	if (pen->x + 2 + canvas_measure(pen->canvas, text) <= pen->end)
		pen_print(pen, style, "  %s", text);
	free(text);
}

void labels_put_line(struct pen *pen, const struct table *table, const struct line *line,
		     const char *program)
{
	const struct row *row = line->last;
	const struct call_counts *counts = row_counts(row);
	const struct function_info *info = row->function ? &row->function->info : NULL;
	enum style style = row->tracing.state == STATE_TRACED && counts->calls ? STRONG : PLAIN;

	put_chain(pen, table, line);
	labels_put_name(pen, row->kind == KIND_OTHER ? FAINT : style, pen->end - pen->x,
			row_name(row));
	if (row_shown_id(row))
		put_remark(pen, FAINT, string_format("%d", row_shown_id(row)));
	/* With time and no calls, it was running before its probes were placed. */
	if (!counts->finished && (counts->running || (row->tracing.state == STATE_TRACED &&
						      !counts->calls && row_total(row))))
		put_remark(pen, ACCENT, string_copy("running"));
	if (counts->unwound)
		put_remark(pen, WARNING,
			   string_format("%s unwound", units_count(counts->unwound).text));
	if (line->hidden)
		put_remark(pen, FAINT, string_format("+%" PRIu32 " more", line->hidden));
	if (info && info->symbol && info->module && strcmp(info->module, program) != 0)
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
