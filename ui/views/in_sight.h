/* Tells the engine which functions the user is looking at, so that it can measure those best. */
#ifndef UI_VIEWS_IN_SIGHT_H
#define UI_VIEWS_IN_SIGHT_H

#include "ui/views/views.h"

/* All zeroes has told nothing yet. */
struct in_sight {
	id_list told;	  /* sorted */
	uint64_t told_at; /* in the run's time */
};

/* Call after drawing. It sends REQUEST_ON_SCREEN for each, once an interval at most.
 */
void in_sight_update(struct in_sight *sight, const struct ui_context *context,
		     const struct views *views);
void in_sight_free(struct in_sight *sight);

#endif
