#include "ui/dialogs/help.h"

#include "ui/widgets/labels.h"

#define COLUMN_WIDTH 38
#define KEY_WIDTH 12

static const char *const legend[] = {
	"",
	"~ marks an estimate, > and < a bound, and - a figure that is not known. Bold",
	"rows have probes all the time. Others are too hot for --overhead, and get",
	"their figures from samples and bursts of probes. proftop(1) is the manual.",
};

struct help {
	struct dialog dialog;
	int top; /* the rows that have scrolled away */
	int count;
	struct help_line lines[];
};

static void draw(struct dialog *dialog, struct canvas *canvas)
{
	struct help *help = (struct help *)dialog;
	int columns = canvas->width >= 2 * COLUMN_WIDTH + 4 ? 2 : 1;
	int rows = MAX((help->count + columns - 1) / columns, 1);
	int height = rows + (int)ARRAY_SIZE(legend);
	const char *title = height + 2 > canvas->height ? "Keys (Down shows more, Esc closes this)"
							: "Keys (Esc closes this)";
	struct area area = labels_put_box(canvas, columns * COLUMN_WIDTH, height, title);

	help->top = MAX(MIN(help->top, height - area.height), 0);
	for (int i = 0; i < help->count; i++) {
		int row = i % rows - help->top, x = area.x + i / rows * COLUMN_WIDTH;
		struct pen pen = area_pen(canvas, area, row);

		if (row < 0)
			continue;
		pen.x = x;
		pen_put(&pen, STRONG, help->lines[i].keys);
		pen.x = x + KEY_WIDTH;
		pen_put(&pen, PLAIN, help->lines[i].meaning);
	}
	for (int i = MAX(help->top - rows, 0); i < (int)ARRAY_SIZE(legend); i++) {
		struct pen pen = area_pen(canvas, area, rows + i - help->top);

		pen_put(&pen, PLAIN, legend[i]);
	}
}

static enum dialog_result handle(struct dialog *dialog, struct input input)
{
	struct help *help = (struct help *)dialog;

	if (input.key == INPUT_DOWN || input.key == INPUT_WHEEL_DOWN)
		help->top++;
	else if (input.key == INPUT_UP || input.key == INPUT_WHEEL_UP)
		help->top--;
	else
		return DIALOG_CLOSES;
	return DIALOG_STAYS;
}

struct dialog *help_open(const struct help_line *lines, size_t count)
{
	struct help *help = memory_zeroed(1, sizeof(*help) + count * sizeof(*lines));

	help->dialog = (struct dialog){ .draw = draw, .handle = handle };
	help->count = (int)count;
	for (size_t i = 0; i < count; i++)
		help->lines[i] = lines[i];
	return &help->dialog;
}
