#include "arch/x86_64/machine.h"

static const struct term anything = { UNKNOWN_ANYTHING, 0 };

static bool are_equal(struct term a, struct term b)
{
	return a.unknown == b.unknown && a.offset == b.offset && a.unknown != UNKNOWN_ANYTHING;
}

/* The term's distance from another with the same unknown. */
static int32_t distance(struct term from, struct term to)
{
	return (int32_t)((uint32_t)to.offset - (uint32_t)from.offset);
}

void machine_start(struct machine *machine)
{
	for (uint32_t i = 0; i < CPU_REGISTERS; i++)
		machine->registers[i] = (struct term){ i, 0 };
	machine->word_count = 0;
}

const struct stored_word *machine_word_at(const struct machine *machine, struct term address)
{
	for (size_t i = 0; i < machine->word_count; i++)
		if (are_equal(machine->words[i].address, address))
			return &machine->words[i];
	return NULL;
}

static struct term new_unknown(origin_list *origins, struct term origin)
{
	vec_push(origins, origin);
	return (struct term){ FIRST_NEW_UNKNOWN + (uint32_t)origins->count - 1, 0 };
}

static struct term load(const struct machine *machine, origin_list *origins, struct term address)
{
	const struct stored_word *word = machine_word_at(machine, address);

	if (word)
		return word->value;
	return address.unknown == UNKNOWN_ANYTHING ? anything : new_unknown(origins, address);
}

static void forget(struct machine *machine, struct term address)
{
	const struct stored_word *word = machine_word_at(machine, address);

	if (word)
		machine->words[word - machine->words] = machine->words[--machine->word_count];
}

/* When there is no more room, the earliest words stay: a prologue's are the ones that matter. */
static void store(struct machine *machine, struct term address, struct term value)
{
	forget(machine, address);
	if (machine->word_count < MACHINE_MAX_WORDS)
		machine->words[machine->word_count++] = (struct stored_word){ address, value };
}

static void pop(struct machine *machine, origin_list *origins, int8_t to)
{
	struct term *sp = &machine->registers[CPU_RSP], value = load(machine, origins, *sp);

	forget(machine, *sp);
	*sp = term_plus(*sp, 8);
	if (to >= 0)
		machine->registers[to] = value;
}

static bool is_on_stack(const struct machine *machine, struct term address)
{
	return address.unknown == CPU_RSP || address.unknown == machine->registers[CPU_RSP].unknown;
}

void machine_run(struct machine *machine, origin_list *origins, const struct x86_instruction *at)
{
	const struct x86_move *move = &at->move;
	struct term *registers = machine->registers, *sp = &registers[CPU_RSP];
	struct term sum = term_plus(registers[move->base], move->offset);

	switch ((enum x86_move_kind)move->kind) {
	case X86_COPIES:
		registers[move->value] = sum;
		break;
	case X86_LOADS:
		registers[move->value] = load(machine, origins, sum);
		break;
	case X86_STORES:
		if (is_on_stack(machine, sum))
			store(machine, sum, registers[move->value]);
		break;
	case X86_PUSHES:
		store(machine, term_plus(*sp, -8),
		      move->value >= 0 ? registers[move->value] : anything);
		*sp = term_plus(*sp, -8);
		break;
	case X86_POPS:
		pop(machine, origins, move->value);
		break;
	case X86_LEAVES:
		*sp = registers[CPU_RBP];
		pop(machine, origins, CPU_RBP);
		break;
	case X86_CLEARS:
		registers[move->value] = (struct term){ UNKNOWN_ZERO, 0 };
		break;
	case X86_MOVES_NOTHING:
		for (int i = 0; i < CPU_REGISTERS && at->flow != X86_CALL; i++)
			if (at->writes & 1U << i)
				registers[i] = anything;
		break;
	}
	/* An aligned stack pointer is unknown, but what is stored through it can be found again. */
	if (sp->unknown == UNKNOWN_ANYTHING)
		*sp = new_unknown(origins, anything);
}

static struct term origin_of(const origin_list *origins, struct term term)
{
	return term.unknown < FIRST_NEW_UNKNOWN ? anything
						: origins->items[term.unknown - FIRST_NEW_UNKNOWN];
}

static struct frame_place place_of(struct term term)
{
	return (struct frame_place){ .base = (uint8_t)term.unknown, .offset = term.offset };
}

static void add_saved(struct frame_rule *rule, uint8_t number, struct frame_place place)
{
	place.holder = number;
	rule->saved[rule->saved_count++] = place;
}

bool machine_puts_back_return(const struct machine *machine, const origin_list *origins)
{
	struct term sp = machine->registers[CPU_RSP], value = machine_word_at(machine, sp)->value;

	return sp.unknown == CPU_RSP && !value.offset &&
	       (value.unknown < CPU_REGISTERS || origin_of(origins, value).unknown == CPU_RSP);
}

static void return_by_register(struct frame_rule *rule, uint32_t number)
{
	rule->return_address = place_of((struct term){ number, 0 });
	rule->returns_by_register = true;
}

