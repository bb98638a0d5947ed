/* An unwound stack: what src/unwind makes and src/aggregate takes. */
#ifndef MODEL_STACK_H
#define MODEL_STACK_H

#include "base/map.h"
#include "base/memory.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Function IDs for the rows in brackets, which recordings fix. Real functions are numbered from
 * FIRST_FUNCTION_ID. */
enum special_function {
	NO_FUNCTION,
	UNKNOWN_CALLERS,
	UNKNOWN_CODE,
	GENERATED_CODE,
	SIGNAL_HANDLER,
	DEEPER_CALLS,
	OTHER_PATHS,
	NOT_OBSERVED,
	EXITING,
	TAIL_CALLS = 12, /* it has no figures; see aggregate_note_tail_calls() */
	IO_WORKER,
	FIRST_FUNCTION_ID = 16,
	FIRST_GROUP_ID = 0x50000000,
	FIRST_SPLIT_ID = 0x60000000,
	FIRST_SCRIPT_ID = 0x70000000, /* all that a runtime names */
	FIRST_KERNEL_ID = 0x78000000,
	FIRST_INLINE_ID = 0x7c000000,
};

/* Of a stack's last frame, when its address is known but lies past the end of the copy. */
#define RETURN_ADDRESS_NOT_COPIED UINT64_MAX

struct frame {
	/*
	 * The stack pointer as it was before the call, which identifies a call while it lasts. A
	 * stack that its runtime can move is numbered from its top, in a range of its own. For a
	 * script's function it is the address of the runtime's own frame, or 0.
	 */
	uint64_t address;
	uint64_t return_address;
	uint32_t function;
	uint32_t position; /* of a script's instruction; see SAME_INSTRUCTION */
};

/* While a script's frame makes one call, its position rises by no more than this. */
#define SAME_INSTRUCTION 20

static inline bool id_is_scripts(uint32_t function)
{
	return function >= FIRST_SCRIPT_ID && function < FIRST_KERNEL_ID;
}

typedef VEC(struct frame) frame_list;

enum stack_end {
	STACK_AT_OPEN_CALL, /* the last frame is a traced call, whose own path is known */
	STACK_AT_THREAD,    /* the start of a thread, or of a fiber whose runtime marks that */
	STACK_AT_FIBER,	    /* the start of some other stack */
	STACK_TRUNCATED,    /* the copy ran out */
	STACK_BROKEN,	    /* a frame could not be unwound */
};

/* Where a sample was, more finely than its path says. Each is 0 if unknown; see interval.h. */
struct code_place {
	uint32_t location; /* of the instruction */
	uint32_t callers;  /* the chain of the calls that led to its function */
	uint32_t kernel;   /* the chain of the kernel's functions; 0 if it was not in the kernel */
};

static inline uint64_t code_place_hash(struct code_place place, uint64_t seed)
{
	uint64_t hash = map_mix(map_mix(seed) + map_pair(place.location, place.callers));

	hash = map_mix(hash + place.kernel);
	return hash ^ hash >> 32;
}

struct stack {
	const struct frame *frames; /* innermost first */
	size_t count;		    /* 0 if the thread was inside a probe */
	enum stack_end end;
	bool is_threads_own; /* it lies where the thread's first stack does, and no fiber's */
	uint64_t bottom;     /* the stack pointer, numbered as frames are */
	uint64_t top;	     /* where unwinding ended: for a whole stack, its identity */
	/* On an alternate signal stack: the stack pointer that was interrupted, numbered so. */
	uint64_t interrupted;
	uint64_t handler_top;	 /* where that alternate stack ends, if unwinding never left it */
	struct code_place place; /* of a sample; the unwinder leaves it empty */
};

#endif
