/* The processes that had time in the window. Enter narrows every view to one of them. */
#include "ui/views/view.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ui/widgets/labels.h"
#include "ui/widgets/scroll.h"

#define WIDE_SCREEN 100

/* The columns, from the left. */
enum process_column {
	SHOW_PID,
	SHOW_CPU_SHARE,
	SHOW_CPU,
	SHOW_WAIT,
	SHOW_RUNQUEUE,
	SHOW_THREADS,
	SHOW_COMMAND,
	PROCESS_COLUMNS
};

struct processes_view {
	const struct ui_context *context;
	process_figures_list list; /* a copy of the profile's, in order; it borrows the strings */
	enum process_column sorted_by;
	bool is_wide; /* as last drawn */
	size_t cursor;
	size_t top;
	uint32_t chosen; /* the number of the process that the cursor follows, or 0 */
};

static void init(void *state, const struct ui_context *context)
{
	struct processes_view *view = state;

	view->context = context;
	view->sorted_by = SHOW_CPU_SHARE;
}

static void release(void *state)
{
	struct processes_view *view = state;

	vec_free(&view->list);
}

static uint64_t figure_of(const struct process_figures *process, enum process_column column)
{
	const uint64_t figures[PROCESS_COLUMNS] = { [SHOW_CPU_SHARE] = process->cpu_ns,
						    [SHOW_CPU] = process->cpu_ns,
						    [SHOW_WAIT] = process->wait_ns,
						    [SHOW_RUNQUEUE] = process->runqueue_ns,
						    [SHOW_THREADS] = process->live_threads };

	return figures[column];
}

static int compare_processes(const void *first, const void *second, void *view)
{
	enum process_column column = ((const struct processes_view *)view)->sorted_by;
	const struct process_figures *a = first, *b = second;
	int order = COMPARE(figure_of(b, column), figure_of(a, column));

	if (column == SHOW_PID)
		order = COMPARE(a->pid, b->pid);
	if (column == SHOW_COMMAND)
		order = strcmp(a->command, b->command);
	return order ? order : COMPARE(a->number, b->number);
}

/* Takes the list from the profile as it is now. */
static void refresh(struct processes_view *view)
{
	const process_figures_list *processes = &context_profile(view->context)->processes.all;

	vec_assign(&view->list, processes->items, processes->count);
	if (view->list.count)
		qsort_r(view->list.items, view->list.count, sizeof(*view->list.items),
			compare_processes, view);
	vec_each(process, &view->list)
		if (process->number == view->chosen)
			view->cursor = (size_t)(process - view->list.items);
	view->cursor = MIN(view->cursor, saturating_sub(view->list.count, 1));
}

/* With a last cell for the mark of the order; 0 if the command needs its room. */
static int width_of(const struct processes_view *view, enum process_column column)
{
	const string_list none = { 0 };

	if (!view->is_wide && column != view->sorted_by &&
	    (column == SHOW_CPU || column == SHOW_RUNQUEUE))
		return 0;
	if (column == SHOW_PID || column == SHOW_THREADS)
		return 9;
	if (column == SHOW_CPU_SHARE)
		return 7;
	return field_width(fields_find(&none, "total"), &none, view->context->unit) + 1;
}

static void draw_headings(const struct processes_view *view, struct canvas *canvas,
			  struct area area)
{
	static const char *const headings[PROCESS_COLUMNS] = { "PID",  "CPU%",	  "CPU",    "WAIT",
							       "RUNQ", "THREADS", "COMMAND" };
	const struct glyphs *glyphs = canvas_glyphs(canvas);
	struct pen pen = area_pen(canvas, area, 0);

	canvas_clear(canvas, (struct area){ area.x, area.y, area.width, 1 }, HEADING);
	for (enum process_column column = 0; column < PROCESS_COLUMNS; column++) {
		bool sorts = column == view->sorted_by, is_last = column == SHOW_COMMAND;
		const char *mark = column == SHOW_PID || is_last ? glyphs->rising : glyphs->falling;
		enum style style = sorts ? SORTED_HEADING : HEADING;

		if (!width_of(view, column))
			continue;
		pen_put_right(&pen, style,
			      is_last ? (int)strlen(headings[column]) : width_of(view, column) - 1,
			      headings[column]);
		pen_put(&pen, style, sorts ? mark : " ");
	}
}

