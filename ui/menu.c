/* Lists in a box: the sort menu, the column chooser and the function picker. */
#include "ui/state.h"

#include "base/text.h"
#include "ui/labels.h"

#define MENU_WIDTH 62
#define PICKER_WIDTH 110
#define MAX_PICKS 500

struct menu_kind {
	const char *title;
	bool has_query;
	size_t (*count)(struct ui *ui);
	void (*draw_item)(struct ui *ui, struct pen pen, size_t index);
	/* Returns whether the menu stays open. */
	bool (*choose)(struct ui *ui, size_t index);
};

static void draw_query(struct ui *ui, struct pen pen)
{
	pen_put(&pen, STRONG, "Name: ");
	pen_put_fitted(&pen, PLAIN, pen.end - pen.x - 1, ui->prompt.text);
	pen_put(&pen, SELECTED, " ");
	if (!ui->has_choices)
		pen_put(&pen, FAINT, "  reading the names...");
	else if (!ui->picks.count)
		pen_put(&pen, FAINT, "  no function matches");
}

static void draw(struct ui *ui, struct canvas *canvas)
{
	struct menu *menu = &ui->menu;
	const struct menu_kind *kind = menu->kind;
	size_t count = kind->count(ui);
	struct area area = kind->has_query
				   ? labels_put_box(canvas, MIN(PICKER_WIDTH, canvas->width - 8),
						    canvas->height - 7, kind->title)
				   : labels_put_box(canvas, MENU_WIDTH, (int)count, kind->title);

	if (kind->has_query) {
		draw_query(ui, area_pen(canvas, area, 0));
		area.y++;
		area.height--;
	}
	menu->area = area;
	menu->top = ui_scroll(menu->top, menu->cursor, count, area.height);
	for (int row = 0; row < area.height && menu->top + (size_t)row < count; row++) {
		kind->draw_item(ui, area_pen(canvas, area, row), menu->top + (size_t)row);
		if (menu->top + (size_t)row == menu->cursor)
			canvas_restyle(canvas, (struct area){ area.x, area.y + row, area.width, 1 },
				       SELECTED);
	}
}

static long distance_of(const struct menu *menu, uint32_t key)
{
	bool letters = !menu->kind->has_query;

	if (key == INPUT_UP || key == INPUT_WHEEL_UP || (letters && key == 'k'))
		return -1;
	if (key == INPUT_DOWN || key == INPUT_WHEEL_DOWN || (letters && key == 'j'))
		return 1;
	if (key == INPUT_PAGE_UP || key == INPUT_PAGE_DOWN)
		return key == INPUT_PAGE_UP ? -menu->area.height : menu->area.height;
	if (key == INPUT_HOME || key == INPUT_END)
		return key == INPUT_HOME ? -MAX_PICKS : MAX_PICKS;
	return 0;
}

static void handle(struct ui *ui, struct input input)
{
	struct menu *menu = &ui->menu;
	long count = (long)menu->kind->count(ui), by = distance_of(menu, input.key),
	     row = input.y - menu->area.y;
	bool hits = input.key == INPUT_CLICK && row >= 0 && row < menu->area.height &&
		    (long)menu->top + row < count;

	if (hits)
		menu->cursor = menu->top + (size_t)row;
	if (by) {
		menu->cursor = (size_t)MAX(MIN((long)menu->cursor + by, count - 1), 0);
	} else if (menu->kind->has_query && prompt_edit(&ui->prompt, input.key)) {
		menu_update_picks(ui);
		menu->cursor = 0;
	} else if (hits || input.key == INPUT_ENTER || input.key == ' ') {
		if ((long)menu->cursor < count && !menu->kind->choose(ui, menu->cursor))
			ui->overlay = NULL;
	} else if (input.key == INPUT_ESCAPE || input.key == INPUT_CLICK ||
		   (input.key >= ' ' && input.key < INPUT_UP)) {
		ui->overlay = NULL;
	}
}

static void open_menu(struct ui *ui, const struct menu_kind *kind)
{
	static const struct overlay overlay = { draw, handle };

	ui->menu = (struct menu){ .kind = kind };
	ui->overlay = &overlay;
}

static void describe_column(const struct ui *ui, struct pen pen, const struct column *column)
{
	static const char *const extras[] = { [EXTRA_CUMULATIVE] =
						      "self time of the rows so far, as a share",
					      [EXTRA_TREND] =
						      "total time in the newest intervals" };
	int x = pen.x;

	pen_put(&pen, PLAIN, sheet_column_heading(ui, column).text);
	pen.x = MAX(pen.x + 1, x + 12);
	pen_put(&pen, FAINT, column->extra ? extras[column->extra] : column->field.measure->about);
}

