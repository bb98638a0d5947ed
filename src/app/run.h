/* The main thread during a live run: it keeps the history, and serves the screen or the report. */
#ifndef APP_RUN_H
#define APP_RUN_H

#include "app/options.h"

/* Returns the exit status, or a negative errno. */
int run_live(const struct options *options, struct error *error);

#endif
