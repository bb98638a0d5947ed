/* What the two modes that need a process share: running it and listing its functions. */
#ifndef APP_LIVE_H
#define APP_LIVE_H

#include "app/options.h"
#include "live/session.h"

struct live {
	struct events events;
	struct session *session;
	struct launch launch;
	struct launch_options launch_options;
};

/* Finds the process, if one was named, and does nothing to it. Call live_close() either way. */
int live_open(struct live *live, const struct options *options, bool on_screen,
	      struct error *error);
/* Starts the command, if there is one, and holds it at its entry point. */
int live_launch(struct live *live, struct error *error);
/* Warnings that are still waiting go to standard error. */
void live_close(struct live *live);

/* -l. A command is run only as far as its entry point, to learn its libraries, and then killed. */
int live_list(const struct options *options, struct error *error);

#endif
