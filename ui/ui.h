/*
 * The user interface: keys in, a canvas out. It reads the history, and asks for everything else
 * through requests. It has no clock and no terminal, so tests drive it directly.
 */
#ifndef UI_UI_H
#define UI_UI_H

#include "ui/state/figures.h"
#include "ui/state/requests.h"
#include "ui/terminal/canvas.h"
#include "ui/terminal/input.h"

struct ui_settings {
	struct window window;
	struct ordering ordering;
	enum time_unit unit;
	enum sizing time;
	enum grouping grouping;
	unsigned frames;  /* enum extra_frames */
	uint32_t process; /* the number of the only one that is shown, or 0 */
	bool is_replay;
};

struct ui;
struct views;

/* The history must outlive it. */
struct ui *ui_create(const struct history *history, const struct ui_settings *settings,
		     ui_server *serve, void *context);
void ui_destroy(struct ui *ui);

void ui_handle(struct ui *ui, struct input input);
void ui_draw(struct ui *ui, struct canvas *canvas);
/* What the screen shows now. */
struct ui_settings ui_current_settings(const struct ui *ui);
/* For reading where the cursor is; see views.h. */
const struct views *ui_views(const struct ui *ui);

/* Returns whether the figures that it shows are out of date now. */
bool ui_history_changed(struct ui *ui);
/* Returns whether it needs new figures. It places no other order until it has been given them. */
bool ui_take_order(struct ui *ui, struct figures_order *order);
/* Swaps them for the ones that it no longer needs, which the caller frees. */
void ui_give_figures(struct ui *ui, struct figures *figures);
/* Whether a key has asked for figures that have not come yet. */
bool ui_is_waiting(const struct ui *ui);

/* Whether it shows lines or inlined functions, which the history finds only on request. */
bool ui_wants_sources(const struct ui *ui);
/* The history has found more of those. */
void ui_sources_came(struct ui *ui);

/* All of these copy their text. */
void ui_show_message(struct ui *ui, const char *text);
void ui_show_progress(struct ui *ui, const char *text);
/* The target is gone, and the figures are final. */
void ui_set_ended(struct ui *ui, const char *how);
void ui_give_source_text(struct ui *ui, const char *path, uint32_t line, const char *text);
/* Takes the list's contents. */
void ui_give_choices(struct ui *ui, choice_list *choices);

#endif
