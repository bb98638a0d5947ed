#include "ui/dialogs/process_picker.h"

#include <inttypes.h>

#include "base/map.h"
#include "ui/state/frame.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/process_tree.h"
#include "ui/widgets/scroll.h"
#include "ui/widgets/text_field.h"

#define FILTER_ROW 1
#define HEADINGS_ROW 2
#define LIST_TOP 3
#define BOTTOM_ROWS 2
#define USER_WIDTH 9
#define LEAST_COMMAND_WIDTH 24 /* that indentation must leave */

struct process_picker {
	bool follows_children;
	process_choice_list census;
	uint64_t taken_at;
	double *shares; /* of a CPU, beside the census */
	bool has_shares;
	struct text_field filter;
	process_line_list lines;

	size_t cursor;
	size_t top;
	int height;			  /* of the list, as last drawn */
	struct process_identity selected; /* it stays so if that process exits */
	bool is_steered;
	process_identity_list marked;
	process_identity_list choice;
	char *message; /* until the next key; may be NULL */
};

struct process_picker *process_picker_create(bool follows_children)
{
	struct process_picker *picker = NEW(struct process_picker);

	picker->follows_children = follows_children;
	return picker;
}

void process_picker_destroy(struct process_picker *picker)
{
	process_choice_list_free(&picker->census);
	free(picker->shares);
	vec_free(&picker->lines);
	vec_free(&picker->marked);
	vec_free(&picker->choice);
	free(picker->message);
	free(picker);
}

static const struct process_choice *process_at(const struct process_picker *picker, size_t line)
{
	return &picker->census.items[picker->lines.items[line].index];
}

static void select_line(struct process_picker *picker, long line)
{
	picker->cursor = (size_t)MAX(MIN(line, (long)picker->lines.count - 1), 0);
	picker->selected = (struct process_identity){ 0 };
	if (picker->lines.count)
		picker->selected =
			(struct process_identity){ process_at(picker, picker->cursor)->pid,
						   process_at(picker, picker->cursor)->started };
}

/* A filter's first match, which is a service's main process; without a filter, the busiest. */
static void select_likeliest(struct process_picker *picker)
{
	const struct process_line *lines = picker->lines.items;
	size_t best = 0;

	for (size_t i = 1; i < picker->lines.count; i++)
		if (*picker->filter.text
			    ? !lines[best].matches
			    : picker->shares[lines[i].index] > picker->shares[lines[best].index])
			best = i;
	select_line(picker, (long)best);
}

static void list_lines(struct process_picker *picker)
{
	vec_free(&picker->lines);
	picker->lines = process_tree_lines(&picker->census, picker->shares, picker->filter.text);
	picker->cursor = MIN(picker->cursor, saturating_sub(picker->lines.count, 1));
	for (size_t i = 0; i < picker->lines.count; i++)
		if (process_choice_is(process_at(picker, i), picker->selected))
			picker->cursor = i;
}

static double *measure_shares(const process_choice_list *before, const process_choice_list *now,
			      uint64_t elapsed_ns)
{
	double *shares = memory_zeroed(now->count, sizeof(*shares));
	struct map by_pid = { 0 };

	vec_each(process, before)
		map_put_pointer(&by_pid, (uint64_t)process->pid, process);
	for (size_t i = 0; before->count && i < now->count; i++) {
		const struct process_choice *process = &now->items[i];
		const struct process_choice *old = map_get_pointer(&by_pid, (uint64_t)process->pid);
		uint64_t old_ns = old && old->started == process->started ? old->cpu_ns : 0;

		shares[i] = (double)saturating_sub(process->cpu_ns, old_ns) /
			    (double)MAX(elapsed_ns, 1);
	}
	map_free(&by_pid);
	return shares;
}

void process_picker_give(struct process_picker *picker, process_choice_list *census,
			 uint64_t now_ns)
{
	bool had_shares = picker->has_shares;

	free(picker->shares);
	picker->shares = measure_shares(&picker->census, census, now_ns - picker->taken_at);
	picker->has_shares = picker->census.count > 0;
	picker->taken_at = now_ns;
	process_choice_list_free(&picker->census);
	picker->census = *census;
	*census = (process_choice_list){ 0 };
	list_lines(picker);
	/* From then on the selection never changes by itself, or Enter could take a stranger. */
	if ((!had_shares && !picker->is_steered) || !picker->selected.pid)
		select_likeliest(picker);
}

static struct process_identity *find_mark(const struct process_picker *picker,
					  struct process_identity process)
{
	vec_each(mark, &picker->marked)
		if (mark->pid == process.pid && mark->started == process.started)
			return mark;
	return NULL;
}

/* Returns whether it was marked. */
static bool unmark(struct process_picker *picker, struct process_identity process)
{
	struct process_identity *mark = find_mark(picker, process);

	if (mark)
		*mark = picker->marked.items[--picker->marked.count];
	return mark;
}

const process_identity_list *process_picker_choice(const struct process_picker *picker)
{
	return &picker->choice;
}

void process_picker_refuse(struct process_picker *picker, struct process_identity process)
{
	unmark(picker, process);
	select_line(picker, (long)picker->cursor);
	free(picker->message);
	picker->message =
		string_format("Process %" PRId32 " has exited; choose again.", process.pid);
}

static enum picker_result choose(struct process_picker *picker)
{
	vec_assign(&picker->choice, picker->marked.items, picker->marked.count);
	if (!picker->choice.count && picker->selected.pid)
		vec_push(&picker->choice, picker->selected);
	return picker->choice.count ? PICKER_HAS_CHOICE : PICKER_STAYS;
}

