/* The measures that compare a row with its baseline, allowing for the two runs' lengths. */
#ifndef VIEW_CHANGES_H
#define VIEW_CHANGES_H

#include "view/measures.h"

/* Nanoseconds more, or less, for each second of the run. */
double change_in_time(const struct cell *cell);
/* These three are percentages, and infinite for a row that is new. */
double change_in_time_percent(const struct cell *cell);
double change_in_calls(const struct cell *cell);
double change_in_p99(const struct cell *cell);

#endif
