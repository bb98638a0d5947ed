/* From the keys that Python frames carry to their functions. */
#ifndef RUNTIMES_PYTHON_CODES_H
#define RUNTIMES_PYTHON_CODES_H

#include "analysis/describer.h"
#include "bpf/runtimes/python/records.h"
#include "runtimes/python/weave.h"

#define PYTHON_LANGUAGE "python"
#define PYTHON_RUNTIME "cpython"
#define MAX_PYTHON_CODES 50000

enum python_row {
	PYTHON_NAMELESS,
	PYTHON_GIL_WAIT,
	PYTHON_GREENLET,
};

/* By enum python_row. */
extern const struct runtime_row python_rows[];

/* All zeroes but for the describer is empty. */
struct python_codes {
	struct describer *describer;
	struct map functions; /* by key, to struct python_code */
	struct map older;     /* the same, from before it was last full */
};

void python_codes_free(struct python_codes *codes);
/* Returns whether the keys so far are about to be forgotten, so that new ones must be sent. */
bool python_codes_add(struct python_codes *codes, const struct python_code_record *record);
uint32_t python_codes_row(const struct python_codes *codes, enum python_row row);
/* Its function is the nameless row if it has no name, and NO_FUNCTION if it is not the program's.
 */
struct python_frame python_codes_find(const struct python_codes *codes, struct python_item item);

#endif
