/* What proftop does with no target, on a terminal: it lets the user pick one, and runs that. */
#ifndef APP_PICKING_H
#define APP_PICKING_H

#include "app/options.h"

/* As run_live(), once the options have been given the choice. Leaving the picker is a success. */
int picking_run(const struct options *options, struct error *error);

#endif
