#include "arch/x86_64/walk.h"

#include "arch/x86_64/destination.h"
#include "arch/x86_64/thunk.h"

#define MAX_PARTS 4096 /* clang can make a part of every basic block */
#define MAX_BORROWED_PARTS 64
#define MAX_PART_SIZE (16 << 20)
#define MAX_EXITS 4096

static const char data_in_code[] = "its code is mixed with data, or cannot be decoded";

/* What is known along one straight run of instructions. */
struct run {
	struct walk_start start;
	uint16_t computed; /* registers that hold a sum */
	uint16_t indexed;  /* registers loaded from an array */
	bool may_not_return;
};

static void refuse(struct walk *walk, const char *reason)
{
	if (!walk->plan->refusal)
		walk->plan->refusal = reason;
}

static uint32_t id_of(const struct module *module, const struct function *function)
{
	return module->first_id + function->owner;
}

static uint8_t *mark_at(const struct part *part, uint64_t address)
{
	return &part->marks[address - part->function->start];
}

static bool contains(const struct part *part, uint64_t address)
{
	return address - part->function->start < part->function->size;
}

bool x86_part_decode(const struct part *part, uint64_t address, struct x86_instruction *out)
{
	uint64_t offset = address - part->function->start;

	if (!contains(part, address) ||
	    !x86_decode(part->code + offset, part->function->size - offset, address, out))
		return false;
	x86_thunk_unfold(part->module, out);
	return contains(part, address + out->length - 1);
}

struct planned_site x86_part_site(const struct part *part, const struct x86_instruction *at)
{
	bool is_branch = at->is_emulated && at->flow != X86_NEXT;

	return (struct planned_site){ .location = { part->module, at->address },
				      .home = id_of(part->module, part->function),
				      .condition = at->condition,
				      .is_emulated = at->is_emulated,
				      .branch_length = is_branch ? at->length : 0 };
}

/* Without a rule, compiled code is taken at its word; see check_coverage(). */
static bool has_frame(const struct part *part, uint64_t address)
{
	struct frame_rule rule = frame_rule_find(part->module, address);

	return part->function->flags && !frame_rule_is_empty(&rule);
}

static bool has_borrowed(const struct plan *plan, uint32_t id)
{
	vec_each(borrowed, &plan->borrowed)
		if (*borrowed == id)
			return true;
	return false;
}

static struct part *find_part(struct walk *walk, struct module *module,
			      const struct function *function, bool is_own)
{
	struct part *part = map_get_pointer(&walk->by_function, (uintptr_t)function);

	if (part)
		return part;
	if (walk->parts.count == MAX_PARTS || walk->plan->borrowed.count == MAX_BORROWED_PARTS ||
	    function->size > MAX_PART_SIZE) {
		refuse(walk, "its code is too large to check");
		return NULL;
	}
	part = NEW(struct part);
	*part = (struct part){ .module = module, .function = function, .is_own = is_own };
	part->code = memory_zeroed(function->size, 1);
	part->marks = memory_zeroed(function->size, 1);
	vec_push(&walk->parts, part);
	map_put_pointer(&walk->by_function, (uintptr_t)function, part);
	vec_push(&walk->plan->code,
		 { { module, function->start }, function->size, id_of(module, function) });
	if (!module_read(module, function->start, part->code, function->size))
		refuse(walk, "its code cannot be read from the file");
	if (x86_off_limits(function))
		refuse(walk, "it jumps into code that must not be probed");
	if (!is_own && !has_borrowed(walk->plan, id_of(module, function)))
		vec_push(&walk->plan->borrowed, id_of(module, function));
	return part;
}

static void go_to(struct walk *walk, struct part *part, uint64_t address, bool is_guess)
{
	if (!part)
		return;
	*mark_at(part, address) |= MARK_JUMP_TARGET;
	if (!(*mark_at(part, address) & MARK_START))
		vec_push(&walk->pending, { part, address, is_guess });
}

static void add_exit(struct walk *walk, const struct run *run, const struct x86_instruction *at,
		     enum site_exit kind)
{
	struct part *part = run->start.part;
	struct planned_site site = x86_part_site(part, at);

	if (!at->can_probe)
		refuse(walk, "it leaves through an instruction that cannot be probed safely");
	if (walk->plan->exits.count == MAX_EXITS)
		refuse(walk, "it has too many exits");
	if (run->start.is_guess) {
		if (has_frame(part, at->address))
			refuse(walk, data_in_code);
		/* Data has no epilogue, so a run that pops a frame is surely code. */
		part->has_doubtful_exit |= !has_frame(part, run->start.address);
	}
	site.exit = kind;
	vec_push(&walk->plan->exits, site);
}

static void add_callee(struct walk *walk, const struct part *part, struct location callee)
{
	const struct function *function =
		callee.module ? module_function_at(callee.module, callee.address) : NULL;

	if (walk->options->lists_callees && part->is_own && function &&
	    function->start == callee.address)
		vec_push(&walk->plan->callees, id_of(callee.module, function));
}

