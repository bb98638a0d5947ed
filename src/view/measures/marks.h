/*
 * How far each kind of figure can be trusted. Each function gives the mark that goes before a
 * value: "" if it was measured, "~" if it is about right, and ">" or "<" if it is only a bound.
 * NULL means that the value would mislead, and is not to be shown.
 */
#ifndef VIEW_MEASURES_MARKS_H
#define VIEW_MEASURES_MARKS_H

#include "view/measures/measures.h"

const char *mark_total(const struct cell *cell, double value);
const char *mark_self(const struct cell *cell, double value);
/* A number of calls. */
const char *mark_count(const struct cell *cell, double value);
/* Calls over traced time, or over other calls. */
const char *mark_rate(const struct cell *cell, double value);
const char *mark_slow(const struct cell *cell, double value);
const char *mark_p50(const struct cell *cell, double value);
const char *mark_p99(const struct cell *cell, double value);
const char *mark_ratio(const struct cell *cell, double value);
/* The mean or a percentile. */
const char *mark_latency(const struct cell *cell, double value);
const char *mark_min(const struct cell *cell, double value);
const char *mark_max(const struct cell *cell, double value);
const char *mark_counter(const struct cell *cell, double value);
/* A comparison of call figures with the baseline's. */
const char *mark_change(const struct cell *cell, double value);

#endif
