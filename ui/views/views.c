#include "ui/views/views.h"

#include <string.h>

extern const struct view_type tree_view, operators_view, history_view, callers_view, slow_view,
	flame_view, processes_view;

/* In the order of the tabs, which is also that of the digit keys. */
static const struct view_type *const types[] = {
	&tree_view, &operators_view, &history_view,   &callers_view,
	&slow_view, &flame_view,     &processes_view,
};

#define VIEW_COUNT ARRAY_SIZE(types)

struct views {
	void *states[VIEW_COUNT];
	size_t current;
	/* As last drawn. */
	struct area area;
	int tab_row;
	int tab_ends[VIEW_COUNT];
};

struct views *views_create(const struct ui_context *context)
{
	struct views *views = NEW(struct views);

	for (size_t i = 0; i < VIEW_COUNT; i++) {
		views->states[i] = memory_zeroed(1, types[i]->state_size);
		types[i]->init(views->states[i], context);
	}
	return views;
}

void views_destroy(struct views *views)
{
	for (size_t i = 0; i < VIEW_COUNT; i++) {
		if (types[i]->release)
			types[i]->release(views->states[i]);
		free(views->states[i]);
	}
	free(views);
}

const struct view_type *views_current(const struct views *views)
{
	return types[views->current];
}

static void *current_state(const struct views *views)
{
	return views->states[views->current];
}

struct sheet *views_sheet(const struct views *views)
{
	const struct view_type *type = views_current(views);

	return type->sheet ? type->sheet(current_state(views)) : NULL;
}

struct browser *views_browser(const struct views *views)
{
	const struct sheet *sheet = views_sheet(views);

	return sheet ? sheet_browser(sheet) : NULL;
}

const struct function_record *views_selected(const struct views *views)
{
	const struct view_type *type = views_current(views);
	const struct browser *browser = views_browser(views);
	const struct line *line = browser ? browser_line(browser) : NULL;

	if (type->selected)
		return type->selected(current_state(views));
	return line ? line->last->function : NULL;
}

void views_choose(struct views *views, size_t tab)
{
	const struct browser *browser = views_browser(views);
	struct view_arrival arrival = { 0 };

	if (tab >= VIEW_COUNT)
		return;
	if (!views_current(views)->keeps_selection_here)
		arrival = (struct view_arrival){ views_selected(views),
						 browser && browser_has_chosen_row(browser) };
	views->current = tab;
	if (types[tab]->enter)
		types[tab]->enter(views->states[tab], arrival);
}

void views_cycle(struct views *views, long by)
{
	views_choose(views, (size_t)((long)(views->current + VIEW_COUNT) + by) % VIEW_COUNT);
}

void views_jump(struct views *views, enum view_jump jump)
{
	static const struct view_type *const destinations[] = {
		[STAY_IN_VIEW] = NULL,
		[JUMP_TO_TREE] = &tree_view,
		[JUMP_TO_CALLERS] = &callers_view,
	};

	for (size_t tab = 0; tab < VIEW_COUNT; tab++)
		if (types[tab] == destinations[jump])
			views_choose(views, tab);
}

/* How the tabs are drawn, from the roomiest way to the tightest. The current one stays whole. */
enum tab_form {
	WHOLE_TITLES,
	SHORT_TITLES,
	CLOSE_TOGETHER,
	ONLY_NUMBERS
};

/* The caller frees it. */
static char *tab_text(const struct views *views, size_t tab, enum tab_form form)
{
	const struct view_type *type = types[tab];
	const char *title =
		form != WHOLE_TITLES && type->short_title ? type->short_title : type->title;
	const char *before = form < CLOSE_TOGETHER || tab == views->current + 1 ? " " : "";

	if (tab == views->current)
		return string_format("[%zu %s]", tab + 1, type->title);
	if (form == ONLY_NUMBERS)
		return string_format("%s%zu ", before, tab + 1);
	return string_format("%s%zu %s ", before, tab + 1, title);
}

static int width_of_tabs(const struct views *views, enum tab_form form)
{
	size_t width = 0;

	for (size_t tab = 0; tab < VIEW_COUNT; tab++) {
		char *text = tab_text(views, tab, form);

		width += strlen(text);
		free(text);
	}
	return (int)width;
}

void views_draw_tabs(struct views *views, struct pen pen)
{
	enum tab_form form = WHOLE_TITLES;

	while (form < ONLY_NUMBERS && width_of_tabs(views, form) >= pen.end - pen.x)
		form++;
	views->tab_row = pen.y;
	for (size_t tab = 0; tab < VIEW_COUNT; tab++) {
		char *text = tab_text(views, tab, form);

		pen_put(&pen, tab == views->current ? STRONG : FAINT, text);
		views->tab_ends[tab] = pen.x;
		free(text);
	}
}

void views_draw(struct views *views, struct canvas *canvas, struct area area)
{
	views->area = area;
	views_current(views)->draw(current_state(views), canvas, area);
}

struct area views_area(const struct views *views)
{
	return views->area;
}

void views_move(struct views *views, enum motion motion, long by)
{
	views_jump(views, views_current(views)->move(current_state(views), motion, by));
}

bool views_back(struct views *views)
{
	return views_current(views)->back && views_current(views)->back(current_state(views));
}

void views_click(struct views *views, int x, int y)
{
	struct area area = views->area;

	if (y >= area.y && y < area.y + area.height)
		views_current(views)->click(current_state(views), area, x, y - area.y);
	for (size_t tab = 0; y == views->tab_row && tab < VIEW_COUNT; tab++) {
		if (x < views->tab_ends[tab]) {
			views_choose(views, tab);
			return;
		}
	}
}

bool views_lack_figures(const struct views *views)
{
	const struct view_type *type = views_current(views);

	return type->lacks_figures && type->lacks_figures(current_state(views));
}

void views_add_to_order(const struct views *views, struct figures_order *order)
{
	if (views_current(views)->add_to_order)
		views_current(views)->add_to_order(current_state(views), order);
}

void views_give_figures(struct views *views, struct figures *figures)
{
	for (size_t i = 0; i < VIEW_COUNT; i++)
		if (types[i]->give_figures)
			types[i]->give_figures(views->states[i], figures);
}