/* Returns false if the call has to end at the jump instead. */
static bool follow(struct walk *walk, const struct run *run, struct location to, bool mid_frame)
{
	const struct function *function =
		to.module ? module_function_at(to.module, to.address) : NULL;
	const struct part *from = run->start.part, *first = walk->parts.items[0];
	const struct plan_options *options = walk->options;

	if (!function || (function->flags & FUNCTION_IS_STUBS) || to.module->in_memory)
		return false;

	uint32_t id = id_of(to.module, function);
	bool same_call = mid_frame || id == id_of(from->module, from->function);

	if (!same_call) {
		add_callee(walk, from, to);
		if (!walk->follows_tail_calls ||
		    (options->avoids && options->avoids(options->context, id)))
			return false;
	}
	if (id != id_of(first->module, first->function))
		walk->plan->flags |= PLAN_TAIL_CALLS;
	else if (!from->is_own && to.address == first->function->start)
		return true; /* a new call of the function, not a loop in it */
	go_to(walk, find_part(walk, to.module, function, same_call && from->is_own), to.address,
	      false);
	return true;
}

static void on_jump(struct walk *walk, const struct run *run, const struct x86_instruction *jump)
{
	struct part *part = run->start.part;

	if (jump->target && contains(part, jump->target)) {
		if (jump->target <= jump->address)
			*mark_at(part, jump->target) |= MARK_LOOP_HEAD;
		go_to(walk, part, jump->target, run->start.is_guess);
		return;
	}

	bool mid_frame = has_frame(part, jump->address);

	if (follow(walk, run, x86_destination(part->module, jump, walk->options), mid_frame))
		return;
	if (mid_frame)
		refuse(walk, "it jumps to code whose bounds are unknown");
	else
		add_exit(walk, run, jump, EXIT_CUT);
}

static void on_indirect_jump(struct walk *walk, const struct run *run,
			     const struct x86_instruction *jump)
{
	struct part *part = run->start.part;
	uint16_t through = jump->first_register >= 0 ? 1U << jump->first_register : 0;

	if (jump->has_notrack || (through & run->computed) || has_frame(part, jump->address) ||
	    x86_table_has_cases(part->module, part->function, jump))
		part->has_table = true;
	else if (jump->is_indexed || (through & run->indexed))
		vec_push(&part->undecided, *jump);
	else
		on_jump(walk, run, jump);
}

/* A jump to a thunk stands for what the thunk does, so the thunk itself needs no probe. */
static void on_direct_jump(struct walk *walk, const struct run *run,
			   const struct x86_instruction *jump)
{
	struct x86_instruction meant = *jump;
	struct x86_thunk thunk;

	if (contains(run->start.part, jump->target) ||
	    !x86_thunk_at(run->start.part->module, jump->target, &thunk)) {
		on_jump(walk, run, jump);
	} else if (thunk.flow == X86_RETURN) {
		add_exit(walk, run, jump, EXIT_RETURN);
	} else {
		meant.target = 0;
		meant.first_register = thunk.through;
		on_indirect_jump(walk, run, &meant);
	}
}

/*
 * Assembly can run on into the next function, and a block into the next of the same function.
 * Otherwise compiled code ends so only where it is not reached.
 */
static void on_end_of_part(struct walk *walk, const struct run *run, uint64_t end)
{
	const struct part *part = run->start.part;
	struct location next = { part->module, x86_skip_padding(part->module, end) };
	const struct function *following = module_function_at(part->module, next.address);
	bool is_same_function = following && following->owner == part->function->owner;

	if (!is_same_function &&
	    (run->may_not_return || run->start.is_guess || has_frame(part, end - 1)))
		return;
	if (!follow(walk, run, next, false))
		refuse(walk, "it runs on past its end");
}

static void mark(struct walk *walk, const struct run *run, const struct x86_instruction *at)
{
	struct part *part = run->start.part;
	uint8_t *marks = mark_at(part, at->address);
	/* libc jumps over a lock prefix when it has one thread. */
	bool after_lock = at->address > part->function->start &&
			  part->code[at->address - part->function->start - 1] == 0xf0;
	bool overlaps = (marks[0] & MARK_INSIDE) && !after_lock;

	marks[0] |= MARK_START;
	for (int i = 1; i < at->length; i++) {
		overlaps |= (marks[i] & MARK_START) && !(i == 1 && at->has_lock);
		marks[i] |= MARK_INSIDE;
	}
	if (overlaps || (run->start.is_guess && at->is_unlikely))
		refuse(walk, data_in_code);
	part->refers_to_itself |=
		contains(part, at->reference) && at->reference != part->function->start;
}

static void track_registers(struct run *run, const struct x86_instruction *at)
{
	uint16_t result = at->first_register >= 0 ? at->writes & 1U << at->first_register : 0;

	run->computed = (run->computed & ~at->writes) | (at->is_arithmetic ? result : 0);
	run->indexed = (run->indexed & ~at->writes) | (at->is_indexed ? result : 0);
	if (at->flow == X86_CALL)
		run->computed = run->indexed = 0;
	if (!at->is_padding)
		run->may_not_return = at->flow == X86_CALL || at->is_slow;
}

