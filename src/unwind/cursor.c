#include "unwind/cursor.h"

#include <string.h>

#define UNKNOWN_STACK_SIZE (1 << 20)

void cursor_start(struct cursor *cursor, const struct stack_copy *copy)
{
	*cursor = (struct cursor){ .copy = copy, .ip = copy->ip };
	if (copy->registers)
		memcpy(cursor->registers, copy->registers, FRAME_CFA * sizeof(uint64_t));
	cursor->registers[FRAME_SP] = copy->sp;
	for (int i = 0; copy->bases && i < BASE_REGISTERS; i++)
		cursor->registers[BASE_REGISTER(i)] = copy->bases[i];
}

static bool load_from(const uint8_t *bytes, size_t size, uint64_t offset, uint64_t *value)
{
	if (offset >= size || size - offset < sizeof(*value))
		return false;
	memcpy(value, bytes + offset, sizeof(*value));
	return true;
}

bool cursor_load(const struct cursor *cursor, uint64_t address, uint64_t *value)
{
	const struct stack_copy *copy = cursor->copy;

	if (load_from(copy->bytes, copy->size, address - copy->sp, value) ||
	    load_from(copy->far.bytes, copy->far.size, address - copy->far.start, value))
		return true;
	for (const struct stack_patch *patch = copy->patches;
	     patch && patch < copy->patches + copy->patch_count; patch++)
		if (load_from(patch->bytes, patch->size, address - patch->start, value))
			return true;
	return false;
}

static uint64_t address_of(const struct cursor *cursor, struct frame_place place)
{
	return cursor->registers[place.base] + (uint64_t)(int64_t)place.offset;
}

/* Why an address that should be on the stack is not in the copy. */
static enum stack_end classify_gap(const struct cursor *cursor, uint64_t address)
{
	const struct stack_copy *copy = cursor->copy;
	uint64_t top = copy->top ? copy->top : copy->sp + UNKNOWN_STACK_SIZE;

	return (address >= copy->sp && address < top) || stack_copy_is_in_left_stack(copy, address)
		       ? STACK_TRUNCATED
		       : STACK_BROKEN;
}

/* Every step must go outwards, or unwinding might never end. */
static bool leads_outwards(const struct cursor *cursor, uint64_t cfa)
{
	uint64_t sp = cursor->registers[FRAME_SP];
	bool was_in_left_stack = stack_copy_is_in_left_stack(cursor->copy, sp);
	bool is_in_left_stack = stack_copy_is_in_left_stack(cursor->copy, cfa);

	return was_in_left_stack == is_in_left_stack ? cfa > sp : is_in_left_stack;
}

/* Only a function that was stopped between two instructions can have popped its whole frame. */
static bool has_popped_return(const struct cursor *cursor, const struct frame_rule *rule,
			      uint64_t cfa)
{
	return rule->returns_by_register && !cursor->after_call &&
	       cfa == cursor->registers[FRAME_SP];
}

bool cursor_find_caller(struct cursor *cursor, const struct frame_rule *rule, struct caller *caller,
			enum stack_end *end)
{
	uint64_t cfa = address_of(cursor, rule->cfa) +
		       cursor->registers[rule->cfa_index] * rule->cfa_scale;

	caller->frame = 0;
	*end = rule->kind == FRAME_OUTERMOST ? STACK_AT_THREAD : STACK_BROKEN;
	if (rule->kind != FRAME_ORDINARY && rule->kind != FRAME_SIGNAL)
		return false;
	if (rule->cfa_is_loaded && !cursor_load(cursor, cfa, &cfa)) {
		caller->missing = cfa;
		*end = classify_gap(cursor, cfa);
		return false;
	}
	cfa += (uint64_t)(int64_t)rule->cfa_after_load;
	if (rule->kind != FRAME_SIGNAL && !leads_outwards(cursor, cfa) &&
	    !has_popped_return(cursor, rule, cfa))
		return false;
	caller->cfa = cursor->registers[FRAME_CFA] = cfa;

	uint64_t place = address_of(cursor, rule->return_address);

	/* What a signal interrupted can be on another stack. */
	caller->frame = rule->kind == FRAME_SIGNAL ? place + sizeof(place) : cfa;
	if (rule->returns_by_register) {
		/* A register that the copy lacks is 0. */
		caller->return_address = place;
		return place != 0;
	}
	if (cursor_load(cursor, place, &caller->return_address))
		return true;
	caller->missing = place;
	*end = classify_gap(cursor, place);
	return false;
}

static void restore_interrupted(struct cursor *cursor)
{
	const struct cursor handler = *cursor;

	for (enum frame_register i = 0; i < FRAME_CFA; i++)
		cursor_load(&handler, address_of(&handler, frame_place_in_signal(i)),
			    &cursor->registers[i]);
}

/* The copy that has an interrupted sp. No signal leads back, so unwinding still ends. */
static const struct stack_copy *find_interrupted(struct cursor *cursor, uint64_t sp)
{
	if (leads_outwards(cursor, sp) && classify_gap(cursor, sp) == STACK_TRUNCATED)
		return cursor->copy;
	if (cursor->copy->interrupted)
		return cursor->copy->interrupted;
	cursor->not_copied = (struct stack_copy){ .sp = sp };
	return &cursor->not_copied;
}

void cursor_move(struct cursor *cursor, const struct frame_rule *rule, const struct caller *caller)
{
	const struct stack_copy *next =
		rule->kind == FRAME_SIGNAL ? find_interrupted(cursor, caller->cfa) : cursor->copy;
	uint64_t *registers = cursor->registers, addresses[FRAME_MAX_SAVED];

	registers[FRAME_CFA] = caller->cfa;
	for (int i = 0; i < rule->saved_count; i++)
		addresses[i] = address_of(cursor, rule->saved[i]);
	/* An epilogue's rules go on naming a slot after it is popped, and so not in the copy. */
	for (int i = 0; i < rule->saved_count; i++)
		cursor_load(cursor, addresses[i], &registers[rule->saved[i].holder]);
	if (rule->has_all_registers)
		restore_interrupted(cursor);
	cursor->copy = next;
	registers[FRAME_SP] = caller->cfa;
	cursor->ip = caller->return_address;
	cursor->after_call = rule->kind == FRAME_ORDINARY;
}
