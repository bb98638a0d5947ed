/* From the keys that Python frames carry to their functions. */
#ifndef RUNTIMES_PYTHON_CODES_H
#define RUNTIMES_PYTHON_CODES_H

#include "analysis/describer.h"
#include "runtimes/python/objects.h"
#include "runtimes/python/weave.h"

#define PYTHON_LANGUAGE "python"
#define PYTHON_RUNTIME "cpython"
#define MAX_PYTHON_CODES 50000

enum python_row {
	PYTHON_NAMELESS,
	PYTHON_GIL_WAIT,
	PYTHON_GREENLET,
	PYTHON_AWAITING,
};

/* By enum python_row. */
extern const struct runtime_row python_rows[];

/* The caller frees it. */
struct python_code *python_code_make(const struct python_code_record *record);
/* It borrows the code's texts. */
struct function_info python_code_describe(struct python_code *code);
/* From 3.13, a class's __init__ is called from a frame of the interpreter's own. */
bool python_code_is_dummy(const struct python_code *code);

/* All zeroes but for the first two is empty. */
struct python_codes {
	struct describer *describer;
	struct watching *watching; /* it is told of each function that is named; may be NULL */
	struct map functions;	   /* by key, to struct python_code */
	struct map read;  /* the same, by the fingerprints of those that user space has read */
	struct map older; /* the same, from before it was last full */
};

void python_codes_free(struct python_codes *codes);
/* Returns whether the keys so far are about to be forgotten, so that new ones must be sent. */
bool python_codes_add(struct python_codes *codes, const struct python_code_record *record);
uint32_t python_codes_row(const struct python_codes *codes, enum python_row row);
/* Its function is the nameless row if it has no name, and NO_FUNCTION if it is not the program's.
 */
struct python_frame python_codes_find(const struct python_codes *codes, struct python_item item);
/* The same function, for a code object that has been read. This reads its names if need be. */
uint32_t python_codes_read(struct python_codes *codes, const struct python_memory *memory,
			   uint32_t pid, const struct python_code_head *head);

#endif
