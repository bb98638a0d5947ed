#include "ui/state/frame.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MAX_LEGEND_ROWS 6
#define MESSAGE_ROWS 2

struct fact {
	char text[64];
	enum style style;
	int rank; /* a narrow screen drops the highest first */
};

static PRINTF_LIKE(3, 4) struct fact fact(int rank, enum style style, const char *format, ...)
{
	struct fact made = { .style = style, .rank = rank };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(made.text, sizeof(made.text), format, arguments);
	va_end(arguments);
	return made;
}

#define LEFT_OUT 99 /* a rank that no screen has room for */

static struct fact name_target(const struct profile *profile)
{
	const struct process_figures *only = &profile->processes.only;
	const struct run_info *run = &profile->history->run;
	int32_t pid = only->number ? only->pid : run->pid;
	const char *name = only->number ? only->command : run->command;

	if (only->number && name[0] == '/')
		name = (const char *)memrchr(name, '/', strcspn(name, " ")) + 1;

	int length = (int)strnlen(name, only->number ? 28 : 40);

	while ((name[length] & 0xc0) == 0x80)
		length--;

	const char *cut = name[length] ? ".." : "";

	return pid ? fact(0, STRONG, "%.*s%s %d", length, name, cut, pid)
		   : fact(0, STRONG, "%.*s%s", length, name, cut);
}

static struct fact count_processes(const struct profile *profile)
{
	uint32_t count = profile->processes.live;

	if (profile->processes.all.count < 2 || profile->processes.only.number)
		return fact(LEFT_OUT, PLAIN, "%s", "");
	return fact(2, PLAIN, "%" PRIu32 " process%s", count, count == 1 ? "" : "es");
}

void frame_draw_summary(const struct ui_context *context, struct pen pen)
{
	const struct canvas *canvas = pen.canvas;
	const struct profile *profile = context_profile(context);
	uint32_t threads = profile->processes.only.number ? profile->processes.only.live_threads
							  : profile->span.live_threads;
	uint64_t lost = profile->span.vitals.lost_events;
	const struct fact facts[] = {
		fact(7, FAINT, "proftop"),
		name_target(profile),
		count_processes(profile),
		fact(5, PLAIN, "%" PRIu32 " thread%s", threads, threads == 1 ? "" : "s"),
		fact(2, PLAIN, "cpu %.0f%%", profile_cpu_percent(profile)),
		fact(3, PLAIN, "traced %" PRIu32, profile->probes.traced_functions),
		fact(4, PLAIN, "parked %" PRIu32, profile->probes.parked_functions),
		fact(1, PLAIN, "overhead %.1f%%", profile_shown_overhead_percent(profile)),
		fact(lost ? 0 : LEFT_OUT, WARNING, "%s events lost", units_count(lost).text),
	};
	int last_rank = profile->span.elapsed_ns ? 7 : 0, width;

	for (;; last_rank--) {
		width = -2;
		for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
			width += facts[i].rank <= last_rank
					 ? canvas_measure(canvas, facts[i].text) + 2
					 : 0;
		if (width <= canvas->width || !last_rank)
			break;
	}
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
		if (facts[i].rank <= last_rank)
			pen_print(&pen, facts[i].style, "%s  ", facts[i].text);
}

static struct fact describe_window(const struct ui_context *context)
{
	const struct profile *profile = context_profile(context);
	struct short_text length = units_duration(profile->span.elapsed_ns);
	static const char *const times[SIZINGS] = { "", "CPU, ", "waiting, " };
	const char *time = times[profile->time];
	const char *kind = timeline_window(context->timeline).kind == WINDOW_ALL ? "all" : "last";

	if (timeline_is_stepping(context->timeline))
		return fact(0, WARNING, "%s%s at %s", time, length.text,
			    units_moment(profile->span.start_ns).text);
	if (!profile->span.elapsed_ns && !timeline_is_paused(context->timeline))
		return fact(0, PLAIN, "%s", "");
	if (timeline_is_paused(context->timeline))
		return fact(0, WARNING, "PAUSED %s%s %s", time, kind, length.text);
	return fact(0, PLAIN, "%s%s %s", time, kind, length.text);
}

int frame_draw_window(const struct ui_context *context, struct pen pen, bool is_waiting)
{
	struct fact window = is_waiting ? fact(0, WARNING, "working...") : describe_window(context);
	int start = MAX(pen.end - canvas_measure(pen.canvas, window.text), 0);

	pen.x = start;
	pen_put(&pen, window.style, window.text);
	return start;
}

