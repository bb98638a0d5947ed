#include "ui/state/timeline.h"

struct timeline {
	const struct history *history;
	struct window window;
	enum grouping grouping;
	enum sizing time;
	uint32_t process;
	unsigned frames;
	bool is_paused;
	bool is_stepping;
	enum window_kind kind_before_stepping;

	struct profile *profile;
	uint64_t changes;	/* of the window, by the user */
	uint64_t shown_changes; /* how many of them the profile reflects */
	bool is_stale;		/* a new profile has yet to be ordered */
	bool has_open_order;
};

struct timeline *timeline_create(const struct history *history, struct window window,
				 enum grouping grouping, enum sizing time)
{
	struct timeline *timeline = NEW(struct timeline);

	*timeline = (struct timeline){ .history = history,
				       .window = window,
				       .grouping = grouping,
				       .time = time,
				       .is_stale = true };
	return timeline;
}

void timeline_destroy(struct timeline *timeline)
{
	profile_destroy(timeline->profile);
	free(timeline);
}

struct profile *timeline_profile(const struct timeline *timeline)
{
	return timeline->profile;
}

struct window timeline_window(const struct timeline *timeline)
{
	return timeline->window;
}

enum grouping timeline_grouping(const struct timeline *timeline)
{
	return timeline->grouping;
}

enum sizing timeline_sizing(const struct timeline *timeline)
{
	return timeline->time;
}

uint32_t timeline_process(const struct timeline *timeline)
{
	return timeline->process;
}

unsigned timeline_frames(const struct timeline *timeline)
{
	return timeline->frames;
}

uint64_t timeline_end(const struct timeline *timeline)
{
	if (!timeline_is_waiting(timeline))
		return timeline->profile->span.end;
	return timeline->window.end ? timeline->window.end : history_end(timeline->history);
}

bool timeline_is_paused(const struct timeline *timeline)
{
	return timeline->is_paused;
}

bool timeline_is_stepping(const struct timeline *timeline)
{
	return timeline->is_stepping;
}

bool timeline_is_waiting(const struct timeline *timeline)
{
	return timeline->shown_changes != timeline->changes;
}

static void note_change(struct timeline *timeline)
{
	timeline->changes++;
	timeline->is_stale = true;
}

void timeline_set_grouping(struct timeline *timeline, enum grouping grouping)
{
	timeline->grouping = grouping;
	note_change(timeline);
}

void timeline_set_sizing(struct timeline *timeline, enum sizing time)
{
	timeline->time = time;
	note_change(timeline);
}

void timeline_set_frames(struct timeline *timeline, unsigned frames)
{
	timeline->frames = frames;
	note_change(timeline);
}

void timeline_set_process(struct timeline *timeline, uint32_t process)
{
	timeline->process = process;
	note_change(timeline);
}

void timeline_cycle_window(struct timeline *timeline)
{
	if (timeline->is_stepping) {
		timeline_follow(timeline);
		return;
	}
	timeline->window.kind = (timeline->window.kind + 1) % WINDOW_KINDS;
	note_change(timeline);
}

void timeline_step_to(struct timeline *timeline, uint64_t end)
{
	if (end > history_end(timeline->history)) {
		timeline_follow(timeline);
		return;
	}
	if (!timeline->is_stepping)
		timeline->kind_before_stepping = timeline->window.kind;
	timeline->is_stepping = true;
	timeline->is_paused = false;
	timeline->window =
		(struct window){ WINDOW_INTERVAL, MAX(end, timeline->history->first + 1) };
	note_change(timeline);
}

void timeline_follow(struct timeline *timeline)
{
	if (timeline->is_stepping)
		timeline->window.kind = timeline->kind_before_stepping;
	timeline->window.end = 0;
	timeline->is_stepping = timeline->is_paused = false;
	note_change(timeline);
}

void timeline_pause(struct timeline *timeline)
{
	bool was_waiting = timeline_is_waiting(timeline);

	timeline->window.end = timeline_end(timeline);
	timeline->is_paused = true;
	note_change(timeline);
	/* The profile on the screen is the one to hold, so none needs to be ordered. */
	if (!was_waiting) {
		timeline->shown_changes = timeline->changes;
		timeline->is_stale = false;
	}
}

bool timeline_history_changed(struct timeline *timeline)
{
	timeline->is_stale |= !timeline->window.end;
	return timeline->is_stale;
}

bool timeline_take_order(struct timeline *timeline, bool view_needs_figures,
			 struct figures_order *order)
{
	if (timeline->has_open_order || !(timeline->is_stale || view_needs_figures))
		return false;
	*order = (struct figures_order){ .wish = timeline->changes,
					 .options = { .window = timeline->window,
						      .grouping = timeline->grouping,
						      .frames = timeline->frames,
						      .time = timeline->time,
						      .process = timeline->process,
						      .groups_idle_threads = true,
						      .with_trends = true },
					 .known = timeline->is_stale ? NULL : timeline->profile };
	timeline->has_open_order = true;
	timeline->is_stale = false;
	return true;
}

bool timeline_give_figures(struct timeline *timeline, struct figures *figures)
{
	struct profile *profile = figures->profile;

	timeline->has_open_order = false;
	if (figures->wish < timeline->shown_changes)
		return false;
	if (profile) {
		figures->profile = timeline->profile;
		timeline->profile = profile;
		timeline->shown_changes = figures->wish;
	}
	return true;
}
