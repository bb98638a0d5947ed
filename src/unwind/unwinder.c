#include "unwind/unwinder.h"

#include <string.h>

#include "arch/arch.h"
#include "base/map.h"

#define MAX_FRAMES 8192
/* Samples land on ever new addresses. Starting over now and then costs a microsecond a rule. */
#define MAX_CACHED_RULES 16000
#define USUAL_STACK_SIZE (8 << 20)
#define AFTER_CALL (1ULL << 63) /* in a cache key: the address is a return address */

struct code_point {
	struct frame_rule rule;
	uint32_t function; /* NO_FUNCTION for a PLT stub, which is in no call path */
	uint32_t called;   /* after a direct call: the function that it names */
	bool is_guess;	   /* no table gives the rule */
	bool is_probe;
	bool starts_fiber;
};

static const struct code_point unmapped = { .function = UNKNOWN_CODE };

struct unwinder {
	open_call_test *is_open;
	const void *context;
	region_list regions;
	struct map by_address; /* to an index in `points`, plus one */
	VEC(struct code_point) points;
	bool missed;
	struct frame frames[MAX_FRAMES];
};

struct cursor {
	const struct stack_copy *copy;
	uint64_t registers[FRAME_REGISTERS];
	uint64_t ip;
	bool after_call;
	size_t count;
};

struct unwinder *unwinder_create(open_call_test *is_open, const void *context)
{
	struct unwinder *unwinder = NEW(struct unwinder);

	unwinder->is_open = is_open;
	unwinder->context = context;
	return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	vec_free(&unwinder->regions);
	vec_free(&unwinder->points);
	map_free(&unwinder->by_address);
	free(unwinder);
}

void unwinder_forget(struct unwinder *unwinder)
{
	map_clear(&unwinder->by_address);
	unwinder->points.count = 0;
}

static uint64_t hash_modules(const region_list *regions)
{
	uint64_t hash = 0;

	vec_each(region, regions)
		if (region->kind != REGION_GENERATED)
			hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15ULL + region->start * 3 +
			       region->end + (uintptr_t)region->module;
	return hash;
}

void unwinder_set_regions(struct unwinder *unwinder, const region_list *regions)
{
	/* A JIT compiler's regions change all the time, and that spoils no rule. */
	if (hash_modules(regions) != hash_modules(&unwinder->regions))
		unwinder_forget(unwinder);
	vec_assign(&unwinder->regions, regions->items, regions->count);
}

const region_list *unwinder_regions(const struct unwinder *unwinder)
{
	return &unwinder->regions;
}

bool unwinder_take_miss(struct unwinder *unwinder)
{
	bool missed = unwinder->missed;

	unwinder->missed = false;
	return missed;
}

/* Go's runtime fakes calls at any instruction, so a return address proves nothing there. */
static uint32_t find_called(const struct module *module, uint64_t return_address)
{
	const struct function *callee = arch_direct_callee(module, return_address);

	if (!callee || (callee->flags & (FUNCTION_IS_STUBS | FUNCTION_IS_GO)))
		return NO_FUNCTION;
	return module->first_id + callee->owner;
}

static void describe_module_point(struct code_point *point, struct module *module, uint64_t address,
				  bool after_call)
{
	/* A call can be a function's last instruction, so look just before a return address. */
	const struct function *function = module_function_at(module, address - after_call);
	const struct function *next = module_function_at(module, address);

	point->rule = frame_rule_find(module, address - after_call);
	point->function =
		module->first_id + (function ? function->owner : (uint32_t)module->functions.count);
	if (function && (function->flags & FUNCTION_IS_STUBS))
		point->function = NO_FUNCTION;
	point->is_guess = point->rule.kind == FRAME_UNKNOWN || point->function == NO_FUNCTION;
	if (point->rule.kind == FRAME_SIGNAL) {
		point->function = SIGNAL_HANDLER;
		return;
	}
	if (after_call)
		point->called = find_called(module, address);
	/* makecontext() and its like plant a function's address as the first return address. */
	point->starts_fiber =
		after_call && next && next->start == address &&
		(point->rule.kind == FRAME_UNKNOWN || frame_rule_is_empty(&point->rule));
	if (point->rule.kind == FRAME_UNKNOWN)
		point->rule = frame_rule_of_frame_pointer();
}

