/* When the interface needs new figures, and what it does when they come. */
#include "ui/state.h"

static bool lacks_callers(const struct ui *ui)
{
	return ui->view == VIEW_CALLERS && ui->callers_shown != ui->callers_of;
}

bool ui_is_waiting(const struct ui *ui)
{
	return ui->shown_wish != ui->wish || lacks_callers(ui);
}

void ui_change_window(struct ui *ui)
{
	ui->wish++;
	ui->is_stale = true;
}

uint64_t ui_window_end(const struct ui *ui)
{
	if (ui->shown_wish == ui->wish)
		return ui->profile->end;
	return ui->settings.window.end ? ui->settings.window.end : history_end(ui->history);
}

bool ui_history_changed(struct ui *ui)
{
	ui->is_stale |= !ui->settings.window.end;
	return ui->is_stale;
}

bool ui_take_order(struct ui *ui, struct figures_order *order)
{
	if (ui->has_ordered || !(ui->is_stale || lacks_callers(ui)))
		return false;
	*order =
		(struct figures_order){ .wish = ui->wish,
					.options = { .window = ui->settings.window,
						     .by_thread = ui->settings.by_thread,
						     .groups_idle_threads = true,
						     .with_trends = true },
					.known = ui->is_stale ? NULL : ui->profile,
					.callers_of = ui->view == VIEW_CALLERS ? ui->callers_of : 0,
					.operators = ui->operators.browser.ordering };
	ui->has_ordered = true;
	ui->is_stale = false;
	return true;
}

static void find_awaited(struct ui *ui)
{
	const struct row *best = NULL;

	if (!profile_tracing(ui->profile, ui->awaited).named)
		return;
	vec_each(row, &ui->profile->tree.rows)
		if (row->function && row->function->info.id == ui->awaited &&
		    (!best || row_total(row) > row_total(best)))
			best = row;
	if (best) {
		browser_reveal(&ui->tree.browser, best);
		ui->awaited = 0;
	}
	ui_show_message(ui, "");
}

static void swap_profile(struct ui *ui, struct figures *figures)
{
	struct profile *profile = figures->profile;

	figures->profile = ui->profile;
	ui->profile = profile;
	ui->shown_wish = figures->wish;
	/* Every row has a new key, so of what the user did meanwhile only E can hold. */
	if (ui->is_by_thread != figures->by_thread) {
		bool all_open = ui->tree.browser.all_open;

		browser_start_over(&ui->tree.browser);
		ui->tree.browser.all_open = ui->tree.browser.is_steered = all_open;
	}
	ui->is_by_thread = figures->by_thread;
	browser_show(&ui->tree.browser, profile, &profile->tree);
	browser_show(&ui->operators.browser, profile, &profile->operators);
	if (ui->awaited)
		find_awaited(ui);
}

void ui_show_callers(struct ui *ui)
{
	browser_show(&ui->callers.browser, ui->profile,
		     ui->callers_shown == ui->callers_of ? &ui->callers_table : &ui->no_callers);
}

static void swap_callers(struct ui *ui, struct figures *figures)
{
	struct table callers = figures->callers;

	figures->callers = ui->callers_table;
	ui->callers_table = callers;
	ui->callers_shown = figures->callers_of;
	ui_show_callers(ui);
}

void ui_give_figures(struct ui *ui, struct figures *figures)
{
	bool was_waiting = ui_is_waiting(ui);

	ui->has_ordered = false;
	/* The screen has been paused since they were ordered. */
	if (figures->wish < ui->shown_wish)
		return;
	if (figures->profile)
		swap_profile(ui, figures);
	swap_callers(ui, figures);
	if (was_waiting)
		prompt_repeat(ui);
}