/* How far an input moves the cursor. */
static long distance_of(const struct process_picker *picker, struct input input)
{
	const struct {
		uint32_t key;
		long lines;
	} moves[] = {
		{ INPUT_UP, -1 },
		{ INPUT_DOWN, 1 },
		{ INPUT_WHEEL_UP, -3 },
		{ INPUT_WHEEL_DOWN, 3 },
		{ INPUT_PAGE_UP, -picker->height },
		{ INPUT_PAGE_DOWN, picker->height },
		{ INPUT_HOME, -ALL_THE_WAY },
		{ INPUT_END, ALL_THE_WAY },
	};

	for (size_t i = 0; i < ARRAY_SIZE(moves); i++)
		if (moves[i].key == input.key)
			return moves[i].lines;
	if (input.key == INPUT_CLICK && input.y >= LIST_TOP && input.y < LIST_TOP + picker->height)
		return (long)picker->top + input.y - LIST_TOP - (long)picker->cursor;
	return 0;
}

enum picker_result process_picker_handle(struct process_picker *picker, struct input input)
{
	if (!input.key)
		return PICKER_STAYS;
	free(picker->message);
	picker->message = NULL;
	picker->is_steered = true;
	if (input.key == INPUT_ENTER)
		return choose(picker);
	if (input.key == INPUT_F10 || (input.key == INPUT_ESCAPE && !*picker->filter.text))
		return PICKER_IS_CANCELLED;
	if (input.key == INPUT_ESCAPE) {
		picker->filter = (struct text_field){ 0 };
		list_lines(picker);
	} else if (input.key == ' ') {
		if (picker->selected.pid && !unmark(picker, picker->selected))
			vec_push(&picker->marked, picker->selected);
		select_line(picker, (long)picker->cursor + 1);
	} else if (text_field_edit(&picker->filter, input.key)) {
		list_lines(picker);
		select_likeliest(picker);
	} else {
		select_line(picker, (long)picker->cursor + distance_of(picker, input));
	}
	return PICKER_STAYS;
}

static void draw_line(const struct process_picker *picker, struct pen pen, size_t number)
{
	const struct process_line *line = &picker->lines.items[number];
	const struct process_choice *process = process_at(picker, number);
	bool is_marked =
		find_mark(picker, (struct process_identity){ process->pid, process->started });
	enum style style = line->matches ? PLAIN : FAINT;

	if (is_marked)
		style = STRONG;
	pen_print(&pen, style, "%c%8" PRId32 " ", is_marked ? '*' : ' ', process->pid);

	struct pen user = { pen.canvas, pen.x, pen.y, pen.x + USER_WIDTH };

	pen_put(&user, style, process->user ? process->user : "");
	pen.x = user.end;
	if (picker->has_shares)
		pen_print(&pen, style, "%7.1f", 100 * picker->shares[line->index]);
	else
		pen_put_right(&pen, FAINT, 7, "-");
	pen_print(&pen, style, "%8" PRIu32 "  ", process->threads);
	pen.x += MIN(2 * (int)line->depth, MAX(pen.end - pen.x - LEAST_COMMAND_WIDTH, 0));
	labels_put_command(&pen, style,
			   process->title && *process->title ? process->title : process->name);
}

static void draw_status(const struct process_picker *picker, struct pen pen)
{
	if (picker->message)
		pen_put(&pen, WARNING, picker->message);
	else if (picker->marked.count)
		pen_print(&pen, STRONG, "%zu marked.", picker->marked.count);
	else if (!picker->lines.count)
		pen_put(&pen, STRONG, "No process matches.");
}

void process_picker_draw(struct process_picker *picker, struct canvas *canvas)
{
	struct pen pen = canvas_pen(canvas, 0);

	pen_put(&pen, FAINT, "proftop  ");
	pen_put(&pen, STRONG, "Choose a process to profile.");
	pen_put(&pen, PLAIN, picker->follows_children ? " Its children are included." : "");
	pen = canvas_pen(canvas, FILTER_ROW);
	text_field_draw(&picker->filter, &pen, "Type to filter");
	pen = canvas_pen(canvas, HEADINGS_ROW);
	canvas_clear(canvas, (struct area){ 0, pen.y, canvas->width, 1 }, HEADING);
	pen_print(&pen, HEADING, "%9s %-*s%7s%8s  COMMAND", "PID", USER_WIDTH, "USER", "CPU%",
		  "THREADS");
	picker->height = MAX(canvas->height - LIST_TOP - BOTTOM_ROWS, 1);
	picker->top =
		scroll_to_cursor(picker->top, picker->cursor, picker->lines.count, picker->height);
	for (int row = 0; row < picker->height && picker->top + (size_t)row < picker->lines.count;
	     row++) {
		draw_line(picker, canvas_pen(canvas, LIST_TOP + row), picker->top + (size_t)row);
		if (picker->top + (size_t)row == picker->cursor)
			canvas_restyle(canvas, (struct area){ 0, LIST_TOP + row, canvas->width, 1 },
				       SELECTED);
	}
	draw_status(picker, canvas_pen(canvas, canvas->height - 2));
	frame_draw_hints(canvas_pen(canvas, canvas->height - 1),
			 "Enter Profile  Space Mark several",
			 *picker->filter.text ? "Esc Clear the filter" : "Esc Quit");
}
