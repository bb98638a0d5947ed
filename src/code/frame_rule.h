/* How to get from a frame to its caller's, at one instruction. */
#ifndef CODE_FRAME_RULE_H
#define CODE_FRAME_RULE_H

#include "target/module.h"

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

#endif