static struct short_text cell_text(const struct processes_view *view,
				   const struct process_figures *process,
				   enum process_column column)
{
	const struct profile *profile = context_profile(view->context);
	struct short_text text = { "-" };

	if (column == SHOW_CPU_SHARE)
		snprintf(text.text, sizeof(text.text), "%.1f",
			 100.0 * (double)process->cpu_ns /
				 (double)MAX(profile->span.elapsed_ns, 1));
	else if (column == SHOW_PID && process->pid)
		snprintf(text.text, sizeof(text.text), "%" PRId32, process->pid);
	else if (column == SHOW_THREADS && process->pid)
		text = process->live_threads ? units_count(process->live_threads)
					     : (struct short_text){ "ended" };
	else if (column == SHOW_CPU || column == SHOW_WAIT ||
		 (column == SHOW_RUNQUEUE && !profile->history->run.lacks_runqueue))
		text = context_duration(view->context, figure_of(process, column));
	return text;
}

static void draw_process(const struct processes_view *view, struct pen pen,
			 const struct process_figures *process)
{
	enum style style = process->pid && !process->live_threads ? FAINT : PLAIN;

	if (process->number == timeline_process(view->context->timeline))
		style = STRONG;
	for (enum process_column column = 0; column < SHOW_COMMAND; column++) {
		if (!width_of(view, column))
			continue;
		pen_put_right(&pen, style, width_of(view, column) - 1,
			      cell_text(view, process, column).text);
		pen.x++;
	}
	labels_put_command(&pen, style, process->command);
}

static void draw(void *state, struct canvas *canvas, struct area area)
{
	struct processes_view *view = state;

	view->is_wide = area.width >= WIDE_SCREEN;
	refresh(view);
	draw_headings(view, canvas, area);
	if (!view->list.count)
		canvas_wrap(canvas, (struct area){ 1, area.y + 1, area.width - 2, area.height - 1 },
			    FAINT, "No process has run or waited in this window.");
	view->top = scroll_to_cursor(view->top, view->cursor, view->list.count, area.height - 1);
	for (int row = 1; row < area.height; row++) {
		size_t index = view->top + (size_t)row - 1;

		if (index >= view->list.count)
			break;
		draw_process(view, area_pen(canvas, area, row), &view->list.items[index]);
		if (index == view->cursor)
			canvas_restyle(canvas, (struct area){ area.x, area.y + row, area.width, 1 },
				       SELECTED);
	}
}

static enum view_jump narrow_to_chosen(const struct processes_view *view)
{
	const struct ui_context *context = view->context;

	if (context->history->baseline) {
		context_say(context, "A comparison covers all processes; b shows them apart.");
		return STAY_IN_VIEW;
	}
	timeline_set_process(context->timeline, view->chosen);
	return JUMP_TO_TREE;
}

static enum view_jump move(void *state, enum motion motion, long by)
{
	struct processes_view *view = state;

	if (motion == MOVE_SORT) {
		view->sorted_by = (view->sorted_by + PROCESS_COLUMNS + by) % PROCESS_COLUMNS;
		return STAY_IN_VIEW;
	}
	refresh(view);
	if (!view->list.count)
		return STAY_IN_VIEW;
	if (motion == MOVE_BY)
		view->cursor =
			(size_t)MIN(MAX((long)view->cursor + by, 0), (long)view->list.count - 1);
	view->chosen = view->list.items[view->cursor].number;
	return motion == MOVE_TOGGLE || motion == MOVE_INTO ? narrow_to_chosen(view) : STAY_IN_VIEW;
}

static void click(void *state, struct area area, int x, int row)
{
	struct processes_view *view = state;

	if (row) {
		move(view, MOVE_BY, (long)view->top + row - 1 - (long)view->cursor);
		return;
	}
	x -= area.x;
	for (view->sorted_by = 0;
	     view->sorted_by < SHOW_COMMAND && x >= width_of(view, view->sorted_by);
	     view->sorted_by++)
		x -= width_of(view, view->sorted_by);
}

const struct view_type processes_view = {
	.title = "Processes",
	.short_title = "Procs",
	.hints = "? Help  Enter Only this process  <> Sort  w Window  Z Pause",
	.state_size = sizeof(struct processes_view),
	.init = init,
	.draw = draw,
	.move = move,
	.click = click,
	.release = release,
};
