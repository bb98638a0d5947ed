/* The help screen, made from the key bindings. */
#include "ui/state.h"

#include "ui/labels.h"

#define COLUMN_WIDTH 38
#define KEY_WIDTH 12

static const char *const legend[] = {
	"",
	"~ marks an estimate, and - a figure that was not measured. Bold rows are",
	"traced; the others come from samples. A parked function is called too often",
	"to trace within --overhead. proftop(1) is the manual.",
};

static int count_lines(void)
{
	int count = 0;

	for (const struct binding *binding = bindings; binding->act; binding++)
		count += binding->label != NULL;
	return count;
}

static void draw(struct ui *ui, struct canvas *canvas)
{
	int columns = canvas->width >= 2 * COLUMN_WIDTH + 4 ? 2 : 1,
	    rows = MAX((count_lines() + columns - 1) / columns, 1);
	int height = rows + (int)ARRAY_SIZE(legend), index = 0;
	struct area area =
		labels_put_box(canvas, columns * COLUMN_WIDTH, height, "Keys (Esc closes this)");

	ui->help_top = MAX(MIN(ui->help_top, height - area.height), 0);
	for (const struct binding *binding = bindings; binding->act; binding++) {
		if (!binding->label)
			continue;

		int row = index % rows - ui->help_top, x = area.x + index / rows * COLUMN_WIDTH;
		struct pen pen = area_pen(canvas, area, row < 0 ? area.height : row);

		index++;
		pen.x = x;
		pen_put(&pen, STRONG, binding->label);
		pen.x = x + KEY_WIDTH;
		pen_put(&pen, PLAIN, binding->help);
	}
	for (int i = MAX(ui->help_top - rows, 0); i < (int)ARRAY_SIZE(legend); i++) {
		struct pen pen = area_pen(canvas, area, rows + i - ui->help_top);

		pen_put(&pen, PLAIN, legend[i]);
	}
}

static void handle(struct ui *ui, struct input input)
{
	if (input.key == INPUT_DOWN || input.key == INPUT_WHEEL_DOWN)
		ui->help_top++;
	else if (input.key == INPUT_UP || input.key == INPUT_WHEEL_UP)
		ui->help_top--;
	else
		ui->overlay = NULL;
}

void help_open(struct ui *ui)
{
	static const struct overlay overlay = { draw, handle };

	ui->help_top = 0;
	ui->overlay = &overlay;
}
