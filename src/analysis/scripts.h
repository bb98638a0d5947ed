/* Adds what a native stack does not show: Python's frames, and the names of JIT code. */
#ifndef ANALYSIS_SCRIPTS_H
#define ANALYSIS_SCRIPTS_H

#include "aggregate/wait_cause.h"
#include "analysis/describer.h"
#include "analysis/inputs.h"

/* Both must outlive it. */
struct scripts *scripts_create(const struct effects *effects, struct describer *describer);
void scripts_destroy(struct scripts *scripts);

/* With no regions, all that is known of the process is forgotten. */
void scripts_follow(struct scripts *scripts, uint32_t pid, const region_list *regions);
/* Takes a RECORD_PYTHON_FRAMES or a RECORD_PYTHON_CODE. */
void scripts_take_record(struct scripts *scripts, const struct record *record);
void scripts_end_thread(struct scripts *scripts, uint32_t tid);
/* The stack is the record's, and may be empty. Its new frames are valid until the next call. */
void scripts_add_frames(struct scripts *scripts, const struct record *record, struct stack *stack);
/* After that, for a RECORD_BLOCKED: replaces the cause if the thread waits for the GIL. */
void scripts_explain_wait(const struct scripts *scripts, const struct record *record,
			  struct wait_cause *cause);

#endif
