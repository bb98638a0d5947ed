/*
 * The thread that follows the target's mappings. It loads each new module, matches the user's
 * patterns against it, and tells the others. It also watches for forks, and keeps calibrating.
 */
#ifndef APP_SCOUT_H
#define APP_SCOUT_H

#include "app/session.h"

struct scout *scout_create(struct session *session);
void scout_destroy(struct scout *scout);
struct worker *scout_worker(struct scout *scout);

/* Looks now, and sends the layout even if it has not changed. From any thread. */
void scout_post_refresh(struct scout *scout);
/* On its own thread: measures the costs again, if that is due. */
void scout_calibrate(struct scout *scout);
/* Warns of the patterns that have matched nothing. Before the thread starts. */
void scout_check_patterns(struct scout *scout);

/* A warning for a pattern with no match, with near names. The caller frees it. */
char *scout_explain_no_match(const struct space *space, const struct pattern *pattern,
			     const char *sequel);

#endif
