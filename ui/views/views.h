/* The set of views and their tabs. Keys, clicks and drawing go to the current one. */
#ifndef UI_VIEWS_VIEWS_H
#define UI_VIEWS_VIEWS_H

#include "ui/views/view.h"

struct views;

struct views *views_create(const struct ui_context *context);
void views_destroy(struct views *views);

/* Tabs count from 0. One that does not exist is ignored. */
void views_choose(struct views *views, size_t tab);
void views_cycle(struct views *views, long by);
void views_jump(struct views *views, enum view_jump jump);

const struct view_type *views_current(const struct views *views);
/* The sheet that the cursor is in, and its browser. NULL in a view that has none. */
struct sheet *views_sheet(const struct views *views);
struct browser *views_browser(const struct views *views);
/* The function or operator at the cursor, or NULL. */
const struct function_record *views_selected(const struct views *views);

void views_draw_tabs(struct views *views, struct pen pen);
void views_draw(struct views *views, struct canvas *canvas, struct area area);
/* Where a view was last drawn. */
struct area views_area(const struct views *views);
void views_move(struct views *views, enum motion motion, long by);
/* Closes what the current view has opened. False if there is nothing. */
bool views_back(struct views *views);
/* In the view or on a tab. */
void views_click(struct views *views, int x, int y);

/* As in struct view_type. */
bool views_lack_figures(const struct views *views);
void views_add_to_order(const struct views *views, struct figures_order *order);
void views_give_figures(struct views *views, struct figures *figures);

#endif
