/* Exits in the caller: finds every direct call of a function, and a cheap instruction after it. */
#include <string.h>

#include "arch/x86_64/destination.h"
#include "arch/x86_64/walk.h"

#define MAX_SCANNED (32 << 20) /* of code, and as much again of the rest */
#define BLOCK_SIZE 65536
#define MAX_RUN_INSTRUCTIONS 16
#define MAX_RUN_POPS 4096
#define CALL_OPCODE 0xe8
#define CALL_SIZE 5
#define SHORT_JUMP_REACH 130
#define LONGEST_PLAIN_RETURN 2 /* "rep ret". A longer one pops its arguments too. */

struct search {
	struct module *module;
	const struct function *function;
	const struct plan_options *options;
	address_list returns; /* the ends of the 32-bit offsets that lead to the function */
	struct plan found;    /* its exits and its code */
};

bool arch_returns_from(const struct module *module, uint64_t return_address,
		       const struct function *function)
{
	uint8_t call[CALL_SIZE];
	int32_t offset;

	if (!module_read(module, return_address - CALL_SIZE, call, CALL_SIZE))
		return false;
	memcpy(&offset, call + 1, sizeof(offset));
	return call[0] == CALL_OPCODE && return_address + (uint64_t)offset == function->start;
}

/* Whether the function's own exits all return, in the usual way, and one of them is stepped. */
static bool would_gain(const struct plan *plan)
{
	bool has_stepped = false;
	struct x86_instruction at;

	vec_each(site, &plan->exits) {
		if (site->exit != EXIT_RETURN ||
		    !x86_decode_at(site->location.module, site->location.address, &at) ||
		    (at.flow == X86_RETURN && at.length > LONGEST_PLAIN_RETURN))
			return false;
		has_stepped |= !site->is_emulated;
	}
	return has_stepped;
}

/* The padding before a function often ends in four zeroes, which look like an offset to it. */
static bool ends_long_nop(const struct module *module, uint64_t zeroes)
{
	uint8_t before[3];

	return module_read(module, zeroes - sizeof(before), before, sizeof(before)) &&
	       (!memcmp(before, "\x0f\x1f\x80", sizeof(before)) ||
		!memcmp(before, "\x1f\x84\x00", sizeof(before)));
}

/* Looks at the fields that start in the first `count` bytes. Eight more can be read. */
static void scan_code(struct search *search, uint64_t address, const uint8_t *bytes, size_t count)
{
	uint64_t start = search->function->start;
	uint32_t wanted = (uint32_t)(start - address - sizeof(uint32_t)), field;

	for (size_t i = 0; i < count; i++, wanted--) {
		memcpy(&field, bytes + i, sizeof(field));
		if (field == wanted && (field || !ends_long_nop(search->module, address + i)))
			vec_push(&search->returns, address + i + sizeof(field));
	}
}

/* Code that is loaded at a fixed address can hold a pointer in 32 bits. */
static bool has_pointer(const struct search *search, const uint8_t *bytes, size_t size)
{
	uint64_t start = search->function->start;
	bool is_short = search->module->segments.items[0].address && start <= UINT32_MAX;

	return memmem(bytes, size, &start, is_short ? sizeof(uint32_t) : sizeof(start));
}

static bool scan_segment(struct search *search, const struct segment *segment, uint8_t *block)
{
	for (uint64_t done = 0; done < segment->size; done += BLOCK_SIZE) {
		size_t size = MIN(segment->size - done, BLOCK_SIZE + sizeof(uint64_t));

		memset(block + size, 0, sizeof(uint64_t));
		if (!module_read(search->module, segment->address + done, block, size) ||
		    (search->options->rejects_pointers && has_pointer(search, block, size)))
			return false;
		if (segment->executable)
			scan_code(search, segment->address + done, block, MIN(size, BLOCK_SIZE));
		if (search->returns.count > MAX_CALL_SITES)
			return false;
	}
	return true;
}

static bool scan_module(struct search *search)
{
	uint64_t code = 0, data = 0;

	vec_each(segment, &search->module->segments)
		*(segment->executable ? &code : &data) += segment->size;
	if (code > MAX_SCANNED || (search->options->rejects_pointers && data > MAX_SCANNED))
		return false;

	uint8_t *block = memory_zeroed(BLOCK_SIZE + 2 * sizeof(uint64_t), 1);
	bool is_sound = true;

	vec_each(segment, &search->module->segments)
		if (is_sound && (segment->executable || search->options->rejects_pointers))
			is_sound = scan_segment(search, segment, block);
	free(block);
	return is_sound && search->returns.count;
}

/* Whether a neighbour seems to reach the function with an 8-bit offset, which the scan misses. */
static bool has_short_jump(const struct search *search)
{
	const struct function *function = search->function;
	const struct segment *segment = module_code_segment(search->module, function->start);
	uint8_t bytes[2 * SHORT_JUMP_REACH];

	if (!segment)
		return true;

	uint64_t from = MAX(segment->address, saturating_sub(function->start, SHORT_JUMP_REACH));
	size_t size = MIN(sizeof(bytes), segment->address + segment->size - from);

	if (!module_read(search->module, from, bytes, size))
		return true;
	for (size_t i = 0; i + 1 < size; i++)
		if ((bytes[i] == 0xeb || (bytes[i] & 0xf0) == 0x70) &&
		    from + i + 2 + (uint64_t)(int8_t)bytes[i + 1] == function->start &&
		    from + i - function->start >= function->size)
			return true;
	return false;
}

