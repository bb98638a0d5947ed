/*
 * Runs instructions on paper, to learn what they do to the stack. Each value is an unknown plus a
 * constant. The unknowns are the registers as they were at the start, and the words that have been
 * loaded through them since. Private to this folder.
 */
#ifndef ARCH_X86_64_MACHINE_H
#define ARCH_X86_64_MACHINE_H

#include "arch/x86_64/instruction.h"

#define MACHINE_MAX_WORDS 40

/* Unknowns below these are the registers at the start. */
enum {
	UNKNOWN_ANYTHING = CPU_REGISTERS, /* not even equal to itself */
	UNKNOWN_ZERO,
	FIRST_NEW_UNKNOWN,
};

struct term {
	uint32_t unknown;
	int32_t offset;
};

/* For each new unknown, the address that it was loaded from, or else UNKNOWN_ANYTHING. */
typedef VEC(struct term) origin_list;

struct machine {
	struct term registers[CPU_REGISTERS];
	/* What has been written to the stack. */
	struct stored_word {
		struct term address;
		struct term value;
	} words[MACHINE_MAX_WORDS];
	size_t word_count;
};

void machine_start(struct machine *machine);
/* For an instruction that goes on to the next one. A call is taken to change nothing. */
void machine_run(struct machine *machine, origin_list *origins, const struct x86_instruction *at);
/* NULL unless the machine has written the word at this address. */
const struct stored_word *machine_word_at(const struct machine *machine, struct term address);

/*
 * Whether the word at sp, which the machine has written, is a return address that the function had
 * taken away: a register's first value, or a word from elsewhere on the stack.
 */
bool machine_puts_back_return(const struct machine *machine, const origin_list *origins);

/* The rule where the machine started, if it is about to return. */
struct frame_rule machine_rule_at_start(const struct machine *machine, const origin_list *origins);
/* The rule where the machine is now, if it started at a function's entry. */
struct frame_rule machine_rule_now(const struct machine *machine, const origin_list *origins);

static inline struct term term_plus(struct term term, int32_t offset)
{
	return (struct term){ term.unknown, (int32_t)((uint32_t)term.offset + (uint32_t)offset) };
}

#endif
