/* A place in a copy of a stack, and the step from one frame to the next. Private to src/unwind. */
#ifndef UNWIND_CURSOR_H
#define UNWIND_CURSOR_H

#include "arch/arch.h"
#include "unwind/stack_copy.h"

struct cursor {
	const struct stack_copy *copy; /* of the stack that it is on now */
	uint64_t registers[FRAME_REGISTERS];
	uint64_t ip;
	bool after_call;
	struct stack_copy
		not_copied; /* stands for an interrupted stack of which there is no copy */
};

/* Where a rule says that a frame ends. */
struct caller {
	uint64_t cfa;
	uint64_t frame; /* as struct frame's address, before it is numbered; 0 if unknown */
	uint64_t return_address;
	uint64_t missing; /* if the copy has run out: the address that was needed */
};

void cursor_start(struct cursor *cursor, const struct stack_copy *copy);
bool cursor_load(const struct cursor *cursor, uint64_t address, uint64_t *value);
/* False if there is no caller, and then `*end` says how the stack ends. */
bool cursor_find_caller(struct cursor *cursor, const struct frame_rule *rule, struct caller *caller,
			enum stack_end *end);
void cursor_move(struct cursor *cursor, const struct frame_rule *rule, const struct caller *caller);

#endif
