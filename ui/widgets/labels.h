/* Names and small graphs, as the views draw them. */
#ifndef UI_WIDGETS_LABELS_H
#define UI_WIDGETS_LABELS_H

#include "ui/widgets/lines.h"
#include "ui/widgets/names.h"

/* A name, shortened as far as `width` needs. */
void labels_put_name(struct pen *pen, enum style style, int width, const char *name);
/* The same up to the pen's end, followed by what tells it from others that would look alike. */
void labels_put_name_among(struct pen *pen, enum style style, const struct name_set *others,
			   const char *name);
/* A thread, process or program. Its name gives way to its ID, since many have the same name. */
void labels_put_owner(struct pen *pen, enum style style, enum style id_style,
		      const struct row *row);
/* A command line, up to the pen's end. Where room is short, the program's folder goes first. */
void labels_put_command(struct pen *pen, enum style style, const char *command);
/* A line's chain of names, and then its module and remarks if there is room. */
void labels_put_line(struct pen *pen, const struct table *table, const struct line *line,
		     const struct name_set *others, const char *program);
/* Scaled to the largest value. A negative one is a gap. */
void labels_put_sparkline(struct pen *pen, const float *values, size_t count);
/* Bars from the area's left. Returns the value that fills its height. */
float labels_put_chart(struct canvas *canvas, struct area area, const float *values, size_t count);
void labels_put_rule(struct pen pen, const char *title);
/* A box in the middle of the screen. Returns its inside, which may be smaller than asked for. */
struct area labels_put_box(struct canvas *canvas, int width, int height, const char *title);

#endif
