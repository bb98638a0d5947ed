/*
 * Turns registers and a copy of the stack into frames. The rule for each instruction is looked
 * up once and cached, which makes a frame cost one hash lookup.
 *
 * A rule comes from the module's tables or a runtime, or else from the code, or else is that of a
 * frame pointer. The next is tried when one leads to a word that does not follow a call.
 */
#ifndef UNWIND_UNWINDER_H
#define UNWIND_UNWINDER_H

#include "arch/arch.h"
#include "process/space.h"
#include "unwind/stack_copy.h"

/*
 * Whether a traced call is open at this frame. Unwinding stops there. A frame of NO_FUNCTION
 * stands for any function, and only the last frame of a stack that ends at an open call can be one.
 */
typedef bool open_call_test(const void *context, const struct frame *frame);

struct unwinder_host {
	const void *context;
	open_call_test *is_open;
	/* For a frame in generated code. It may be NULL, and return false. */
	bool (*find_rule)(const void *context, uint64_t ip, bool after_call,
			  struct frame_rule *rule);
};

struct unwinder;

struct unwinder *unwinder_create(struct unwinder_host host);
void unwinder_destroy(struct unwinder *unwinder);

/* Drops the cache, for when late names have joined cold parts to their functions. */
void unwinder_forget(struct unwinder *unwinder);
/* Copies the regions. */
void unwinder_set_regions(struct unwinder *unwinder, const region_list *regions);
const region_list *unwinder_regions(const struct unwinder *unwinder);
/* Whether a thread has been seen outside every region since the last call. */
bool unwinder_take_miss(struct unwinder *unwinder);

/* The frames are valid until the next call. */
struct stack unwinder_sample(struct unwinder *unwinder, const struct stack_copy *copy);
/* At the entry probe of `function`, whose frame address is `depth` bytes above sp. */
struct stack unwinder_entry(struct unwinder *unwinder, const struct stack_copy *copy,
			    uint32_t function, uint32_t depth);
/* At an instruction that is about to call `function`. */
struct stack unwinder_call(struct unwinder *unwinder, const struct stack_copy *copy,
			   uint32_t function, uint64_t return_address);
/* If the last stack ended in a huge frame: the address that was not in the copy. Otherwise 0. */
uint64_t unwinder_gap(const struct unwinder *unwinder);

/* A stack address of the copy's thread, numbered as struct frame's address is. */
uint64_t unwinder_number(const struct stack_copy *copy, uint64_t address);

#endif
