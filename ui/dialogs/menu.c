#include "ui/dialogs/menu.h"

#include "ui/widgets/labels.h"
#include "ui/widgets/scroll.h"

#define MENU_WIDTH 62
#define QUERY_MENU_WIDTH 110

struct menu {
	struct dialog dialog;
	const struct menu_type *type;
	void *owner;
	size_t cursor;
	size_t top;
	struct area area; /* of its items, as last drawn */
};

/* Returns the area for the items. */
static struct area draw_box(const struct menu *menu, struct canvas *canvas, size_t count)
{
	const struct menu_type *type = menu->type;

	if (!type->draw_query)
		return labels_put_box(canvas, MENU_WIDTH, (int)count, type->title);

	struct area area = labels_put_box(canvas, MIN(QUERY_MENU_WIDTH, canvas->width - 8),
					  canvas->height - 7, type->title);

	type->draw_query(menu->owner, area_pen(canvas, area, 0));
	area.y++;
	area.height--;
	return area;
}

static void draw(struct dialog *dialog, struct canvas *canvas)
{
	struct menu *menu = (struct menu *)dialog;
	size_t count = menu->type->count(menu->owner);
	struct area area = draw_box(menu, canvas, count);

	menu->area = area;
	menu->top = scroll_to_cursor(menu->top, menu->cursor, count, area.height);
	for (int row = 0; row < area.height && menu->top + (size_t)row < count; row++) {
		size_t index = menu->top + (size_t)row;

		menu->type->draw_item(menu->owner, area_pen(canvas, area, row), index);
		if (index == menu->cursor)
			canvas_restyle(canvas, (struct area){ area.x, area.y + row, area.width, 1 },
				       SELECTED);
	}
}

/* How far a key moves the cursor. */
static long distance_of(const struct menu *menu, uint32_t key)
{
	bool letters_move = !menu->type->edit_query;

	if (key == INPUT_UP || key == INPUT_WHEEL_UP || (letters_move && key == 'k'))
		return -1;
	if (key == INPUT_DOWN || key == INPUT_WHEEL_DOWN || (letters_move && key == 'j'))
		return 1;
	if (key == INPUT_PAGE_UP || key == INPUT_PAGE_DOWN)
		return key == INPUT_PAGE_UP ? -menu->area.height : menu->area.height;
	if (key == INPUT_HOME || key == INPUT_END)
		return key == INPUT_HOME ? -ALL_THE_WAY : ALL_THE_WAY;
	return 0;
}

static enum dialog_result handle(struct dialog *dialog, struct input input)
{
	struct menu *menu = (struct menu *)dialog;
	const struct menu_type *type = menu->type;
	long count = (long)type->count(menu->owner);
	long by = distance_of(menu, input.key), row = input.y - menu->area.y;
	bool clicks_item = input.key == INPUT_CLICK && row >= 0 && row < menu->area.height &&
			   (long)menu->top + row < count;

	if (clicks_item)
		menu->cursor = menu->top + (size_t)row;
	if (by) {
		menu->cursor = (size_t)MAX(MIN((long)menu->cursor + by, count - 1), 0);
	} else if (type->edit_query && type->edit_query(menu->owner, input.key)) {
		menu->cursor = 0;
	} else if (clicks_item || input.key == INPUT_ENTER || input.key == ' ') {
		if ((long)menu->cursor < count && !type->choose(menu->owner, menu->cursor))
			return DIALOG_CLOSES;
	} else if (input.key == INPUT_ESCAPE || input.key == INPUT_CLICK ||
		   input_is_printable(input.key)) {
		return DIALOG_CLOSES;
	}
	return DIALOG_STAYS;
}

struct dialog *menu_open(const struct menu_type *type, void *owner, size_t cursor)
{
	struct menu *menu = NEW(struct menu);

	*menu = (struct menu){ .dialog = { .draw = draw, .handle = handle },
			       .type = type,
			       .owner = owner,
			       .cursor = cursor };
	return &menu->dialog;
}
