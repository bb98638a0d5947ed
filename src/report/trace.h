/* Trace Event JSON, written call by call, because a live run's calls do not fit in memory. */
#ifndef REPORT_TRACE_H
#define REPORT_TRACE_H

#include <stdio.h>

#include "history/history.h"

struct trace_writer {
	FILE *out;
	const struct history *history;
	struct map names; /* by function, quoted */
};

void trace_begin(struct trace_writer *writer, const struct history *history, FILE *out);
/* The history must know the call's function by now. */
void trace_add(struct trace_writer *writer, const struct finished_call *call);
void trace_end(struct trace_writer *writer);

#endif
