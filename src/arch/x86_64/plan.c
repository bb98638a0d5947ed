#include "arch/arch.h"

#include "arch/x86_64/destination.h"
#include "arch/x86_64/walk.h"

#define MAX_ENTRY_INSTRUCTIONS 24
#define MAX_ENTRY_DEPTH 512
#define MAX_BORROWED_EXITS 256

/* The unwinder needs these as the caller left them. r14 holds the goroutine. */
#define UNWIND_REGISTERS (1U << CPU_RBP | 1U << CPU_RBX | 1U << CPU_RSP | 1U << 14)
#define ARGUMENT_REGISTERS                                                               \
	(1U << CPU_RAX | 1U << CPU_RDI | 1U << CPU_RSI | 1U << CPU_RDX | 1U << CPU_RCX | \
	 1U << CPU_R8 | 1U << CPU_R9)

const char *x86_check_function(struct module *module, const struct function *function)
{
	if (module->in_memory)
		return "it is in the vDSO, which has no file to probe";
	if (x86_off_limits(function))
		return x86_off_limits(function);

	struct frame_rule rule = frame_rule_find(module, function->start);

	if (rule.kind == FRAME_OUTERMOST || function->start == module->entry)
		return "it starts a thread and is never called";
	if (function->owner != module_function_index(module, function) ||
	    (function->flags && !frame_rule_is_empty(&rule)))
		return "it is a part of another function, reached by a jump";
	return NULL;
}

static bool is_jump_target(const struct part *part, uint64_t address)
{
	return part->marks[address - part->function->start] & MARK_JUMP_TARGET;
}

/*
 * Every call runs through the instructions from the start to the first jump or jump target, so
 * any of them can stand for the entry. One that the kernel emulates costs a quarter as much.
 */
static void choose_entry(struct plan *plan, const struct part *part,
			 const struct plan_options *options)
{
	uint16_t kept = UNWIND_REGISTERS | (options->keeps_arguments ? ARGUMENT_REGISTERS : 0);
	uint64_t address = part->function->start;
	struct x86_instruction at;
	uint32_t depth = 0;

	for (int i = 0; i < MAX_ENTRY_INSTRUCTIONS && x86_part_decode(part, address, &at); i++) {
		/* Emulating a call would leave the shadow stack without its return address. */
		bool usable = at.can_probe &&
			      !(at.flow == X86_CALL && (options->has_shadow_stack || !at.target));

		if (i > 0 && is_jump_target(part, address))
			break;
		if (usable && (at.is_emulated || !plan->entry.location.module)) {
			plan->entry = x86_part_site(part, &at);
			plan->entry_depth = depth + ARCH_CALL_PUSH_SIZE;
		}
		depth += at.allocates;
		if ((usable && at.is_emulated) || at.flow != X86_NEXT || at.is_slow ||
		    depth > MAX_ENTRY_DEPTH || (!at.allocates && (at.writes & kept)))
			break;
		address += at.length;
	}
	if (!plan->entry.location.module)
		plan->refusal = "it starts with instructions that cannot be probed safely";
}

static void attempt(struct plan *plan, struct module *module, const struct function *function,
		    const struct plan_options *options, bool follows_tail_calls)
{
	struct walk walk = { .plan = plan,
			     .options = options,
			     .follows_tail_calls = follows_tail_calls };

	x86_walk_run(&walk, module, function);
	if (walk.parts.count && is_jump_target(walk.parts.items[0], function->start))
		plan->flags |= PLAN_LOOPS;
	if (!plan->refusal)
		choose_entry(plan, walk.parts.items[0], options);
	x86_walk_free(&walk);
}

/*
 * With its exits in doubt, a function's first instruction is still known to be one. No later one
 * can stand for it, because the code that could not be followed may jump there.
 */
static void plan_counting(struct plan *plan, struct module *module, const struct function *function,
			  bool loops, const char *why_untimed)
{
	uint32_t id = module->first_id + function->owner;
	struct x86_instruction first;

	if (loops || !x86_decode_at(module, function->start, &first) || !first.can_probe ||
	    first.is_unlikely || first.flow == X86_CALL || first.length > function->size) {
		plan->refusal = why_untimed;
		return;
	}
	plan->why_untimed = why_untimed;
	plan->entry_depth = ARCH_CALL_PUSH_SIZE;
	plan->entry =
		x86_part_site(&(struct part){ .module = module, .function = function }, &first);
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): plan_free() has emptied the list */
	vec_push(&plan->code, { { module, function->start }, function->size, id });
}

static size_t count_borrowed_exits(const struct plan *plan)
{
	size_t count = 0;

	vec_each(site, &plan->exits)
		count += site->home != plan->entry.home;
	return count;
}

void plan_function(struct plan *plan, struct module *module, const struct function *function,
		   const struct plan_options *options)
{
	*plan = (struct plan){ .refusal = x86_check_function(module, function) };
	if (plan->refusal)
		return;
	attempt(plan, module, function, options, true);
	/* A fault in a function that it tail calls need not keep this one from being traced. */
	if (plan->borrowed.count &&
	    (plan->refusal || count_borrowed_exits(plan) > MAX_BORROWED_EXITS)) {
		plan_free(plan);
		attempt(plan, module, function, options, false);
	}

	const char *refusal = plan->refusal;
	bool loops = plan->flags & PLAN_LOOPS;

	if (refusal) {
		plan_free(plan);
		plan_counting(plan, module, function, loops, refusal);
	}
}

void plan_free(struct plan *plan)
{
	vec_free(&plan->exits);
	vec_free(&plan->code);
	vec_free(&plan->borrowed);
	vec_free(&plan->callees);
	*plan = (struct plan){ 0 };
}

/* A Go function starts again when its stack has grown, which is too rare to matter. */
bool plan_can_count(const struct plan *plan, const struct function *function)
{
	return !(plan->flags & PLAN_LOOPS) || (function->flags & FUNCTION_IS_MANAGED);
}

static bool avoids_all(void *context, uint32_t id)
{
	(void)context;
	(void)id;
	return true;
}

/* The vDSO can have no probes, but debug registers need no file. */
int arch_first_step(struct module *module, const struct function *function)
{
	const struct plan_options options = { .avoids = avoids_all };
	struct plan plan = { 0 };
	struct walk walk = { .plan = &plan, .options = &options };
	struct x86_instruction first;

	if ((!module->in_memory && x86_check_function(module, function)) ||
	    !x86_decode_at(module, function->start, &first))
		return -1;
	x86_walk_run(&walk, module, function);
	if (walk.parts.count && is_jump_target(walk.parts.items[0], function->start))
		plan.flags |= PLAN_LOOPS;

	bool can_count = plan_can_count(&plan, function);

	x86_walk_free(&walk);
	plan_free(&plan);
	if (!can_count)
		return -1;
	return first.flow == X86_NEXT && !first.is_slow ? first.length : 0;
}

bool plan_can_probe(struct location location)
{
	struct x86_instruction at;

	return x86_decode_at(location.module, location.address, &at) && at.can_probe &&
	       at.flow != X86_CALL;
}
