/* Which functions are an OpenMP runtime's: GCC's, LLVM's or Intel's. */
#ifndef MODEL_OPENMP_H
#define MODEL_OPENMP_H

#include "base/text.h"

/* A shared one is often stripped, and a static one has no file of its own. Either may be NULL. */
static inline bool is_openmp_runtime(const char *module, const char *symbol)
{
	return (module &&
		(text_starts_with(module, "libgomp") || text_starts_with(module, "libomp") ||
		 text_starts_with(module, "libiomp"))) ||
	       (symbol && (text_starts_with(symbol, "GOMP_") || text_starts_with(symbol, "gomp_") ||
			   text_starts_with(symbol, "__kmp")));
}

#endif
