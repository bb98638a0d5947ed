/* What would give a stripped module its names, on the system that it comes from. */
#ifndef BINARY_SYMBOL_ADVICE_H
#define BINARY_SYMBOL_ADVICE_H

/*
 * The remedy for a warning, which the caller frees. `path` is the module's within the folder
 * `root`. It reads the lists of every Debian package there, so it can take a second.
 */
char *symbol_advice(const char *root, const char *path);

#endif
