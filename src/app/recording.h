/* -w: a thread that writes each interval to the recording on its way to the main thread. */
#ifndef APP_RECORDING_H
#define APP_RECORDING_H

#include "app/session.h"
#include "base/output.h"

struct recording {
	struct worker worker;
	struct session *session;
	const char *path; /* NULL if there is no recording */
	struct output output;
	struct recorder *recorder; /* NULL after a failure */
	_Atomic bool has_failed;
};

/* Checks the path, and changes nothing yet. */
int recording_prepare(struct recording *recording, const char *path, struct error *error);
/* Replaces any older recording. Before the session's threads start. */
int recording_start(struct recording *recording, struct session *session,
		    const struct run_info *run, struct error *error);
void recording_close(struct recording *recording);

#endif
