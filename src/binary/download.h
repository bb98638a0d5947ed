/*
 * Debug files from the servers in DEBUGINFOD_URLS. libdebuginfod brings in a whole HTTP and TLS
 * stack, so it is loaded only when that variable is set.
 */
#ifndef BINARY_DOWNLOAD_H
#define BINARY_DOWNLOAD_H

#include "binary/module.h"

/* `total` is 0 while unknown. Returning false cancels the download. */
typedef bool download_progress(void *context, const struct module *module, long done, long total);

/* Whether a server is set and the module lacks names that it might have. */
bool download_is_wanted(struct module *module);

/* Blocks. Adds the names and returns 0, or -ENOENT if no server has the file, or another error. */
int download_names(struct module *module, download_progress *progress, void *context,
		   struct error *error);
/*
 * The same, for when the user is waiting: a silent server gets a few seconds, not minutes. It
 * changes the environment meanwhile, so no other thread may be reading that.
 */
int download_names_soon(struct module *module, download_progress *progress, void *context,
			struct error *error);

#endif
