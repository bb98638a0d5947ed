/* /metrics, in Prometheus's text format. */
#ifndef SERVE_METRICS_H
#define SERVE_METRICS_H

#include <stdio.h>

#include "history/history.h"

/* A scrape has so many operators, and so many of those have a histogram. */
#define MAX_SHOWN_SERIES 300
#define MAX_SHOWN_HISTOGRAMS 50

struct metrics;

struct metrics *metrics_create(void);
void metrics_destroy(struct metrics *metrics);
/* The history must have taken a copy of the interval. */
void metrics_add(struct metrics *metrics, const struct history *history,
		 const struct interval *interval);
void metrics_write(struct metrics *metrics, FILE *out);

#endif
