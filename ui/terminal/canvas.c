#include "ui/terminal/canvas.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "base/text.h"

const struct glyphs *canvas_glyphs(const struct canvas *canvas)
{
	static const struct glyphs unicode = {
		"▾",
		"▸",
		" › ",
		"…",
		"▼",
		"▲",
		"─",
		"│",
		{ "┌", "┐", "└", "┘" },
		{ " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
		{ "█", "▒", "▓", "░", "▚" },
		"▏",
	};
	static const struct glyphs ascii = {
		"-",
		"+",
		" > ",
		"..",
		"v",
		"^",
		"-",
		"|",
		{ "+", "+", "+", "+" },
		{ " ", "_", ".", ":", "-", "=", "+", "*", "#" },
		{ "#", "=", "%", ":", "+" },
		"|",
	};

	return canvas->is_utf8 ? &unicode : &ascii;
}

static struct glyph_cell *cell_at(const struct canvas *canvas, int x, int y)
{
	if (x < 0 || y < 0 || x >= canvas->width || y >= canvas->height)
		return NULL;
	return &canvas->cells[(size_t)y * (size_t)canvas->width + (size_t)x];
}

void canvas_resize(struct canvas *canvas, int width, int height)
{
	canvas->width = MAX(width, 0);
	canvas->height = MAX(height, 0);
	canvas->cells = memory_resize(canvas->cells, (size_t)canvas->width * (size_t)canvas->height,
				      sizeof(*canvas->cells));
	for (int i = 0; i < canvas->width * canvas->height; i++)
		canvas->cells[i] = (struct glyph_cell){ ' ', PLAIN };
}

void canvas_free(struct canvas *canvas)
{
	free(canvas->cells);
	*canvas = (struct canvas){ 0 };
}

/* Writing over half of a wide character blanks its other half. */
static void set_cell(struct canvas *canvas, int x, int y, uint32_t character, enum style style)
{
	struct glyph_cell *cell = cell_at(canvas, x, y), *next = cell_at(canvas, x + 1, y);

	if (!cell)
		return;
	if (character && !cell->character && x > 0)
		cell[-1].character = ' ';
	if (next && !next->character)
		next->character = ' ';
	*cell = (struct glyph_cell){ character, style };
}

void canvas_clear(struct canvas *canvas, struct area area, enum style style)
{
	for (int y = area.y; y < area.y + area.height; y++)
		for (int x = area.x; x < area.x + area.width; x++)
			set_cell(canvas, x, y, ' ', style);
}

void canvas_restyle(struct canvas *canvas, struct area area, enum style style)
{
	for (int y = area.y; y < area.y + area.height; y++)
		for (int x = area.x; x < area.x + area.width; x++)
			if (cell_at(canvas, x, y))
				cell_at(canvas, x, y)->style = style;
}

char *canvas_row_text(const struct canvas *canvas, int y)
{
	char *text = memory_zeroed((size_t)canvas->width + 1, 4);
	size_t used = 0, kept = 0;

	for (int x = 0; x < canvas->width; x++) {
		uint32_t character = cell_at(canvas, x, y)->character;

		if (character)
			used += text_encode(character, text + used);
		if (character != ' ')
			kept = used;
	}
	text[kept] = '\0';
	return text;
}

/* Returns its width, and moves past it. What the terminal cannot show alone becomes '?'. */
static int next_character(const struct canvas *canvas, const char **text, uint32_t *character)
{
	size_t length = text_decode(*text, character);
	int width = *character < 0x80 ? 1 : wcwidth((wchar_t)*character);

	*text += MAX(length, 1);
	if (length && *character >= ' ' && *character != 0x7f && width > 0 &&
	    (canvas->is_utf8 || *character < 0x80))
		return width;
	*character = '?';
	return 1;
}

int canvas_measure(const struct canvas *canvas, const char *text)
{
	uint32_t character;
	int width = 0;

	while (*text)
		width += next_character(canvas, &text, &character);
	return width;
}

struct pen canvas_pen(struct canvas *canvas, int y)
{
	return (struct pen){ canvas, 0, y, canvas->width };
}

struct pen area_pen(struct canvas *canvas, struct area area, int row)
{
	return (struct pen){ canvas, area.x, area.y + row,
			     row < area.height ? area.x + area.width : area.x };
}

const char *pen_put(struct pen *pen, enum style style, const char *text)
{
	while (*text) {
		const char *rest = text;
		uint32_t character;
		int width = next_character(pen->canvas, &rest, &character);

		if (pen->x + width > MIN(pen->end, pen->canvas->width))
			break;
		set_cell(pen->canvas, pen->x, pen->y, character, style);
		if (width > 1)
			set_cell(pen->canvas, pen->x + 1, pen->y, 0, style);
		pen->x += width;
		text = rest;
	}
	return text;
}

void pen_print(struct pen *pen, enum style style, const char *format, ...)
{
	char text[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	pen_put(pen, style, text);
}

void pen_put_right(struct pen *pen, enum style style, int width, const char *text)
{
	int end = pen->x + width;

	pen->x += MAX(width - canvas_measure(pen->canvas, text), 0);
	pen_put_fitted(pen, style, end - pen->x, text);
	pen->x = end;
}

void pen_put_fitted(struct pen *pen, enum style style, int width, const char *text)
{
	const char *ellipsis = canvas_glyphs(pen->canvas)->ellipsis;
	int left = canvas_measure(pen->canvas, text);
	struct pen part = *pen;
	uint32_t character;

	width = MIN(width, pen->end - pen->x);
	part.end = pen->x + width;
	if (left > width && width > 6) {
		part.end = pen->x + FITTED_HEAD(width);
		pen_put(&part, style, text);
		part.end = pen->x + width;
		pen_put(&part, style, ellipsis);
		while (*text && left > part.end - part.x)
			left -= next_character(pen->canvas, &text, &character);
	}
	pen_put(&part, style, text);
	pen->x = part.x;
}

int canvas_wrap(struct canvas *canvas, struct area area, enum style style, const char *text)
{
	int row = 0;

	for (; *text && row < area.height; row++) {
		struct pen pen = area_pen(canvas, area, row);

		if (row == area.height - 1) {
			pen_put_fitted(&pen, style, area.width, text);
			return area.height;
		}

		const char *rest = pen_put(&pen, style, text);
		const char *space = *rest ? memrchr(text, ' ', (size_t)(rest - text) + 1) : NULL;

		if (space && space - text > (rest - text) / 2) {
			char *line = string_format("%.*s", (int)(space - text), text);
			int used = canvas_measure(canvas, line);

			canvas_clear(canvas,
				     (struct area){ area.x + used, pen.y, area.width - used, 1 },
				     PLAIN);
			free(line);
			rest = space + 1;
		}
		text = rest;
	}
	return row;
}