/* The column at an index among those that can be sorted by; NULL past the last. */
static const struct column *sortable(struct ui *ui, size_t index)
{
	vec_each(column, &ui_sheet(ui)->columns)
		if (!column->extra && !(column->field.measure->uses & REPEATS_ORDER) && !index--)
			return column;
	return NULL;
}

static size_t count_sortable(struct ui *ui)
{
	size_t count = 0;

	while (sortable(ui, count))
		count++;
	return count;
}

static void draw_sortable(struct ui *ui, struct pen pen, size_t index)
{
	describe_column(ui, pen, sortable(ui, index));
}

static bool choose_sort(struct ui *ui, size_t index)
{
	struct browser *browser = &ui_sheet(ui)->browser;

	browser->ordering = (struct ordering){ .field = sortable(ui, index)->field };
	browser_rebuild(browser);
	return false;
}

void menu_open_sort(struct ui *ui)
{
	static const struct menu_kind kind = { "Sort by", false, count_sortable, draw_sortable,
					       choose_sort };

	open_menu(ui, &kind);
	for (size_t i = 0; sortable(ui, i); i++)
		if (field_equal(sortable(ui, i)->field, ui_sheet(ui)->browser.ordering.field))
			ui->menu.cursor = i;
}

/* The name is the last, and cannot be hidden. */
static size_t count_columns(struct ui *ui)
{
	return ui_sheet(ui)->columns.count - 1;
}

static void draw_column(struct ui *ui, struct pen pen, size_t index)
{
	const struct column *column = &ui_sheet(ui)->columns.items[index];
	const char *unshown = column->wish == COLUMN_OFF ? "[ ] " : "[.] ";

	pen_put(&pen, PLAIN, column->width ? "[x] " : unshown);
	describe_column(ui, pen, column);
}

static bool toggle_column(struct ui *ui, size_t index)
{
	struct column *column = &ui_sheet(ui)->columns.items[index];

	column->wish = column->width || column->wish == COLUMN_ON ? COLUMN_OFF : COLUMN_ON;
	return true;
}

void menu_open_columns(struct ui *ui)
{
	static const struct menu_kind kind = {
		"Columns: Space toggles, Esc closes, [.] has no room", false, count_columns,
		draw_column, toggle_column
	};

	open_menu(ui, &kind);
}

struct scored {
	int score;
	uint32_t index;
};

static int compare_scored(const void *first, const void *second)
{
	const struct scored *a = first, *b = second;

	return a->score != b->score ? COMPARE(b->score, a->score) : COMPARE(a->index, b->index);
}

void menu_update_picks(struct ui *ui)
{
	const char *query = ui->prompt.text;
	VEC(struct scored) scored = { 0 };

	for (uint32_t i = 0; i < ui->choices.count && (*query || i < MAX_PICKS); i++) {
		const struct choice *choice = &ui->choices.items[i];
		int score = text_fuzzy_score(query, choice->name);

		if (score >= 0)
			vec_push(&scored, { *query ? score : 0, i });
	}
	vec_sort(&scored, compare_scored);
	ui->picks.count = 0;
	for (size_t i = 0; i < MIN(scored.count, MAX_PICKS); i++)
		vec_push(&ui->picks, scored.items[i].index);
	vec_free(&scored);
}

static size_t count_picks(struct ui *ui)
{
	return ui->picks.count;
}

static void draw_pick(struct ui *ui, struct pen pen, size_t index)
{
	const struct choice *choice = &ui->choices.items[ui->picks.items[index]];
	int module_width = MIN(canvas_measure(pen.canvas, choice->module), 24);

	labels_put_name(&pen, PLAIN, pen.end - pen.x - module_width - 2, choice->name);
	pen.x = pen.end - module_width;
	pen_put_fitted(&pen, FAINT, module_width, choice->module);
}

static bool choose_pick(struct ui *ui, size_t index)
{
	const struct choice *choice = &ui->choices.items[ui->picks.items[index]];
	char *text = string_format("Tracing %s", choice->name);

	ui_ask(ui, REQUEST_TRACE, choice->function);
	ui_show_message(ui, text);
	ui->awaited = choice->function;
	free(text);
	return false;
}

void menu_open_picker(struct ui *ui)
{
	static const struct menu_kind kind = { "Trace a function: type part of its name", true,
					       count_picks, draw_pick, choose_pick };

	ui->prompt = (struct prompt){ 0 };
	open_menu(ui, &kind);
	menu_update_picks(ui);
	/* Asked each time, because libraries come and go. The last list serves meanwhile. */
	ui_ask(ui, REQUEST_CHOICES, 0);
}
