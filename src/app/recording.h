/* -w: a thread that writes each interval to the recording on its way to the main thread. */
#ifndef APP_RECORDING_H
#define APP_RECORDING_H

#include "base/output.h"
#include "base/worker.h"
#include "engine/events.h"
#include "history/history.h"

struct recording {
	struct worker worker;
	struct events *events;
	const char *path; /* NULL if there is no recording */
	struct output output;
	struct recorder *recorder; /* NULL after a failure */
	_Atomic bool has_failed;
};

/* Checks the path, and changes nothing yet. */
int recording_prepare(struct recording *recording, const char *path, struct error *error);
/* Replaces any older recording. Before the session's threads start. */
int recording_start(struct recording *recording, struct events *events, const struct run_info *run,
		    struct error *error);
/* A session_relay, for a recording that has a path. */
void recording_relay(void *recording, struct event event);
void recording_close(struct recording *recording);

#endif
