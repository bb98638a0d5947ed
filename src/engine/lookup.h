/*
 * Answers that can take seconds, and that nothing else may wait for. Downloads have a thread of
 * their own, so that a slow server does not hold up the screen's questions.
 */
#ifndef ENGINE_LOOKUP_H
#define ENGINE_LOOKUP_H

#include "engine/events.h"
#include "engine/inputs.h"

/* Both must outlive it. The answers go to the events. */
struct lookup *lookup_create(const struct module_store *modules, struct events *events);
/* Does the downloads asked for so far on this thread. */
void lookup_download_now(struct lookup *lookup);
void lookup_start(struct lookup *lookup);
void lookup_destroy(struct lookup *lookup);

/* These post a job, and may be called from any thread. */
void lookup_post_download(struct lookup *lookup, struct module *module);
void lookup_post_request(struct lookup *lookup, struct request request);

#endif
