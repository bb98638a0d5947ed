#include "unwind/unwinder.h"

#include "unwind/code_points.h"
#include "unwind/cursor.h"

#define MAX_FRAMES 8192
#define HUGE_FRAME_SIZE 16384
#define USUAL_STACK_SIZE (8 << 20)
/* Start-up code aligns the stack before its first call, so that much can lie above its frame. */
#define ROOT_FRAME_SIZE 32

struct unwinder {
	struct unwinder_host host;
	struct code_points points;
	bool missed;
	uint64_t gap;
	struct cursor cursor;
	struct frame_rule runtime_rule; /* never cached, because generated code changes */
	size_t count;
	struct frame frames[MAX_FRAMES];
};

/* One try at getting from a frame to its caller's. */
struct step {
	const struct frame_rule *rule;
	struct caller caller;
	const struct code_point *next; /* the caller's; NULL if the stack ends here */
	enum stack_end end;
};

struct unwinder *unwinder_create(struct unwinder_host host)
{
	struct unwinder *unwinder = NEW(struct unwinder);

	unwinder->host = host;
	return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	code_points_free(&unwinder->points);
	free(unwinder);
}

void unwinder_forget(struct unwinder *unwinder)
{
	code_points_forget(&unwinder->points);
}

static uint64_t hash_modules(const region_list *regions)
{
	uint64_t hash = 0;

	vec_each(region, regions)
		if (region->kind != REGION_GENERATED)
			hash = map_mix(hash) + region->start * 3 + region->end +
			       (uintptr_t)region->module;
	return hash;
}

void unwinder_set_regions(struct unwinder *unwinder, const region_list *regions)
{
	/* A JIT compiler's regions change all the time, and that spoils no rule. */
	if (hash_modules(regions) != hash_modules(&unwinder->points.regions))
		unwinder_forget(unwinder);
	vec_assign(&unwinder->points.regions, regions->items, regions->count);
}

const region_list *unwinder_regions(const struct unwinder *unwinder)
{
	return &unwinder->points.regions;
}

bool unwinder_take_miss(struct unwinder *unwinder)
{
	bool missed = unwinder->missed;

	unwinder->missed = false;
	return missed;
}

uint64_t unwinder_gap(const struct unwinder *unwinder)
{
	return unwinder->gap;
}

static uint64_t moving_address(uint64_t fiber, uint64_t top, uint64_t address)
{
	/* No user address has the top bit, and fibers' records lie more than 128 bytes apart. */
	return ((1ULL << 63 | (fiber >> 7) << 30) + (1U << 30) - 1) - (top - address);
}

uint64_t unwinder_number(const struct stack_copy *copy, uint64_t address)
{
	if (stack_copy_is_in_left_stack(copy, address))
		return moving_address(copy->far.fiber, copy->far.top, address);
	return copy->fiber ? moving_address(copy->fiber, copy->top, address) : address;
}

static bool is_threads_own(const struct stack_copy *copy)
{
	return !copy->fiber && copy->top && copy->top - copy->sp <= USUAL_STACK_SIZE;
}

static bool is_open_at(const struct unwinder *unwinder, uint32_t function, uint64_t address,
		       uint64_t return_address)
{
	const struct frame frame = { .address = unwinder_number(unwinder->cursor.copy, address),
				     .return_address = return_address,
				     .function = function };

	return unwinder->host.is_open(unwinder->host.context, &frame);
}

/*
 * A frame pointer can step over frames: in code that keeps none, the register still holds some
 * caller's. An open call whose return address is in place short of the caller's frame is therefore
 * alive. Moves the caller back to the first such call.
 */
static bool find_skipped_call(const struct unwinder *unwinder, struct caller *caller)
{
	const struct cursor *cursor = &unwinder->cursor;
	uint64_t word;

	for (uint64_t at = cursor->registers[FRAME_SP];
	     at + sizeof(word) < caller->frame && cursor_load(cursor, at, &word);
	     at += sizeof(word)) {
		if (is_open_at(unwinder, NO_FUNCTION, at + ARCH_CALL_PUSH_SIZE, word)) {
			*caller = (struct caller){ .cfa = at + ARCH_CALL_PUSH_SIZE,
						   .frame = at + ARCH_CALL_PUSH_SIZE,
						   .return_address = word };
			return true;
		}
	}
	return false;
}

/* A frame can end where the stack was not copied. Its address alone can show it to be an open call.
 */
