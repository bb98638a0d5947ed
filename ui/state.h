/* The interface's state, shared by the files of ui/. */
#ifndef UI_STATE_H
#define UI_STATE_H

#include "ui/browser.h"
#include "ui/ui.h"

enum view_id {
	VIEW_TREE,
	VIEW_OPERATORS,
	VIEW_HISTORY,
	VIEW_CALLERS,
	VIEW_SLOW,
	VIEWS
};

enum motion {
	MOVE_BY,
	MOVE_INTO,
	MOVE_OUT,
	MOVE_TOGGLE,
	MOVE_SORT
};

struct view {
	const char *title;
	void (*draw)(struct ui *ui, struct canvas *canvas, struct area area);
	void (*move)(struct ui *ui, enum motion motion, long by);
	void (*click)(struct ui *ui, int x, int row); /* within its area */
	const char *hints;
};

extern const struct view views[VIEWS];

/* Something that takes the keys for a while, drawn over the view. */
struct overlay {
	void (*draw)(struct ui *ui, struct canvas *canvas);
	void (*handle)(struct ui *ui, struct input input);
};

/* A column that is not a field: it cannot be sorted by. */
enum extra_column {
	NO_EXTRA,
	EXTRA_CUMULATIVE,
	EXTRA_TREND
};

enum column_wish {
	COLUMN_OFF,
	COLUMN_IF_ROOM,
	COLUMN_ON
};

struct column {
	struct field field;
	enum extra_column extra;
	enum column_wish wish;
	int x; /* as last drawn; a width of 0 means that it was not */
	int width;
};

/* A browser and its columns. */
struct sheet {
	struct browser browser;
	VEC(struct column) columns;
	size_t drawn_lines;
};

#define PROMPT_SIZE 512

struct prompt {
	const char *label;
	char text[PROMPT_SIZE];
	void (*changed)(struct ui *ui); /* may be NULL */
	void (*finished)(struct ui *ui, bool accepted);
};

struct menu {
	const struct menu_kind *kind;
	size_t cursor;
	size_t top;
	struct area area; /* of its items, as last drawn */
};

struct ui {
	const struct history *history;
	struct ui_settings settings;
	ui_server *serve;
	void *context;

	struct profile *profile;
	bool is_by_thread; /* as the profile is; the settings may be ahead of it */
	bool is_stale;
	bool has_ordered;
	uint64_t wish; /* counts the user's changes of window */
	uint64_t shown_wish;
	bool is_paused;
	bool is_stepping; /* through past intervals */
	enum window_kind window_before_stepping;

	enum view_id view;
	struct area body; /* as last drawn */
	int tab_ends[VIEWS];
	struct sheet tree;
	struct sheet operators;
	struct sheet callers;
	struct table callers_table;
	uint32_t callers_of;
	uint32_t callers_shown;	 /* whose callers the table holds, or 0 */
	struct table no_callers; /* shown until the right ones come */
	uint32_t history_measure;
	uint64_t history_cursor; /* the selected interval's number plus one; 0 follows the newest */
	uint64_t history_end;	 /* as last drawn */
	size_t history_top;
	size_t history_left;
	size_t slow_cursor;
	size_t slow_top;
	uint64_t slow_key;

	const struct overlay *overlay;
	struct prompt prompt;
	struct menu menu;
	int help_top;
	bool shows_details;
	char search[PROMPT_SIZE];
	uint64_t key_before_search;
	uint64_t search_from; /* the key of the first row on that line */
	struct map openness_before_search;
	uint32_t awaited; /* a function just picked, to go to once it has a row */
	choice_list choices;
	bool has_choices;
	id_list picks; /* indexes in `choices`, best first */
	struct map source_lines;

	char *message;
	char *progress;
	char *ending;
};

void ui_ask(struct ui *ui, enum ui_request_kind kind, uint32_t function);
/* After a change to the settings' window or threads. */
void ui_change_window(struct ui *ui);
/* The number after the window's last interval, even if its figures have yet to come. */
uint64_t ui_window_end(const struct ui *ui);
void ui_show_callers(struct ui *ui);
/* The sheet that the view's cursor is in, or NULL. */
struct sheet *ui_sheet(struct ui *ui);
/* The function or operator at the cursor, or NULL. */
const struct function_record *ui_selected(struct ui *ui);
void ui_switch_view(struct ui *ui, enum view_id view);
/* Shows the interval that ends at this number. */
void ui_step_to(struct ui *ui, uint64_t end);
/* Says that an interval is not kept, and how it could be. */
void ui_explain_history(struct ui *ui, const char *problem);
struct short_text ui_duration(const struct ui *ui, uint64_t ns);
/* The first row to show of a list, so that its cursor is in sight. */
size_t ui_scroll(size_t top, size_t cursor, size_t count, int height);

struct binding {
	uint32_t keys[5];
	const char *label; /* for the help; NULL if it shares the line above */
	const char *help;
	void (*act)(struct ui *ui, long argument);
	long argument;
};

/* Ends with a row that has no action. */
extern const struct binding bindings[];

void frame_draw_top(struct ui *ui, struct canvas *canvas);
/* Returns the rows that it took. */
int frame_draw_phases(const struct ui *ui, struct canvas *canvas, int y);
int frame_draw_bottom(struct ui *ui, struct canvas *canvas);

void sheet_init(struct sheet *sheet, const struct ui *ui, enum measure_use use,
		struct ordering ordering);
void sheet_free(struct sheet *sheet);
void sheet_sort(struct sheet *sheet, struct field field);
struct short_text sheet_column_heading(const struct ui *ui, const struct column *column);
void sheet_draw(struct ui *ui, struct canvas *canvas, struct area area);
void sheet_move(struct ui *ui, enum motion motion, long by);
void sheet_click(struct ui *ui, int x, int row);

void history_view_catch_up(struct ui *ui);
void history_view_draw(struct ui *ui, struct canvas *canvas, struct area area);
void history_view_move(struct ui *ui, enum motion motion, long by);
void history_view_click(struct ui *ui, int x, int row);

void slow_view_draw(struct ui *ui, struct canvas *canvas, struct area area);
void slow_view_move(struct ui *ui, enum motion motion, long by);
void slow_view_click(struct ui *ui, int x, int row);

void details_draw(struct ui *ui, struct canvas *canvas, struct area area);

void help_open(struct ui *ui);
void menu_open_sort(struct ui *ui);
void menu_open_columns(struct ui *ui);
void menu_open_picker(struct ui *ui);
void menu_update_picks(struct ui *ui);
void prompt_open_search(struct ui *ui);
void prompt_open_filter(struct ui *ui);
void prompt_open_export(struct ui *ui);
/* Searches again, if a search is being typed. */
void prompt_repeat(struct ui *ui);
/* Returns whether the key changed the text. */
bool prompt_edit(struct prompt *prompt, uint32_t key);

#endif
