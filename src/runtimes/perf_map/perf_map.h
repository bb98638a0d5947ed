/* Names the frames of generated code from each process's perf map, and says how to get one. */
#ifndef RUNTIMES_PERF_MAP_PERF_MAP_H
#define RUNTIMES_PERF_MAP_PERF_MAP_H

#include "analysis/inputs.h"
#include "analysis/script_names.h"

#define JIT_NAMES_ROOM (128 << 20) /* in bytes, for all processes together */

/* Both must outlive it. */
struct jit *jit_create(const struct effects *effects, struct script_names *names);
void jit_destroy(struct jit *jit);

/* With no regions, the process's names are forgotten. */
void jit_follow(struct jit *jit, uint32_t pid, const region_list *regions);
/* The stack is the record's, as it was unwound. Its new frames are valid until the next call. */
void jit_name_frames(struct jit *jit, const struct record *record, struct stack *stack);

#endif
