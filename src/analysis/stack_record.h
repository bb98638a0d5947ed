/* Takes a record's stack apart for the unwinder. */
#ifndef ANALYSIS_STACK_RECORD_H
#define ANALYSIS_STACK_RECORD_H

#include "bpf/records.h"
#include "unwind/stack_copy.h"

struct patch_room {
	struct stack_patch patches[STACK_HINTS + 1];
	struct stack_copy interrupted;
};

/* The copy points into the record and the room. */
struct stack_copy stack_of_record(const struct record *record, struct patch_room *room);

#endif
