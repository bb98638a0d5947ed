/*
 * Follows a function's control flow to find its exits. Private to this folder.
 *
 * The walk starts at the entry and stays inside known function bounds. It goes on through cold
 * parts and tail calls, each of which becomes a `part`. What a jump table or an exception leads
 * to cannot be followed, so in parts that have those, the bytes left over are decoded too. Such
 * code is a guess, and any sign that it is data refuses the whole function.
 */
#ifndef ARCH_X86_64_WALK_H
#define ARCH_X86_64_WALK_H

#include "arch/x86_64/instruction.h"
#include "base/map.h"

enum x86_mark {
	MARK_START = 1 << 0,
	MARK_INSIDE = 1 << 1,
	MARK_JUMP_TARGET = 1 << 2,
	MARK_LOOP_HEAD = 1 << 3, /* a jump leads back to it */
};

struct part {
	struct module *module;
	const struct function *function;
	uint8_t *code;
	uint8_t *marks;
	bool is_own; /* not reached through a tail call */
	bool has_table;
	bool has_hidden_entries; /* its function has a table or landing pads, in some part */
	bool refers_to_itself;
	bool has_doubtful_exit;
	/* Jumps through an array, which may hold cases or functions. */
	VEC(struct x86_instruction) undecided;
};

struct walk_start {
	struct part *part;
	uint64_t address;
	bool is_guess;
};

struct walk {
	struct plan *plan;
	const struct plan_options *options;
	bool follows_tail_calls;
	VEC(struct part *) parts; /* the function itself comes first */
	struct map by_function;
	VEC(struct walk_start) pending;
	bool needs_another_pass;
};

/* Why no walk can start at the function, or NULL. */
const char *x86_check_function(struct module *module, const struct function *function);
/* Fills in the plan, all but its entry. */
void x86_walk_run(struct walk *walk, struct module *module, const struct function *function);
void x86_walk_free(struct walk *walk);

bool x86_part_decode(const struct part *part, uint64_t address, struct x86_instruction *out);
struct planned_site x86_part_site(const struct part *part, const struct x86_instruction *at);

#endif
