/* Where a function has gone that the compiler has inlined. */
#ifndef BINARY_INLINED_CALLS_H
#define BINARY_INLINED_CALLS_H

#include "base/clock.h"
#include "binary/module_store.h"
#include "binary/pattern.h"

#define INLINED_SEARCH_TIME (20 * SECOND) /* the most that is worth spending on it */

/*
 * For a pattern that matches no symbol: what to tell the user, which the caller frees, or NULL if
 * it matches nothing inlined either. It reads all the debug information, while `may_go_on` lets it.
 */
char *inlined_calls_explain(const struct module_store *modules, const struct pattern *pattern,
			    bool (*may_go_on)(void *context), void *context);

#endif
