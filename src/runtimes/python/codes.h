/* From the keys that Python frames carry to their functions. */
#ifndef RUNTIMES_PYTHON_CODES_H
#define RUNTIMES_PYTHON_CODES_H

#include "bpf/python_records.h"
#include "analysis/script_names.h"

#define MAX_PYTHON_CODES 200000

/* All zeroes but for the names is empty. */
struct python_codes {
	struct script_names *names;
	struct map functions; /* by key */
	struct map older;     /* the same, from before it was last full */
};

void python_codes_free(struct python_codes *codes);
/* Returns whether the keys so far are about to be forgotten, so that new ones must be sent. */
bool python_codes_add(struct python_codes *codes, const struct python_code_record *record);
/* PYTHON_CODE if it has no name, and NO_FUNCTION if it is none of the program's. */
uint32_t python_codes_find(const struct python_codes *codes, uint64_t key);

#endif
