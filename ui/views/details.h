/* The pane about the selected row. */
#ifndef UI_VIEWS_DETAILS_H
#define UI_VIEWS_DETAILS_H

#include "ui/state/context.h"

struct details;

/* It starts closed. */
struct details *details_create(const struct ui_context *context);
void details_destroy(struct details *details);

bool details_are_open(const struct details *details);
void details_toggle(struct details *details);
/* The first time that it draws a line of source, it asks for its text. */
void details_draw(struct details *details, const struct browser *browser, struct canvas *canvas,
		  struct area area);
/* Copies the text. */
void details_give_source_text(struct details *details, const char *path, uint32_t line,
			      const char *text);

#endif
