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
 * breakpoint wherever it is told to, so code that is in any doubt gets no probe.
 */

#define SITE_ALWAYS 16
#define MAX_CALL_SITES 16 /* of a function whose calls end in its callers */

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

/* An instruction that is on the straight run after a direct call, so that the call is over. */
struct after_call {
	uint32_t callee;  /* its ID, or 0 if the instruction is not known to be such a one */
	int16_t popped;	  /* how far the stack pointer has risen since the return */
	uint8_t distance; /* from the return address */
	bool is_joined;	  /* a jump can lead into the run, without any call */
};

struct planned_site {
	struct location location;
	uint32_t home; /* the ID of the function that holds the instruction */
	enum site_exit exit;
	uint8_t condition; /* a conditional jump is an exit only when it is taken */
	bool is_emulated;
	uint8_t branch_length; /* of a direct jump or call, or a whole inline thunk; otherwise 0 */
	struct after_call after;
};

/* Code that a plan rests on: a function, a cold part of it, or a tail callee. */
struct planned_code {
	struct location start;
	uint32_t size;
	uint32_t home; /* the ID of the function that it belongs to */
};

/* The first two say what a later entry at the frame of an open call of this function can mean. */
enum plan_flag {
	PLAN_LOOPS = 1 << 0,	  /* the same call, gone round a loop */
	PLAN_TAIL_CALLS = 1 << 1, /* a tail call */
	PLAN_ENDS_IN_CALLERS = 1 << 2,
};

struct plan {
	const char *refusal;	 /* static text; if set, the rest is empty */
	const char *why_untimed; /* static text; if set, it has no exits and can only be counted */
	struct planned_site entry;
	uint32_t entry_depth; /* how far the frame address is above sp at the entry probe */
	uint32_t flags;
	VEC(struct planned_site) exits;
	VEC(struct planned_code) code;
	id_list borrowed; /* the functions that hold its exits: its tail callees, or its callers */
	id_list callees;  /* if the options ask for them */
};

/* Every field may be zero. */
struct plan_options {
	/* Where a GOT slot points in the running process; a NULL module if that is unknown. */
	struct location (*read_slot)(void *context, struct location slot);
	/* Whether a tail jump to the function with this ID should end the call instead. */
	bool (*avoids)(void *context, uint32_t id);
	void *context;
	bool lists_callees; /* looking through the PLT for each of them takes a while */
	bool has_shadow_stack;
	bool keeps_arguments; /* the entry probe must see the argument registers unchanged */
	/* No exits in the callers if the file holds the function's address, for unseen callers. */
	bool rejects_pointers;
	/* No exits in the callers if a jump can lead to one, as a caught exception's can. */
	bool rejects_throwers;
};

void plan_function(struct plan *plan, struct module *module, const struct function *function,
		   const struct plan_options *options);
/* Moves a plan's exits to just after the function's calls, if all can be found and it pays. */
void plan_exits_in_callers(struct plan *plan, const struct function *function,
			   const struct plan_options *options);
void plan_free(struct plan *plan);
/* Whether each hit of its entry is a call, so that it can be counted without its exits. */
bool plan_can_count(const struct plan *plan, const struct function *function);

/* Whether the instruction at an address is one that may carry a probe. */
bool plan_can_probe(struct location location);

bool site_condition_holds(uint8_t condition, uint32_t flags);

/* Breakpoints in debug registers. */

/*
 * The length of a function's first instruction; 0 if that one can jump. Negative if a thread can be
 * at the function's start other than by calling it.
 */
int arch_first_step(struct module *module, const struct function *function);

/* Frame rules: how to get from a frame to its caller's, at one instruction. */

/* The CPU's registers, as bpf/arch numbers them, and one more. */
enum frame_register {
	FRAME_SP = SP_REGISTER,
	FRAME_CFA = CPU_REGISTERS, /* the frame address: the stack pointer before the call */
	FRAME_REGISTERS,
};

#define FRAME_MAX_SAVED 6

struct frame_place {
	int32_t offset;
	uint8_t base;	/* enum frame_register */
	uint8_t holder; /* in a list of saved registers: the one that is saved here */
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
	struct frame_place saved[FRAME_MAX_SAVED];
	uint8_t saved_count;
	uint8_t cfa_index; /* a register that is added to `cfa`, times cfa_scale */
	uint8_t cfa_scale;
	bool cfa_is_loaded;
	/* The return address is the value of its place's base register, as in vfork(). */
	bool returns_by_register;
	bool has_all_registers; /* the kernel made it; see frame_place_in_signal() */
	uint8_t kind;		/* enum frame_kind */
};

