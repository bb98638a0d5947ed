/*
 * The stretch of the run that the screen shows: the window that the user has chosen, whether it is
 * paused or stepping through the past, and its profile. A change of window takes effect when the
 * figures that were ordered for it arrive.
 */
#ifndef UI_STATE_TIMELINE_H
#define UI_STATE_TIMELINE_H

#include "ui/state/figures.h"

struct timeline;

/* It has no profile until it has been given its first figures. */
struct timeline *timeline_create(const struct history *history, struct window window,
				 enum grouping grouping, enum sizing time);
void timeline_destroy(struct timeline *timeline);

struct profile *timeline_profile(const struct timeline *timeline);
/* These six are as the user chose them, which may be ahead of the profile. */
struct window timeline_window(const struct timeline *timeline);
enum grouping timeline_grouping(const struct timeline *timeline);
enum sizing timeline_sizing(const struct timeline *timeline);
/* enum extra_frames */
unsigned timeline_frames(const struct timeline *timeline);
/* The number of the only process to show, or 0. */
uint32_t timeline_process(const struct timeline *timeline);
/* The number after the window's last interval. */
uint64_t timeline_end(const struct timeline *timeline);

bool timeline_is_paused(const struct timeline *timeline);
bool timeline_is_stepping(const struct timeline *timeline);
/* Whether the user has changed the window since the profile was ordered. */
bool timeline_is_waiting(const struct timeline *timeline);

void timeline_set_grouping(struct timeline *timeline, enum grouping grouping);
void timeline_set_sizing(struct timeline *timeline, enum sizing time);
void timeline_set_frames(struct timeline *timeline, unsigned frames);
void timeline_set_process(struct timeline *timeline, uint32_t process);
/* Goes on to the next kind of window, or back from stepping. */
void timeline_cycle_window(struct timeline *timeline);
/* Shows the one interval that ends at this number. Past the newest, it is timeline_follow(). */
void timeline_step_to(struct timeline *timeline, uint64_t end);
/* Ends any pause or stepping, and follows the newest interval again. */
void timeline_follow(struct timeline *timeline);
void timeline_pause(struct timeline *timeline);

/* Returns whether the profile is out of date now. */
bool timeline_history_changed(struct timeline *timeline);
/*
 * Fills in the window of an order, if the profile is out of date or a view needs more figures.
 * False otherwise, and while an earlier order is unfilled.
 */
bool timeline_take_order(struct timeline *timeline, bool view_needs_figures,
			 struct figures_order *order);
/*
 * Swaps the figures' profile, if they have one, for the old one. False, and nothing is swapped,
 * if they were ordered before a pause and must not be shown.
 */
bool timeline_give_figures(struct timeline *timeline, struct figures *figures);

#endif
