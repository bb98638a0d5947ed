/* Symbols as people know them. Every result is the caller's to free, and is not yet safe text. */
#ifndef BINARY_NAMES_H
#define BINARY_NAMES_H

#include "binary/module.h"

/* Demangled, without parameters, a Rust hash, or the suffix of a compiler's clone. */
char *names_plain(const char *symbol);
/* Where ".part.0", ".isra.0" or the like starts; NULL if it is no clone. Not to be freed. */
const char *names_clone_suffix(const char *symbol);
/* Whether it is a C++ or Rust symbol. A demangled name is one only if demangling has failed. */
bool names_is_mangled(const char *name);
/* Demangled in full. */
char *names_full(const char *symbol);
/*
 * The plain name, or "module+0xOFFSET" for a function that has no symbol. A clone keeps its suffix
 * if the original exists too, because one often calls the other and their counts do not add up.
 * So do the parts of a coroutine.
 */
char *names_of_function(const struct module *module, const struct function *function);

#endif