/* From the module's tables. Takes its lock and about a microsecond, so callers cache the result. */
struct frame_rule frame_rule_find(struct module *module, uint64_t address);
/*
 * Whether the function has a table that says nothing of its frame, though its code makes one.
 * Assembly that is only wrapped in .cfi_startproc and .cfi_endproc has such a table.
 */
bool frame_table_is_hollow(struct module *module, const struct function *function);
/*
 * From the code itself, for when no table helps. It can take a millisecond, and odd code can
 * mislead it, so the return address that it leads to must be checked.
 */
struct frame_rule frame_rule_derive(const struct module *module, uint64_t address, bool after_call);
struct code_reader {
	void *context;
	size_t (*read)(void *context, uint64_t address, void *to,
		       size_t size); /* returns how many */
};

/* As frame_rule_derive(), for code that is only in a process's memory. */
struct frame_rule frame_rule_derive_generated(const struct code_reader *reader, uint64_t address,
					      bool after_call);
/*
 * gcc's inline thunk for an indirect call is a subroutine inside a function, and the function's
 * table takes no notice of it. This is its rule, or FRAME_UNKNOWN if the address is in none.
 */
struct frame_rule frame_rule_of_inline_thunk(const struct module *module, uint64_t address);
/* For generated code, which has no tables but usually keeps a frame pointer. */
struct frame_rule frame_rule_of_frame_pointer(void);
/* For a frame whose return address is `size` bytes above the stack pointer. */
struct frame_rule frame_rule_of_size(int32_t size);
/* For where a signal handler returns to. */
struct frame_rule frame_rule_of_signal(void);
/* Where a signal's frame keeps an interrupted register. */
struct frame_place frame_place_in_signal(enum frame_register number);
/* Whether the return address is on top of the stack, as at a function's start and end. */
bool frame_rule_is_empty(const struct frame_rule *rule);

/* The instruction before what may be a return address. */
struct call_site {
	bool is_call;
	const struct function *callee; /* NULL unless it is a direct call */
	uint64_t slot;		       /* in the GOT, if the call goes through the PLT */
	bool is_indirect;	       /* it goes through a pointer */
};

struct call_site arch_call_before(const struct module *module, uint64_t return_address);
/* Whether it follows a direct call of this function, as plan_exits_in_callers() finds them. */
bool arch_returns_from(const struct module *module, uint64_t return_address,
		       const struct function *function);
/* Whether this is the code that a signal handler returns to, or a thread there is running it. */
bool arch_is_signal_return(const struct module *module, uint64_t address, bool is_return_address);
/* Whether a function only stands in for a return or an indirect jump, and is in no call path. */
bool arch_is_thunk(const struct module *module, const struct function *function);
/* Whether it only makes the system call that its caller asks for, so that its time is that one's.
 */
bool arch_relays_system_call(const struct module *module, const struct function *function);

#define BY_POINTER UINT32_MAX

/* A way into a function that is no direct call. Both numbers are indexes of functions. */
struct reference {
	uint32_t to;
	uint32_t from; /* the function that jumps there, or BY_POINTER */
};

typedef VEC(struct reference) reference_list;

/*
 * Appends all of a module's, and some false ones, because it looks at bytes without decoding them.
 * Takes a few milliseconds for each megabyte. False if the module cannot be read, or is too large.
 */
bool arch_list_references(const struct module *module, reference_list *references);

/* A function that runs one instruction of each probe class, in order, at these offsets in it. */
void arch_calibration_stub(void) __attribute__((visibility("hidden")));
/* A function that only returns, and has no probes. */
void arch_watched_stub(void) __attribute__((visibility("hidden")));
uint64_t arch_calibration_offset(enum probe_class class);
/* It counts at the CPU's nominal rate. */
uint64_t arch_count_cycles(void);
/* Whether a debug register may watch data that the kernel reads too. */
bool arch_can_watch_data(void);
/* Copies by the kind of instruction that a watch on data can slow down. */
void arch_copy_as_string(void *to, const void *from, size_t size);

#endif
