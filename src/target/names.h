/* Symbols as people know them. Every result is the caller's to free, and is not yet safe text. */
#ifndef TARGET_NAMES_H
#define TARGET_NAMES_H

#include "target/module.h"

/* Demangled, without parameters, a Rust hash, or the suffix of a compiler's clone. */
char *names_plain(const char *symbol);
/* Demangled in full. */
char *names_full(const char *symbol);
/* The plain name, or "module+0xOFFSET" for a function that has no symbol. */
char *names_of_function(const struct module *module, const struct function *function);

#endif