/* Adds an instruction's change to the stack pointer. False if that is not a known constant. */
static bool track_stack(const struct x86_instruction *at, int64_t *popped)
{
	const struct x86_move *move = &at->move;

	if (!(at->writes & 1U << CPU_RSP))
		return true;
	if (move->kind == X86_POPS && move->value != X86_NO_REGISTER && move->value != CPU_RSP)
		*popped += (int64_t)sizeof(uint64_t);
	else if (move->kind == X86_COPIES && move->value == CPU_RSP && move->base == CPU_RSP)
		*popped += move->offset;
	else
		return false;
	return llabs(*popped) <= MAX_RUN_POPS;
}

/* Follows the straight run from a return address, and adds its first emulated instruction. */
static bool add_exit(struct search *search, const struct part *part, uint64_t return_address)
{
	const struct plan_options *options = search->options;
	bool is_joined = part->has_table || part->has_hidden_entries;
	uint64_t address = return_address;
	struct x86_instruction at;
	int64_t popped = 0;

	for (int i = 0;; i++, address += at.length) {
		if (i == MAX_RUN_INSTRUCTIONS || !x86_part_decode(part, address, &at))
			return false;

		uint8_t marks = part->marks[address - part->function->start];

		/* A loop could pass the probe any number of times for each call. */
		if (marks & MARK_LOOP_HEAD)
			return false;
		is_joined |= (marks & MARK_JUMP_TARGET) != 0;
		if (at.is_emulated)
			break;
		if (at.flow != X86_NEXT || at.is_slow || at.has_lock || !track_stack(&at, &popped))
			return false;
	}
	if ((at.flow != X86_NEXT && !at.target) ||
	    (at.flow == X86_CALL && options->has_shadow_stack) ||
	    (is_joined && options->rejects_throwers))
		return false;

	struct planned_site site = x86_part_site(part, &at);

	site.after =
		(struct after_call){ .callee = search->module->first_id + search->function->owner,
				     .popped = (int16_t)popped,
				     .distance = (uint8_t)(address - return_address),
				     .is_joined = is_joined };
	vec_push(&search->found.exits, site);
	return true;
}

static bool has_code(const struct plan *plan, struct location start)
{
	vec_each(span, &plan->code)
		if (span->start.module == start.module && span->start.address == start.address)
			return true;
	return false;
}

static void add_code(struct plan *plan, const struct plan *from)
{
	vec_each(span, &from->code)
		if (!has_code(plan, span->start))
			vec_push(&plan->code, *span);
}

static bool cover_call(struct search *search, uint64_t return_address)
{
	struct module *module = search->module;
	const struct plan_options *options = search->options;
	uint64_t call = return_address - CALL_SIZE;
	const struct function *holder = module_function_at(module, call);

	if (!holder || !arch_returns_from(module, return_address, search->function))
		return false;

	const struct function *caller = &module->functions.items[holder->owner];
	uint32_t id = module->first_id + holder->owner;

	if (x86_check_function(module, caller) ||
	    (options->avoids && options->avoids(options->context, id)))
		return false;

	struct plan plan = { 0 };
	struct walk walk = { .plan = &plan, .options = &(struct plan_options){ 0 } };

	x86_walk_run(&walk, module, caller);

	const struct part *part = map_get_pointer(&walk.by_function, (uintptr_t)holder);
	bool is_covered = !plan.refusal && part &&
			  (part->marks[call - holder->start] & MARK_START) &&
			  add_exit(search, part, return_address);

	add_code(&search->found, &plan);
	vec_push(&search->found.borrowed, id);
	x86_walk_free(&walk);
	plan_free(&plan);
	return is_covered;
}

void plan_exits_in_callers(struct plan *plan, const struct function *function,
			   const struct plan_options *options)
{
	struct module *module = plan->entry.location.module;
	struct search search = { .module = module, .function = function, .options = options };
	bool is_covered = !plan->refusal && !module->runtime_table.size &&
			  !(function->flags & FUNCTION_MAY_BE_MANAGED) && would_gain(plan) &&
			  !has_short_jump(&search) && scan_module(&search);

	vec_each(return_address, &search.returns)
		is_covered = is_covered && cover_call(&search, *return_address);
	if (is_covered) {
		vec_assign(&plan->exits, search.found.exits.items, search.found.exits.count);
		vec_assign(&plan->borrowed, search.found.borrowed.items,
			   search.found.borrowed.count);
		add_code(plan, &search.found);
		plan->flags |= PLAN_ENDS_IN_CALLERS;
	}
	plan_free(&search.found);
	vec_free(&search.returns);
}
