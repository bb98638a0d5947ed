/*
 * Answers that can take seconds, and that nothing else may wait for. Downloads and searches of
 * debug information each have a thread of their own.
 */
#ifndef LIVE_LOOKUP_H
#define LIVE_LOOKUP_H

#include "analysis/inputs.h"
#include "binary/pattern.h"
#include "live/events.h"

/* Both must outlive it. The answers go to the events. */
struct lookup *lookup_create(const struct module_store *modules, struct events *events);
/* Does the downloads asked for so far on this thread. */
void lookup_download_now(struct lookup *lookup);
void lookup_start(struct lookup *lookup);
void lookup_destroy(struct lookup *lookup);

/* These post a job, and may be called from any thread. */
void lookup_post_download(struct lookup *lookup, struct module *module);
/* Tells the user what would give a module its names. `pid` is of a process that maps it. */
void lookup_post_nameless(struct lookup *lookup, uint32_t pid, uint32_t first_id);
/* Tells the user where its functions were inlined, if they were. It must outlive the lookup. */
void lookup_post_unmatched(struct lookup *lookup, const struct pattern *pattern);

/* On the caller's thread: appends the native functions that could be traced. */
void lookup_list_choices(const struct module_store *modules, choice_list *choices,
			 const _Atomic bool *stops);

#endif
