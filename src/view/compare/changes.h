/*
 * The measures that compare a row with its baseline. Each run's time is divided by its units:
 * its seconds, or the calls or counts that --per names. Percentages are infinite for a new row,
 * and every figure is NAN where there is nothing to compare.
 */
#ifndef VIEW_COMPARE_CHANGES_H
#define VIEW_COMPARE_CHANGES_H

#include "view/measures/measures.h"

/* Nanoseconds for each unit. A row that is NULL has none. */
double time_per_unit(const struct row *row, const struct profile *profile);

/* Nanoseconds more, or less, for each unit. */
double change_in_time(const struct cell *cell);
/* The largest change that the spread of both runs' intervals could explain. */
double change_noise(const struct cell *cell);
/* Whether the change is beyond the noise, and large enough to matter. */
bool change_is_significant(const struct cell *cell);
/* Sorts the significant changes first, and an operator that changed before its callers. */
double change_weight(const struct cell *cell);

/* These four are percentages. */
double change_in_time_percent(const struct cell *cell);
double change_noise_percent(const struct cell *cell);
double change_in_calls(const struct cell *cell);
double change_in_p99(const struct cell *cell);

#endif
