/*
 * All that the rest of proftop asks about machine code. Each kind of CPU answers in a folder of
 * its own: where a function can be probed, and how to get from a frame to its caller's.
 */
#ifndef ARCH_ARCH_H
#define ARCH_ARCH_H

#include "binary/module.h"
#include "model/costs.h"

/*
 * Probe plans: one entry, and every instruction at which a call can end. The kernel puts a
 * breakpoint wherever it is told to, so a function whose code is in any doubt is refused.
 */

#define ARCH_BREAKPOINT_SIZE 1
#define SITE_ALWAYS 16

enum site_exit {
	EXIT_NONE,
	EXIT_RETURN,
	EXIT_CUT, /* a tail jump that is not followed */
};

/* An address, or the function that starts there. */
struct location {
	struct module *module;
	uint64_t address;
};

struct planned_site {
	struct location location;
	uint32_t home; /* the ID of the function that holds the instruction */
	enum site_exit exit;
	uint8_t condition; /* a conditional jump is an exit only when it is taken */
	bool is_emulated;
};

/* Code that a plan rests on: a function, a cold part of it, or a tail callee. */
struct planned_code {
	struct location start;
	uint32_t size;
	uint32_t home; /* the ID of the function that it belongs to */
};

/* What a later entry at the frame of an open call of this function can mean. */
enum plan_flag {
	PLAN_LOOPS = 1 << 0,	  /* the same call, gone round a loop */
	PLAN_TAIL_CALLS = 1 << 1, /* a tail call */
};

struct plan {
	const char *refusal; /* static text; if set, the rest is empty */
	struct planned_site entry;
	uint32_t entry_depth; /* how far the return address is above sp at the entry probe */
	uint32_t flags;
	VEC(struct planned_site) exits;
	VEC(struct planned_code) code;
	id_list borrowed; /* the functions that it tail calls, whose exits are its own */
	id_list callees;
};

/* Every field may be zero. */
struct plan_options {
	/* Where a GOT slot points in the running process; a NULL module if that is unknown. */
	struct location (*read_slot)(void *context, struct location slot);
	/* Whether a tail jump to the function with this ID should end the call instead. */
	bool (*avoids)(void *context, uint32_t id);
	void *context;
	bool has_shadow_stack;
	bool keeps_arguments; /* the entry probe must see the argument registers unchanged */
};

void plan_function(struct plan *plan, struct module *module, const struct function *function,
		   const struct plan_options *options);
void plan_free(struct plan *plan);

/* Whether the instruction at an address is one that may carry a probe. */
bool plan_can_probe(struct location location);

bool site_condition_holds(uint8_t condition, uint32_t flags);

/* Frame rules: how to get from a frame to its caller's, at one instruction. */

/* The registers that unwinding follows. Compilers base frames on no others. */
enum frame_register {
	FRAME_SP,
	FRAME_BP,
	FRAME_BX,
	FRAME_CFA, /* the stack pointer before the call */
	FRAME_REGISTERS,
	FRAME_UNCHANGED = FRAME_REGISTERS,
};

struct frame_place {
	int32_t offset;
	uint8_t base; /* enum frame_register */
};

enum frame_kind {
	FRAME_UNKNOWN, /* no rule, or one that cannot be followed */
	FRAME_ORDINARY,
	FRAME_SIGNAL, /* its "return address" is the interrupted instruction */
	FRAME_OUTERMOST,
};

struct frame_rule {
	struct frame_place cfa;
	int32_t cfa_after_load; /* added to the loaded value if cfa_is_loaded */
	struct frame_place return_address;
	struct frame_place bp;
	struct frame_place bx;
	bool cfa_is_loaded;
	uint8_t kind; /* enum frame_kind */
};

/* Takes the module's lock and about a microsecond, so callers cache the result. */
struct frame_rule frame_rule_find(struct module *module, uint64_t address);
/* For generated code, which has no tables but usually keeps a frame pointer. */
struct frame_rule frame_rule_of_frame_pointer(void);
/* Whether the return address is on top of the stack, as at a function's start and end. */
bool frame_rule_is_empty(const struct frame_rule *rule);

/* The function that the call before a return address names, or NULL if it is an indirect call. */
const struct function *arch_direct_callee(const struct module *module, uint64_t return_address);

/* A function that runs one instruction of each probe class, in order, at these offsets in it. */
void arch_calibration_stub(void) __attribute__((visibility("hidden")));
uint64_t arch_calibration_offset(enum probe_class class);
/* It counts at the CPU's nominal rate. */
uint64_t arch_count_cycles(void);

#endif