struct frame_rule machine_rule_at_start(const struct machine *machine, const origin_list *origins)
{
	const struct stored_word *put_back = machine_word_at(machine, machine->registers[CPU_RSP]);
	struct term cfa = term_plus(machine->registers[CPU_RSP], 8);
	struct frame_rule rule = frame_rule_of_size(0);

	rule.cfa_is_loaded = cfa.unknown >= CPU_REGISTERS;
	rule.cfa_after_load = rule.cfa_is_loaded ? cfa.offset : 0;

	struct term source = rule.cfa_is_loaded ? origin_of(origins, cfa) : cfa;

	if (source.unknown >= CPU_REGISTERS)
		return (struct frame_rule){ .kind = FRAME_UNKNOWN };
	rule.cfa = place_of(source);
	if (put_back && put_back->value.unknown < CPU_REGISTERS)
		return_by_register(&rule, put_back->value.unknown);
	else if (put_back)
		rule.return_address = place_of(origin_of(origins, put_back->value));
	for (uint8_t i = 0; i < (uint8_t)CPU_REGISTERS; i++) {
		struct term origin = origin_of(origins, machine->registers[i]);

		if (!(X86_PRESERVED & 1U << i) || machine->registers[i].offset)
			continue;
		if (origin.unknown == cfa.unknown)
			add_saved(&rule, i,
				  place_of((struct term){ FRAME_CFA, distance(cfa, origin) }));
		else if (origin.unknown < CPU_REGISTERS)
			add_saved(&rule, i, place_of(origin));
	}
	return rule;
}

/* Expresses an address by a register as it is now. A frame pointer outlasts changes of sp. */
static bool find_place(const struct machine *machine, struct term address,
		       struct frame_place *place)
{
	const struct term *registers = machine->registers;
	bool has_frame_pointer = are_equal(registers[CPU_RBP], (struct term){ CPU_RSP, -8 });
	uint32_t base = has_frame_pointer && address.unknown == CPU_RSP ? CPU_RBP : CPU_RSP;

	for (uint32_t i = 0; i < CPU_REGISTERS && registers[base].unknown != address.unknown; i++)
		base = i;
	*place = place_of((struct term){ base, distance(registers[base], address) });
	return registers[base].unknown == address.unknown;
}

static bool find_cfa(const struct machine *machine, struct frame_rule *rule)
{
	const struct term cfa = { CPU_RSP, 8 };

	if (find_place(machine, cfa, &rule->cfa))
		return true;
	rule->cfa_is_loaded = true;
	for (size_t i = 0; i < machine->word_count; i++) {
		const struct stored_word *word = &machine->words[i];

		rule->cfa_after_load = distance(word->value, cfa);
		if (word->value.unknown == CPU_RSP &&
		    find_place(machine, word->address, &rule->cfa))
			return true;
	}
	return false;
}

/* NULL if the value that a register had at the start is not on the stack. */
static const struct stored_word *find_saved(const struct machine *machine, uint32_t number)
{
	for (size_t i = 0; i < machine->word_count; i++)
		if (are_equal(machine->words[i].value, (struct term){ number, 0 }))
			return &machine->words[i];
	return NULL;
}

/* A function that has popped its return address has it in a register, if anywhere. */
static void find_popped_return(const struct machine *machine, const origin_list *origins,
			       struct frame_rule *rule)
{
	const struct term *registers = machine->registers, slot = { CPU_RSP, 0 };

	if (registers[CPU_RSP].unknown != CPU_RSP || registers[CPU_RSP].offset <= 0)
		return;
	for (uint32_t i = 0; i < CPU_REGISTERS; i++)
		if (!registers[i].offset && are_equal(origin_of(origins, registers[i]), slot))
			return_by_register(rule, i);
}

struct frame_rule machine_rule_now(const struct machine *machine, const origin_list *origins)
{
	struct frame_rule rule = frame_rule_of_size(0);

	/* The ABI marks a thread's first frame by clearing the frame pointer without saving it. */
	if (machine->registers[CPU_RBP].unknown == UNKNOWN_ZERO && !find_saved(machine, CPU_RBP))
		return (struct frame_rule){ .kind = FRAME_OUTERMOST };
	if (!find_cfa(machine, &rule))
		return (struct frame_rule){ .kind = FRAME_UNKNOWN };
	find_popped_return(machine, origins, &rule);
	for (uint8_t i = 0; i < (uint8_t)CPU_REGISTERS; i++) {
		const struct stored_word *word =
			X86_PRESERVED & 1U << i ? find_saved(machine, i) : NULL;
		struct frame_place place;

		if (word && word->address.unknown == CPU_RSP)
			add_saved(&rule, i,
				  place_of(term_plus((struct term){ FRAME_CFA, -8 },
						     word->address.offset)));
		else if (word && find_place(machine, word->address, &place))
			add_saved(&rule, i, place);
	}
	return rule;
}