static void note_gap(struct unwinder *unwinder, const struct code_point *point, struct step *step)
{
	struct caller *caller = &step->caller;

	caller->return_address = RETURN_ADDRESS_NOT_COPIED;
	if (caller->frame &&
	    is_open_at(unwinder, point->function, caller->frame, caller->return_address))
		step->end = STACK_AT_OPEN_CALL;
	else if (caller->missing - unwinder->cursor.registers[FRAME_SP] >= HUGE_FRAME_SIZE)
		unwinder->gap = caller->missing;
}

static struct step try_rule(struct unwinder *unwinder, const struct code_point *point,
			    const struct frame_rule *rule, enum rule_source source)
{
	struct step step = { .rule = rule };
	struct caller *caller = &step.caller;
	bool is_certain = source == RULE_FROM_TABLE;

	if (!cursor_find_caller(&unwinder->cursor, rule, caller, &step.end)) {
		if (step.end == STACK_TRUNCATED)
			note_gap(unwinder, point, &step);
		return step;
	}
	if ((source == RULE_FROM_FRAME_POINTER && find_skipped_call(unwinder, caller)) ||
	    is_open_at(unwinder, point->function, caller->frame, caller->return_address)) {
		step.end = STACK_AT_OPEN_CALL;
		return step;
	}

	const struct code_point *next = code_points_find(&unwinder->points, caller->return_address,
							 rule->kind == FRAME_ORDINARY);

	unwinder->missed |= !next->is_mapped && !unwinder->count;
	/* A wrong rule often leads to a zero, and a thread's own stack does not start with one. */
	if (next->starts_fiber ||
	    (!caller->return_address && (is_certain || !is_threads_own(unwinder->cursor.copy))))
		step.end = STACK_AT_FIBER;
	/* A runtime can fake calls at any instruction. */
	else if (next->can_be_returned_to || (next->is_managed && is_certain))
		step.next = next;
	return step;
}

static bool has_failed(const struct step *step)
{
	return !step->next && step->end == STACK_BROKEN;
}

/*
 * Where the code does not show the way back from the system stack, the frame that the runtime's
 * table describes lies on the fiber's stack, at the place that the runtime has noted.
 */
static void return_to_left_stack(struct cursor *cursor)
{
	const struct stack_copy *copy = cursor->copy;

	if (stack_copy_is_in_left_stack(copy, copy->far.saved_sp) &&
	    !stack_copy_is_in_left_stack(copy, cursor->registers[FRAME_SP]))
		cursor->registers[FRAME_SP] = copy->far.saved_sp;
}

/* Nothing can have called a frame that lies at the very top of its stack. */
static bool is_at_top(const struct cursor *cursor)
{
	const struct stack_copy *copy = cursor->copy;

	return copy->top && copy->top - cursor->registers[FRAME_SP] <= ROOT_FRAME_SIZE;
}

static struct step find_step(struct unwinder *unwinder, const struct code_point *point,
			     const struct frame_rule *frame_pointer)
{
	struct cursor *cursor = &unwinder->cursor;
	const struct unwinder_host *host = &unwinder->host;

	if (point->function == GENERATED_CODE && host->find_rule &&
	    host->find_rule(host->context, cursor->ip, cursor->after_call,
			    &unwinder->runtime_rule)) {
		struct step step =
			try_rule(unwinder, point, &unwinder->runtime_rule, RULE_FROM_CODE);

		if (!has_failed(&step))
			return step;
	}
	if (point->visits_system_stack && point->source == RULE_FROM_TABLE)
		return_to_left_stack(cursor);

	struct step step = try_rule(unwinder, point, &point->rule, point->source);

	if (step.next || step.end == STACK_AT_OPEN_CALL || !point->is_mapped)
		return step;
	if (point->source != RULE_FROM_TABLE && is_at_top(cursor))
		return (struct step){ .end = STACK_AT_THREAD };
	if (has_failed(&step) && point->source == RULE_FROM_TABLE && !point->is_managed)
		return try_rule(
			unwinder, point,
			code_points_derive(&unwinder->points, cursor->ip, cursor->after_call),
			RULE_FROM_CODE);
	if (has_failed(&step) && point->source == RULE_FROM_CODE && !point->is_managed) {
		struct step guess =
			try_rule(unwinder, point, frame_pointer, RULE_FROM_FRAME_POINTER);

		if (guess.next || guess.end == STACK_AT_OPEN_CALL)
			return guess;
	}
	return step;
}

/*
 * A function that ends in a tail jump leaves no frame, but the call to it still names it. Putting
 * it back gives its callee the same path whether the function is traced or not.
 */
