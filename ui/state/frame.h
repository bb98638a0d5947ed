/* What surrounds every view: the summary, the window's length, the phases and the bottom lines. */
#ifndef UI_STATE_FRAME_H
#define UI_STATE_FRAME_H

#include "ui/state/context.h"

void frame_draw_summary(const struct ui_context *context, struct pen pen);
/*
 * At the pen's right end; returns where it begins. `is_waiting` means that a key's figures have
 * not come yet.
 */
int frame_draw_window(const struct ui_context *context, struct pen pen, bool is_waiting);

/* "key Label" pairs, two spaces apart. One that would leave no room for the last is left out. */
void frame_draw_hints(struct pen pen, const char *hints, const char *last);

/* The phases and the bottom return how many rows they took. */
int frame_draw_phases(const struct ui_context *context, struct canvas *canvas, int y);
/* The status and the key hints. `browser` is the current view's, or NULL. */
int frame_draw_bottom(const struct ui_context *context, struct canvas *canvas,
		      const struct browser *browser, const char *hints);

#endif