/* Returns whether the next instruction can run. */
static bool step(struct walk *walk, struct run *run, const struct x86_instruction *at)
{
	const struct part *part = run->start.part;

	mark(walk, run, at);
	if (at->flow == X86_BRANCH || at->flow == X86_JUMP)
		on_direct_jump(walk, run, at);
	else if (at->flow == X86_JUMP_INDIRECT)
		on_indirect_jump(walk, run, at);
	else if (at->flow == X86_RETURN)
		add_exit(walk, run, at, EXIT_RETURN);
	else if (at->flow == X86_CALL && part->is_own && walk->options->lists_callees)
		add_callee(walk, part, x86_destination(part->module, at, walk->options));
	track_registers(run, at);
	return at->flow == X86_NEXT || at->flow == X86_BRANCH || at->flow == X86_CALL;
}

static void run_pending(struct walk *walk)
{
	while (walk->pending.count && !walk->plan->refusal) {
		struct run run = { .start = walk->pending.items[--walk->pending.count] };
		const struct part *part = run.start.part;
		struct x86_instruction at;

		for (uint64_t address = run.start.address;; address += at.length) {
			if (!contains(part, address)) {
				on_end_of_part(walk, &run, address);
				break;
			}
			if (*mark_at(part, address) & MARK_START)
				break;
			if (!x86_part_decode(part, address, &at)) {
				refuse(walk, data_in_code);
				break;
			}
			/* What follows a call that never returns need not be code. */
			run.start.is_guess |= run.may_not_return && at.is_unlikely;
			if (!step(walk, &run, &at))
				break;
		}
	}
}

/* The first offset from `offset` on that no path has reached and that is not padding. */
static uint32_t next_gap(const struct part *part, uint32_t offset)
{
	struct x86_instruction at;

	while (offset < part->function->size) {
		if (part->marks[offset] & (MARK_START | MARK_INSIDE))
			offset++;
		else if (x86_part_decode(part, part->function->start + offset, &at) &&
			 at.is_padding)
			offset += at.length;
		else
			break;
	}
	return offset;
}

/* With code left over that nothing else explains, a jump through an array is a jump table. */
static void decide_jumps(struct walk *walk, struct part *part, bool has_gap)
{
	bool explained = part->has_table || (part->function->flags & FUNCTION_HAS_LANDING_PADS);
	struct run run = { .start = { .part = part } };

	if (part->undecided.count && has_gap && !explained)
		part->has_table = true;
	else
		vec_each(jump, &part->undecided)
			add_exit(walk, &run, jump, EXIT_CUT);
	part->undecided.count = 0;
}

/* A case or a landing pad can be in any part of the function, even one that no jump leads to. */
static void open_other_parts(struct walk *walk, const struct part *part)
{
	struct module *module = part->module;

	for (uint32_t next = part->function->owner + 1; next && !walk->plan->refusal;
	     next = module->functions.items[next - 1].next_part) {
		struct part *other =
			find_part(walk, module, &module->functions.items[next - 1], part->is_own);

		if (other && !other->has_hidden_entries) {
			other->has_hidden_entries = true;
			walk->needs_another_pass = true;
		}
	}
}

static void check_coverage(struct walk *walk, struct part *part)
{
	uint32_t size = part->function->size, flags = part->function->flags;
	uint32_t gap = next_gap(part, 0);

	if (!flags && (gap < size || part->has_table || part->undecided.count))
		refuse(walk,
		       "it has no unwind information, and not all of its code can be followed");
	decide_jumps(walk, part, gap < size);
	if (!part->has_hidden_entries && (part->has_table || (flags & FUNCTION_HAS_LANDING_PADS)))
		open_other_parts(walk, part);

	/* Without names, a cold part is known only by the jump to it. */
	bool has_table = part->has_table || (part->is_own && walk->parts.items[0]->has_table);

	if (!has_table && !part->has_hidden_entries && !(flags & FUNCTION_IS_MANAGED))
		return;
	for (; gap < size && !walk->plan->refusal; gap = next_gap(part, gap)) {
		vec_push(&walk->pending, { part, part->function->start + gap, true });
		run_pending(walk);
	}
	decide_jumps(walk, part, false);
	if (part->refers_to_itself && part->has_doubtful_exit)
		refuse(walk, data_in_code);
}

void x86_walk_run(struct walk *walk, struct module *module, const struct function *function)
{
	struct part *first = find_part(walk, module, function, true);

	if (!first)
		return;
	vec_push(&walk->pending, { first, function->start, false });
	run_pending(walk);
	do {
		walk->needs_another_pass = false;
		for (size_t i = 0; i < walk->parts.count && !walk->plan->refusal; i++)
			check_coverage(walk, walk->parts.items[i]);
	} while (walk->needs_another_pass);
}

void x86_walk_free(struct walk *walk)
{
	vec_each(part, &walk->parts) {
		free((*part)->code);
		free((*part)->marks);
		vec_free(&(*part)->undecided);
		free(*part);
	}
	vec_free(&walk->parts);
	map_free(&walk->by_function);
	vec_free(&walk->pending);
}
