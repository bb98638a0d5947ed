/*
 * Answers that can take seconds, and that nothing else may wait for. Downloads have a thread of
 * their own, so that a slow server does not hold up the screen's questions.
 */
#ifndef APP_LOOKUP_H
#define APP_LOOKUP_H

#include "app/session.h"

struct lookup *lookup_create(struct session *session);
/* Does the downloads asked for so far on this thread. Returns whether there were any. */
bool lookup_download_now(struct lookup *lookup);
void lookup_start(struct lookup *lookup);
void lookup_stop(struct lookup *lookup);
void lookup_destroy(struct lookup *lookup);

/* These post a job, and may be called from any thread. */
void lookup_post_download(struct lookup *lookup, struct module *module);
void lookup_post_request(struct lookup *lookup, const struct ui_request *request);

#endif
