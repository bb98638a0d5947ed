/* --list: the matching functions, and why any cannot be traced. */
#ifndef APP_LIST_H
#define APP_LIST_H

#include "app/options.h"

int list_functions(const struct options *options, struct error *error);

#endif
