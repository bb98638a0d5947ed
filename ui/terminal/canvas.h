/* A screenful of characters. Views draw on it, and the terminal or a test reads it. */
#ifndef UI_TERMINAL_CANVAS_H
#define UI_TERMINAL_CANVAS_H

#include "base/memory.h"

enum style {
	PLAIN,
	FAINT,
	STRONG,
	ACCENT,
	WARNING,
	HEADING,
	SORTED_HEADING,
	SELECTED,
	BOX_ON_CPU, /* BOX_ON_CPU and BOX_WAITING have two shades each */
	BOX_WAITING = BOX_ON_CPU + 2,
	BOX_MATCHING = BOX_WAITING + 2,
	BOX_SELECTED,
	SERIES, /* plus 0 to SERIES_COUNT - 1 */
	SERIES_COUNT = 5,
	STYLES = SERIES + SERIES_COUNT,
};

struct glyph_cell {
	uint32_t character; /* 0 for the right half of a wide one */
	uint8_t style;
};

/* All zeroes is empty. */
struct canvas {
	int width;
	int height;
	bool is_utf8;
	struct glyph_cell *cells;
};

/* A place to write: it moves right as text is put, and nothing goes past `end`. */
struct pen {
	struct canvas *canvas;
	int x;
	int y;
	int end;
};

struct area {
	int x;
	int y;
	int width;
	int height;
};

/* It is blank afterwards. */
void canvas_resize(struct canvas *canvas, int width, int height);
void canvas_free(struct canvas *canvas);
void canvas_clear(struct canvas *canvas, struct area area, enum style style);
void canvas_restyle(struct canvas *canvas, struct area area, enum style style);
/* A row as UTF-8, without trailing spaces. The caller frees it. */
char *canvas_row_text(const struct canvas *canvas, int y);

/* The columns that a text takes. */
int canvas_measure(const struct canvas *canvas, const char *text);

struct pen canvas_pen(struct canvas *canvas, int y);
struct pen area_pen(struct canvas *canvas, struct area area, int row);
/* Returns the part that did not fit. */
const char *pen_put(struct pen *pen, enum style style, const char *text);
void pen_print(struct pen *pen, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);
/* Takes exactly `width` columns. */
void pen_put_right(struct pen *pen, enum style style, int width, const char *text);
/* The end of a qualified name says more than its start, so the start gets the smaller part. */
#define FITTED_HEAD(width) ((width)*2 / 5)
/* Cuts the middle out if it is wider than `width`. */
void pen_put_fitted(struct pen *pen, enum style style, int width, const char *text);
/* Breaks at spaces where it can. Returns the rows used. */
int canvas_wrap(struct canvas *canvas, struct area area, enum style style, const char *text);

struct glyphs {
	const char *open, *closed, *chain, *ellipsis, *falling, *rising, *rule, *side, *corners[4];
	const char *bars[9]; /* none, then eighths */
	const char *fills[SERIES_COUNT];
	const char *box_edge;
};

const struct glyphs *canvas_glyphs(const struct canvas *canvas);

#endif