static void draw_phase_bar(const struct ui_context *context, struct pen pen, uint64_t whole)
{
	const struct glyphs *glyphs = canvas_glyphs(pen.canvas);
	uint64_t sum = 0;

	for (size_t i = 0; whole && i < context->history->run.phases.count; i++) {
		sum += context_profile(context)->phase_ns[i];
		for (int end = (int)((double)sum / (double)whole * pen.end + 0.5); pen.x < end;)
			pen_put(&pen, SERIES + i % SERIES_COUNT, glyphs->fills[i % SERIES_COUNT]);
	}
}

int frame_draw_phases(const struct ui_context *context, struct canvas *canvas, int y)
{
	const string_list *phases = &context->history->run.phases;
	const struct glyphs *glyphs = canvas_glyphs(canvas);
	uint64_t whole = profile_phase_total(context_profile(context));
	int last_row = y + MIN(MAX(canvas->height / 8, 1), MAX_LEGEND_ROWS);
	struct pen pen = canvas_pen(canvas, y + 1);

	if (!phases->count)
		return 0;
	draw_phase_bar(context, canvas_pen(canvas, y), whole);
	for (size_t i = 0; i < phases->count; i++) {
		uint64_t ns = context_profile(context)->phase_ns[i];
		struct fact entry = whole ? fact(0, PLAIN, "%.24s %s %.0f%%", phases->items[i],
						 context_duration(context, ns).text,
						 100.0 * (double)ns / (double)whole)
					  : fact(0, PLAIN, "%.24s -", phases->items[i]);
		int width = canvas_measure(canvas, entry.text) + 2;

		if (pen.y == last_row &&
		    pen.x + width + (i + 1 < phases->count ? 10 : 0) > pen.end) {
			pen_print(&pen, FAINT, "+%zu more", phases->count - i);
			break;
		}
		if (pen.x && pen.x + width > pen.end)
			pen = canvas_pen(canvas, pen.y + 1);
		pen_put(&pen, SERIES + i % SERIES_COUNT, glyphs->fills[i % SERIES_COUNT]);
		pen_print(&pen, PLAIN, " %s  ", entry.text);
	}
	return pen.y + 1 - y;
}

/* A hint is a key, a space and a label. */
static void draw_hint(struct pen *pen, const char *hint, int length)
{
	int key_length = (int)strcspn(hint, " ");

	pen_print(pen, STRONG, "%.*s", key_length, hint);
	pen_print(pen, PLAIN, "%.*s  ", length - key_length, hint + key_length);
}

void frame_draw_hints(struct pen pen, const char *hints, const char *last)
{
	while (*hints) {
		const char *gap = strstr(hints, "  ");
		int length = gap ? (int)(gap - hints) : (int)strlen(hints);

		if (pen.x + length + 2 + (int)strlen(last) <= pen.end)
			draw_hint(&pen, hints, length);
		hints += gap ? length + 2 : length;
	}
	draw_hint(&pen, last, (int)strlen(last));
}

/* Says what is narrowing the view or has stopped it, if anything is. The caller frees it. */
static char *describe_state(const struct ui_context *context, const struct browser *browser)
{
	const char *progress = status_get(context->status, STATUS_PROGRESS);
	const char *ending = status_get(context->status, STATUS_ENDING);

	if (progress)
		return string_copy(progress);
	if (browser && browser_filter(browser))
		return string_format("Filter: %s. Esc clears it.", browser_filter(browser));
	if (browser && browser_is_zoomed(browser))
		return string_copy("Zoomed in. Esc goes back.");
	if (timeline_is_stepping(context->timeline))
		return string_copy("One past interval. [ and ] step, and Esc goes back.");
	if (timeline_process(context->timeline))
		return string_format("Every view shows only this process. Esc shows all.%s",
				     ending ? " The run has ended." : "");
	if (ending && timeline_is_paused(context->timeline))
		return string_format("The process %s. Z shows its last figures.", ending);
	if (ending)
		return string_format("The process %s. These are its last figures.", ending);
	return NULL;
}

int frame_draw_bottom(const struct ui_context *context, struct canvas *canvas,
		      const struct browser *browser, const char *hints)
{
	const char *message = status_get(context->status, STATUS_MESSAGE);
	bool has_ended = status_get(context->status, STATUS_ENDING) != NULL;
	char *text = message ? string_copy(message) : describe_state(context, browser);
	int rows = 0;

	frame_draw_hints(canvas_pen(canvas, canvas->height - 1), hints, "q Quit");
	if (text) {
		rows = canvas_measure(canvas, text) > canvas->width ? MESSAGE_ROWS : 1;
		canvas_wrap(canvas,
			    (struct area){ 0, canvas->height - 1 - rows, canvas->width, rows },
			    has_ended && !message ? WARNING : STRONG, text);
	}
	free(text);
	return rows + 1;
}
