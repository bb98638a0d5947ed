/* The processes that run CPython, and the Python frames that come ahead of their stacks. */
#ifndef RUNTIMES_PYTHON_PYTHON_H
#define RUNTIMES_PYTHON_PYTHON_H

#include "aggregate/wait_cause.h"
#include "analysis/inputs.h"
#include "analysis/script_names.h"

/* Both must outlive it. */
struct python *python_create(const struct effects *effects, struct script_names *names);
void python_destroy(struct python *python);

/* Has the process's Python frames sent, for as long as its regions hold an interpreter. */
void python_follow(struct python *python, uint32_t pid, const region_list *regions);
/* Takes a RECORD_PYTHON_FRAMES or a RECORD_PYTHON_CODE. */
void python_take_record(struct python *python, const struct record *record);
void python_end_thread(struct python *python, uint32_t tid);
/* The stack is the record's. Its new frames are valid until the next call. */
void python_add_frames(struct python *python, const struct record *record, struct stack *stack);
/* After that, for a RECORD_BLOCKED: replaces the cause if the thread waits for the GIL. */
void python_explain_wait(const struct python *python, const struct record *record,
			 struct wait_cause *cause);

#endif
