/* -w: a sink that writes each interval to a recording, or to one recording after another. */
#ifndef STORE_RECORDING_H
#define STORE_RECORDING_H

#include "history/history.h"
#include "sink/sink.h"

struct recording_options {
	const char *path;
	uint64_t rotate_ns; /* 0 for one file, which is then `path` itself */
	uint64_t keep;	    /* how many rotated files; 0 is all */
	struct warner warner;
};

struct recording;

/* Checks that it can be written, and changes nothing yet. NULL on failure. */
struct recording *recording_prepare(const struct recording_options *options, struct error *error);
/*
 * Puts the first file in place, over any older recording. Takes the run's strings. Each file gets
 * its lines and inlined functions from the finder as it is closed.
 */
int recording_start(struct recording *recording, const struct run_info *run,
		    struct source_finder finder, struct error *error);
/* Once it has started. */
struct sink *recording_sink(const struct recording *recording);
/* Waits for what is queued. False if any interval was lost. NULL is fine. */
bool recording_close(struct recording *recording);

#endif