static const struct code_point *find_point(struct unwinder *unwinder, uint64_t ip, bool after_call)
{
	uint64_t key = after_call ? ip | AFTER_CALL : ip,
		 index = map_get(&unwinder->by_address, key);

	if (index)
		return &unwinder->points.items[index - 1];

	const struct region *region = regions_find(&unwinder->regions, ip - after_call);

	if (!region)
		return &unmapped;

	struct code_point point = { .function = GENERATED_CODE,
				    .is_guess = true,
				    .is_probe = region->kind == REGION_PROBES };

	if (region->module)
		describe_module_point(&point, region->module, ip - region->bias, after_call);
	else
		point.rule = frame_rule_of_frame_pointer();
	if (unwinder->points.count == MAX_CACHED_RULES)
		unwinder_forget(unwinder);
	vec_push(&unwinder->points, point);
	map_put(&unwinder->by_address, key, unwinder->points.count);
	return vec_last(&unwinder->points);
}

uint64_t unwinder_slot(const struct stack_copy *copy, uint64_t address)
{
	if (!copy->goroutine)
		return address;
	/* No user address has the top bit, and goroutines lie more than 128 bytes apart. */
	return ((1ULL << 63 | (copy->goroutine >> 7) << 30) + (1U << 30) - 1) -
	       (copy->top - address);
}

static bool load(const struct cursor *cursor, uint64_t address, uint64_t *value)
{
	const struct stack_copy *copy = cursor->copy;
	uint64_t offset = address - copy->sp;

	if (offset >= copy->size || copy->size - offset < sizeof(*value))
		return false;
	memcpy(value, copy->bytes + offset, sizeof(*value));
	return true;
}

static uint64_t address_of(const struct cursor *cursor, struct frame_place place)
{
	return cursor->registers[place.base] + (uint64_t)(int64_t)place.offset;
}

/* An epilogue's rules go on naming a slot after it has been popped. That slot is not in the copy.
 */
static uint64_t restore(const struct cursor *cursor, struct frame_place place, uint64_t value)
{
	if (place.base != FRAME_UNCHANGED)
		load(cursor, address_of(cursor, place), &value);
	return value;
}

/* Why an address that should be on the stack is not in the copy. */
static enum stack_end classify_gap(const struct cursor *cursor, uint64_t address)
{
	const struct stack_copy *copy = cursor->copy;
	uint64_t top = copy->top ? copy->top : copy->sp + (1 << 20);

	return address >= copy->sp && address < top ? STACK_TRUNCATED : STACK_BROKEN;
}

/* Fills in the frame's slot and moves to its caller. Otherwise says how the stack ends. */
static bool step(struct cursor *cursor, const struct frame_rule *rule, struct frame *frame,
		 enum stack_end *end)
{
	uint64_t *registers = cursor->registers, cfa = address_of(cursor, rule->cfa);

	*end = rule->kind == FRAME_OUTERMOST ? STACK_AT_THREAD : STACK_BROKEN;
	if (rule->kind != FRAME_ORDINARY && rule->kind != FRAME_SIGNAL)
		return false;
	if (rule->cfa_is_loaded && !load(cursor, cfa, &cfa)) {
		*end = classify_gap(cursor, cfa);
		return false;
	}
	cfa += (uint64_t)(int64_t)rule->cfa_after_load;
	/* A handler on a stack of its own: what it interrupted is not in the copy. */
	if (rule->kind == FRAME_SIGNAL &&
	    (cfa <= registers[FRAME_SP] || cfa - cursor->copy->sp >= cursor->copy->size)) {
		*end = STACK_AT_FIBER;
		return false;
	}
	if (cfa <= registers[FRAME_SP])
		return false;
	registers[FRAME_CFA] = cfa;

	uint64_t slot = address_of(cursor, rule->return_address);

	if (!load(cursor, slot, &frame->return_address)) {
		*end = classify_gap(cursor, slot);
		return false;
	}
	frame->slot = unwinder_slot(cursor->copy, slot);

	uint64_t bp = restore(cursor, rule->bp, registers[FRAME_BP]);

	registers[FRAME_BX] = restore(cursor, rule->bx, registers[FRAME_BX]);
	registers[FRAME_BP] = bp;
	registers[FRAME_SP] = cfa;
	cursor->ip = frame->return_address;
	cursor->after_call = rule->kind == FRAME_ORDINARY;
	return true;
}

/*
 * A guessed rule can step over frames: in code that keeps no frame pointer, the register still
 * holds some caller's. An open call whose return address is in place between `from` and the frame's
 * slot is therefore alive. Moves the frame and the cursor back to the first such call.
 */
