/* What unwinding needs to know about each instruction, looked up once. Private to src/unwind. */
#ifndef UNWIND_CODE_POINTS_H
#define UNWIND_CODE_POINTS_H

#include "arch/arch.h"
#include "base/map.h"
#include "process/space.h"

/* From the most trustworthy to the least. */
enum rule_source {
	RULE_FROM_TABLE,
	RULE_FROM_CODE,
	RULE_FROM_FRAME_POINTER,
};

struct code_point {
	struct frame_rule rule;
	uint32_t function; /* NO_FUNCTION for a PLT stub or a thunk, which is in no call path */
	uint32_t called;   /* after a direct call: the function that it names */
	uint8_t source;	   /* enum rule_source */
	bool is_mapped;
	bool can_be_returned_to; /* it follows a call, or its code cannot tell */
	bool is_probe;
	bool is_managed;
	bool visits_system_stack;
	bool starts_fiber;
};

/* All zeroes is empty. */
struct code_points {
	region_list regions;
	struct map by_address;	  /* to struct code_point */
	struct map second_tries;  /* to the rule from the code, where a table's has failed */
	struct map hollow_tables; /* by function: an enum table_verdict */
};

void code_points_free(struct code_points *points);
void code_points_forget(struct code_points *points);
/* Forgets everything if too much is kept. Until then or a forgetting, points stay valid. */
void code_points_trim(struct code_points *points);

const struct code_point *code_points_find(struct code_points *points, uint64_t ip, bool after_call);
/* For a point whose rule is from a table: the rule that its code gives. */
const struct frame_rule *code_points_derive(struct code_points *points, uint64_t ip,
					    bool after_call);

#endif