static void restore_tail_caller(struct unwinder *unwinder, uint32_t called)
{
	struct frame *callee = &unwinder->frames[unwinder->count - 1];

	if (called == NO_FUNCTION || called == callee->function ||
	    callee->return_address != unwinder->cursor.ip)
		return;
	callee[1] = *callee;
	callee[1].function = called;
	unwinder->count++;
}

static enum stack_end unwind(struct unwinder *unwinder, const struct code_point *point)
{
	const struct frame_rule frame_pointer = frame_rule_of_frame_pointer();
	struct cursor *cursor = &unwinder->cursor;

	while (unwinder->count + 1 < MAX_FRAMES) {
		if (unwinder->count)
			restore_tail_caller(unwinder, point->called);

		struct step step = find_step(unwinder, point, &frame_pointer);
		struct frame *frame = &unwinder->frames[unwinder->count];
		bool is_open = !step.next && step.end == STACK_AT_OPEN_CALL;

		*frame = (struct frame){ .function = point->function };
		/* A stub that a tail call jumped to is all that shows the call's frame. */
		unwinder->count += point->function != NO_FUNCTION || is_open;
		if (step.next || is_open || (step.end == STACK_AT_FIBER && step.caller.frame)) {
			frame->address = unwinder_number(cursor->copy, step.caller.frame);
			frame->return_address = step.caller.return_address;
			cursor_move(cursor, step.rule, &step.caller);
		}
		if (!step.next)
			return step.end;
		point = step.next;
	}
	return STACK_TRUNCATED;
}

static void begin(struct unwinder *unwinder, const struct stack_copy *copy)
{
	code_points_trim(&unwinder->points);
	cursor_start(&unwinder->cursor, copy);
	unwinder->count = unwinder->gap = 0;
}

static struct stack finish(struct unwinder *unwinder, const struct stack_copy *first,
			   enum stack_end end)
{
	const struct stack_copy *last = unwinder->cursor.copy;
	const struct stack_copy *outer = last->interrupted ? last->interrupted : last;
	struct stack stack = { .frames = unwinder->frames,
			       .count = unwinder->count,
			       .end = end,
			       .is_threads_own = is_threads_own(outer),
			       .bottom = unwinder_number(first, first->sp),
			       .top = unwinder_number(last, unwinder->cursor.registers[FRAME_SP]),
			       .interrupted =
				       outer == first ? 0 : unwinder_number(outer, outer->sp) };

	if (last->interrupted && end != STACK_AT_OPEN_CALL) {
		stack.handler_top = last->top;
		/* A handler's stack has no root, whatever its frames seem to show. */
		stack.end = end == STACK_TRUNCATED ? end : STACK_BROKEN;
	}
	return stack;
}

struct stack unwinder_sample(struct unwinder *unwinder, const struct stack_copy *copy)
{
	begin(unwinder, copy);

	const struct code_point *point = code_points_find(&unwinder->points, copy->ip, false);

	unwinder->missed |= !point->is_mapped;
	return finish(unwinder, copy, point->is_probe ? STACK_BROKEN : unwind(unwinder, point));
}

/* The cursor's ip is the return address of a call that has just begun. */
static struct stack unwind_new_call(struct unwinder *unwinder, const struct stack_copy *copy,
				    uint32_t function, uint64_t address)
{
	struct cursor *cursor = &unwinder->cursor;

	unwinder->frames[unwinder->count++] =
		(struct frame){ .address = unwinder_number(copy, address),
				.return_address = cursor->ip,
				.function = function };
	cursor->registers[FRAME_SP] = address;
	cursor->after_call = true;

	const struct code_point *point = code_points_find(&unwinder->points, cursor->ip, true);

	if (!cursor->ip || point->starts_fiber)
		return finish(unwinder, copy, STACK_AT_FIBER);
	unwinder->missed |= !point->is_mapped;
	return finish(unwinder, copy,
		      point->can_be_returned_to || point->is_managed ? unwind(unwinder, point)
								     : STACK_BROKEN);
}

struct stack unwinder_entry(struct unwinder *unwinder, const struct stack_copy *copy,
			    uint32_t function, uint32_t depth)
{
	begin(unwinder, copy);
	if (!cursor_load(&unwinder->cursor, copy->sp + depth - ARCH_CALL_PUSH_SIZE,
			 &unwinder->cursor.ip))
		return (struct stack){ .end = STACK_BROKEN };
	return unwind_new_call(unwinder, copy, function, copy->sp + depth);
}

struct stack unwinder_call(struct unwinder *unwinder, const struct stack_copy *copy,
			   uint32_t function, uint64_t return_address)
{
	begin(unwinder, copy);
	unwinder->cursor.ip = return_address;
	return unwind_new_call(unwinder, copy, function, copy->sp);
}
