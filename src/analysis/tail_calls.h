/*
 * A function that ends in a jump to another leaves no frame, so a stack shows only the other. The
 * unwinder puts it back where a direct call names it. This does so for two more kinds of call:
 *
 * - One through the PLT names its function by a symbol.
 * - One through a pointer cannot have gone straight to a function whose address its file never
 *   takes. If just one function that the file does point to can jump there, the call was to that.
 *
 * Where neither tells, the callee's time stays beside the function's row. The paths then get a
 * note, so that the row does not pass for the whole.
 */
#ifndef ANALYSIS_TAIL_CALLS_H
#define ANALYSIS_TAIL_CALLS_H

#include "aggregate/aggregate.h"
#include "binary/module_store.h"
#include "process/space.h"

/* The modules must outlive it. */
struct tail_calls *tail_calls_create(const struct module_store *modules);
void tail_calls_destroy(struct tail_calls *tails);

/*
 * Searching a file holds up the reader, and so the probes of any child that is born meanwhile.
 * This searches a process's files ahead of need, up to a limit. It does nothing after any search.
 */
void tail_calls_prepare(struct tail_calls *tails, const region_list *regions);
/* The stack's new frames are valid until the next call. */
void tail_calls_restore(struct tail_calls *tails, const region_list *regions, struct stack *stack);
/* For the frame that a probe has seen begin, and the node of that call. */
void tail_calls_note_entry(struct tail_calls *tails, const region_list *regions,
			   const struct frame *frame, struct aggregate *aggregate, uint32_t node);

#endif
