/* What surrounds every view: the summary, the tabs, the phases and the bottom line. */
#include "ui/state.h"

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

static void draw_summary(const struct ui *ui, struct canvas *canvas)
{
	const struct profile *profile = ui->profile;
	const struct run_info *run = &ui->history->run;
	uint64_t lost = profile->vitals.lost_events;
	const struct fact facts[] = {
		fact(7, FAINT, "proftop"),
		fact(0, STRONG, "%.40s %d", run->command, run->pid),
		fact(5, PLAIN, "%" PRIu32 " thread%s", profile->live_threads,
		     profile->live_threads == 1 ? "" : "s"),
		fact(2, PLAIN, "cpu %.0f%%", profile_cpu_percent(profile)),
		fact(3, PLAIN, "traced %" PRIu32, profile->traced_functions),
		fact(4, PLAIN, "parked %" PRIu32, profile->parked_functions),
		fact(1, PLAIN, "overhead %.1f%%", profile_shown_overhead_percent(profile)),
		fact(lost ? 0 : 6, lost ? WARNING : PLAIN, "lost %s", units_count(lost).text),
	};
	struct pen pen = canvas_pen(canvas, 0);
	int last_rank = profile->elapsed_ns ? 7 : 0, width;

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

static struct fact describe_window(const struct ui *ui)
{
	const struct profile *profile = ui->profile;
	struct short_text length = units_duration(profile->elapsed_ns);
	const char *kind = ui->settings.window.kind == WINDOW_ALL ? "all" : "last";

	if (ui_is_waiting(ui))
		return fact(0, WARNING, "%s", "working...");
	if (ui->is_stepping)
		return fact(0, WARNING, "%s at %s", length.text,
			    units_moment(profile->start_ns).text);
	if (!profile->elapsed_ns && !ui->is_paused)
		return fact(0, PLAIN, "%s", "");
	if (ui->is_paused)
		return fact(0, WARNING, "PAUSED %s %s", kind, length.text);
	return fact(0, PLAIN, "%s %s", kind, length.text);
}

void frame_draw_top(struct ui *ui, struct canvas *canvas)
{
	struct pen pen = canvas_pen(canvas, 1);
	struct fact window = describe_window(ui);

	draw_summary(ui, canvas);
	for (int view = 0; view < VIEWS; view++) {
		bool is_current = view == (int)ui->view;

		pen_print(&pen, is_current ? STRONG : FAINT, is_current ? "[%d %s]" : " %d %s ",
			  view + 1, views[view].title);
		ui->tab_ends[view] = pen.x;
	}
	pen.x = MAX(canvas->width - canvas_measure(canvas, window.text) - 1, 0);
	pen_print(&pen, window.style, " %s", window.text);
}

static void draw_phase_bar(const struct ui *ui, struct pen pen, uint64_t whole)
{
	const struct glyphs *glyphs = canvas_glyphs(pen.canvas);
	uint64_t sum = 0;

	for (size_t i = 0; whole && i < ui->history->run.phases.count; i++) {
		sum += ui->profile->phase_ns[i];
		for (int end = (int)((double)sum / (double)whole * pen.end + 0.5); pen.x < end;)
			pen_put(&pen, SERIES + i % SERIES_COUNT, glyphs->fills[i % SERIES_COUNT]);
	}
}

int frame_draw_phases(const struct ui *ui, struct canvas *canvas, int y)
{
	const string_list *phases = &ui->history->run.phases;
	const struct glyphs *glyphs = canvas_glyphs(canvas);
	uint64_t whole = profile_phase_total(ui->profile);
	int last_row = y + MIN(MAX(canvas->height / 8, 1), MAX_LEGEND_ROWS);
	struct pen pen = canvas_pen(canvas, y + 1);

	if (!phases->count)
		return 0;
	draw_phase_bar(ui, canvas_pen(canvas, y), whole);
	for (size_t i = 0; i < phases->count; i++) {
		uint64_t ns = ui->profile->phase_ns[i];
		struct fact entry =
			whole ? fact(0, PLAIN, "%.24s %s %.0f%%", phases->items[i],
				     ui_duration(ui, ns).text, 100.0 * (double)ns / (double)whole)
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

/* Hints are "key Label" pairs, two spaces apart. */
static void draw_hints(struct pen pen, const char *hints)
{
	static const char quit[] = "q Quit";

	for (bool more = true; more;) {
		const char *gap = strstr(hints, "  ");
		int length = gap ? (int)(gap - hints) : (int)strlen(hints),
		    key = (int)strcspn(hints, " ");

		if (hints == quit || pen.x + length + (int)sizeof(quit) + 1 <= pen.end) {
			pen_print(&pen, STRONG, "%.*s", key, hints);
			pen_print(&pen, PLAIN, "%.*s  ", length - key, hints + key);
		}
		more = hints != quit;
		hints = gap ? gap + 2 : quit;
	}
}

/* What is narrowing the view, or has stopped it, is never left unsaid. */
static char *describe_state(struct ui *ui)
{
	const struct sheet *sheet = ui_sheet(ui);

	if (ui->progress)
		return string_copy(ui->progress);
	if (sheet && sheet->browser.filter)
		return string_format("Filter: %s. Esc clears it.", sheet->browser.filter);
	if (sheet && sheet->browser.zooms.count)
		return string_copy("Zoomed in. Esc goes back.");
	if (ui->is_stepping)
		return string_copy("One past interval. [ and ] step, and Esc goes back.");
	if (ui->ending && ui->is_paused)
		return string_format("The process %s. Z shows its last figures.", ui->ending);
	if (ui->ending)
		return string_format("The process %s. These are its last figures.", ui->ending);
	return NULL;
}

int frame_draw_bottom(struct ui *ui, struct canvas *canvas)
{
	char *state = ui->message ? string_copy(ui->message) : describe_state(ui);
	int rows = 0;

	draw_hints(canvas_pen(canvas, canvas->height - 1), views[ui->view].hints);
	if (state) {
		rows = canvas_measure(canvas, state) > canvas->width ? MESSAGE_ROWS : 1;
		canvas_wrap(canvas,
			    (struct area){ 0, canvas->height - 1 - rows, canvas->width, rows },
			    ui->ending && !ui->message ? WARNING : STRONG, state);
	}
	free(state);
	return rows + 1;
}
