/*
 * A file that a live run's report goes to. Most reports are written at the end. A trace, and a
 * report for each interval, are written as the run goes, by a sink.
 */
#ifndef REPORT_DESTINATION_H
#define REPORT_DESTINATION_H

#include "report/report.h"
#include "sink/sink.h"

struct destination_options {
	const char *path; /* NULL for standard output */
	const struct format *format;
	bool reports_each_interval; /* only text does */
	struct warner warner;
};

struct destination;

/* NULL on failure. */
struct destination *destination_open(const struct destination_options *options,
				     struct error *error);
/* Returns its sink, or NULL if it needs none. `report` must outlive it. */
struct sink *destination_start(struct destination *destination, const struct run_info *run,
			       const struct report_options *report);
/* Whether it is written as the run goes, and can take no more. */
bool destination_has_stopped(const struct destination *destination);
/* Writes what is left, and puts the file in place. False after a warning that it is not whole. */
bool destination_commit(struct destination *destination, struct history *history);
void destination_close(struct destination *destination);

#endif