static bool find_skipped_call(const struct unwinder *unwinder, struct cursor *cursor, uint64_t from,
			      struct frame *frame)
{
	struct frame word = { .function = NO_FUNCTION };

	for (uint64_t at = from; load(cursor, at, &word.return_address); at += sizeof(uint64_t)) {
		word.slot = unwinder_slot(cursor->copy, at);
		if (word.slot >= frame->slot)
			break;
		if (unwinder->is_open(unwinder->context, &word)) {
			frame->slot = word.slot;
			frame->return_address = word.return_address;
			cursor->registers[FRAME_SP] = at + sizeof(uint64_t);
			return true;
		}
	}
	return false;
}

/*
 * A function that ends in a tail jump leaves no frame, but the call to it still names it. Putting
 * it back gives its callee the same path whether the function is traced or not.
 */
static void restore_tail_caller(struct unwinder *unwinder, struct cursor *cursor, uint32_t called)
{
	struct frame *callee = &unwinder->frames[cursor->count - 1];

	if (called == NO_FUNCTION || called == callee->function ||
	    callee->return_address != cursor->ip)
		return;
	callee[1] = *callee;
	callee[1].function = called;
	cursor->count++;
}

static enum stack_end unwind(struct unwinder *unwinder, struct cursor *cursor)
{
	while (cursor->count + 1 < MAX_FRAMES) {
		if (cursor->count && !cursor->ip)
			return STACK_AT_FIBER;

		const struct code_point *point =
			find_point(unwinder, cursor->ip, cursor->after_call);

		if (cursor->count)
			restore_tail_caller(unwinder, cursor, point->called);

		struct frame *frame = &unwinder->frames[cursor->count];
		uint64_t sp = cursor->registers[FRAME_SP];
		enum stack_end end;

		if (point->starts_fiber)
			return STACK_AT_FIBER;
		unwinder->missed |= point == &unmapped && cursor->count <= 1;
		if (point->is_probe || (point == &unmapped && cursor->count))
			return STACK_BROKEN;
		*frame = (struct frame){ .function = point->function };
		cursor->count += point->function != NO_FUNCTION;
		if (!step(cursor, &point->rule, frame, &end))
			return end;
		if ((point->is_guess && find_skipped_call(unwinder, cursor, sp, frame)) ||
		    unwinder->is_open(unwinder->context, frame)) {
			/* A stub that a tail call jumped to is all that shows the call's frame. */
			cursor->count += point->function == NO_FUNCTION;
			return STACK_AT_OPEN_CALL;
		}
	}
	return STACK_TRUNCATED;
}

static struct cursor start(const struct stack_copy *copy)
{
	return (struct cursor){
		.copy = copy,
		.registers = { [FRAME_SP] = copy->sp,
			       [FRAME_BP] = copy->bp,
			       [FRAME_BX] = copy->bx },
		.ip = copy->ip,
	};
}

static struct stack finish(struct unwinder *unwinder, struct cursor *cursor)
{
	enum stack_end end = unwind(unwinder, cursor);
	const struct stack_copy *copy = cursor->copy;

	return (struct stack){ .frames = unwinder->frames,
			       .count = cursor->count,
			       .end = end,
			       .is_threads_own = !copy->goroutine && copy->top &&
						 copy->top - copy->sp <= USUAL_STACK_SIZE,
			       .bottom = unwinder_slot(cursor->copy, cursor->copy->sp),
			       .top = unwinder_slot(cursor->copy, cursor->registers[FRAME_SP]) };
}

struct stack unwinder_sample(struct unwinder *unwinder, const struct stack_copy *copy)
{
	struct cursor cursor = start(copy);

	return finish(unwinder, &cursor);
}

struct stack unwinder_entry(struct unwinder *unwinder, const struct stack_copy *copy,
			    uint32_t function, uint32_t depth)
{
	struct cursor cursor = start(copy);
	uint64_t slot = copy->sp + depth;

	if (!load(&cursor, slot, &cursor.ip))
		return (struct stack){ .end = STACK_BROKEN };
	unwinder->frames[cursor.count++] = (struct frame){ .slot = unwinder_slot(copy, slot),
							   .return_address = cursor.ip,
							   .function = function };
	cursor.registers[FRAME_SP] = slot + sizeof(cursor.ip);
	cursor.after_call = true;
	return finish(unwinder, &cursor);
}
