/*
 * Works out a frame rule from the code, for functions that no table describes.
 *
 * The first way follows the code forwards to a return, which shows where the return address is,
 * and needs no function bounds. Where there is no way out, as in a main loop, the second follows
 * it from the function's entry to the instruction. In stripped code that entry has to be sought.
 *
 * The hazard is a call that never returns, because the next function may follow it directly. So
 * paths with fewer calls are tried first, and no path goes on from a call out of its function.
 * Failing that, the ABI's alignment of the stack at calls gives such a path away.
 */
#include "arch/arch.h"

#include "arch/x86_64/call_site.h"
#include "arch/x86_64/destination.h"
#include "arch/x86_64/machine.h"
#include "arch/x86_64/thunk.h"
#include "base/map.h"

#define MAX_STEPS 32768 /* instructions, for one rule */
#define MAX_PATHS 1024	/* that wait their turn in one search */
#define MAX_CHECKED_CALLS 8
#define MAX_ENTRY_DISTANCE 8192
#define WINDOW_SIZE 4096
#define STACK_ALIGNMENT 16

/* The module's code, read a window at a time. */
struct source {
	const struct module *module;
	const struct code_reader
		*reader; /* if set, the code is in no module, and that one is empty */
	uint64_t start;
	size_t size;
	uint8_t bytes[WINDOW_SIZE];
	size_t steps;
};

struct passed_call {
	uint64_t target; /* 0 if it is indirect */
	struct term sp;
};

struct path {
	uint64_t address;
	struct machine machine;
	uint16_t looked_up; /* registers that hold a sum or an array's item, as for a jump table */
	size_t call_count;
	struct passed_call calls[MAX_CHECKED_CALLS];
};

typedef VEC(struct path) path_list;

struct search {
	struct source *source;
	origin_list origins;
	struct map visited;
	path_list branches;
	path_list after_calls; /* these wait until no branch is left */
	size_t next_after_call;
	struct path path;	   /* the one being followed */
	struct x86_instruction at; /* its next instruction */
	bool is_under_way;
};

static const struct frame_rule no_rule = { .kind = FRAME_UNKNOWN };

static bool decode(struct source *source, uint64_t address, struct x86_instruction *out)
{
	uint64_t within = address - source->start;

	if (++source->steps > MAX_STEPS)
		return false;
	if (within >= source->size ||
	    (source->size == WINDOW_SIZE && WINDOW_SIZE - within < X86_MAX_LENGTH)) {
		source->start = address;
		source->size = source->reader
				       ? source->reader->read(source->reader->context, address,
							      source->bytes, WINDOW_SIZE)
				       : x86_read_code(source->module, address, source->bytes,
						       WINDOW_SIZE);
		within = 0;
	}
	if (!x86_decode(source->bytes + within, source->size - within, address, out))
		return false;
	if (!source->reader)
		x86_thunk_unfold(source->module, out);
	return !out->is_unlikely;
}

static void search_begin(struct search *search, struct source *source, uint64_t address)
{
	*search = (struct search){ .source = source, .path.address = address };
	machine_start(&search->path.machine);
}

static void search_end(struct search *search)
{
	vec_free(&search->origins);
	map_free(&search->visited);
	vec_free(&search->branches);
	vec_free(&search->after_calls);
}

static void postpone(struct search *search, path_list *list, uint64_t address)
{
	if (list->count == MAX_PATHS || map_get(&search->visited, address))
		return;
	vec_push(list, search->path);
	vec_last(list)->address = address;
}

/* Puts the path after a call aside, unless the call is the last thing in its function. */
static void pass_call(struct search *search, uint64_t return_address, uint64_t target)
{
	const struct module *module = search->source->module;
	const struct function *caller = module_function_at(module, return_address - 1);
	const struct function *next = module_function_at(module, return_address);
	struct path *path = &search->path;

	if (caller != next)
		return;
	if (path->call_count < MAX_CHECKED_CALLS)
		path->calls[path->call_count++] =
			(struct passed_call){ target, path->machine.registers[CPU_RSP] };
	postpone(search, &search->after_calls, return_address);
}

/* Runs the path's instruction. Returns whether the path goes on at once. */
static bool run(struct search *search)
{
	const struct x86_instruction *at = &search->at;
	struct path *path = &search->path;
	uint64_t next = at->address + at->length;

	if (at->flow == X86_CALL)
		pass_call(search, next, at->target);
	if (at->flow == X86_NEXT) {
		machine_run(&path->machine, &search->origins, at);
		path->looked_up &= ~at->writes;
		path->looked_up |= at->is_arithmetic || at->is_indexed ? at->writes : 0;
	}
	if (at->flow == X86_BRANCH)
		postpone(search, &search->branches, at->target);
	path->address = at->flow == X86_JUMP ? at->target : next;
	return at->flow == X86_NEXT || at->flow == X86_BRANCH || at->flow == X86_JUMP;
}

static bool take_other_path(struct search *search)
{
	if (search->branches.count)
		search->path = search->branches.items[--search->branches.count];
	else if (search->next_after_call < search->after_calls.count)
		search->path = search->after_calls.items[search->next_after_call++];
	else
		return false;
	return true;
}

/* Moves on to an instruction that the search has not seen. False when there is none. */
static bool search_next(struct search *search)
{
	bool goes_on = !search->is_under_way || run(search);

	search->is_under_way = true;
	for (; goes_on || take_other_path(search); goes_on = false) {
		uint64_t address = search->path.address;

		if (map_get(&search->visited, address))
			continue;
		map_put(&search->visited, address, 1);
		if (decode(search->source, address, &search->at))
			return true;
	}
	return false;
}

/* Ends the present path, so that search_next() takes another. */
static void search_drop_path(struct search *search)
{
	search->at.flow = X86_STOP;
}

/* The jump to the dynamic linker in a PLT's first entry follows a push of the slot before its own.
 */
static bool is_jump_to_resolver(const struct module *module, const struct x86_instruction *jump)
{
	const size_t push_length = 6;
	struct x86_instruction push;
	uint8_t code[X86_MAX_LENGTH];

	return module_read(module, jump->address - push_length, code, push_length) &&
	       x86_decode(code, push_length, jump->address - push_length, &push) &&
	       push.move.kind == X86_PUSHES && push.reference == jump->reference - 8;
}

/* Whether the path's instruction leaves for the caller, or for a function that will. */
static bool leaves(struct search *search)
{
	const struct x86_instruction *at = &search->at;
	const struct module *module = search->source->module;
	struct machine *machine = &search->path.machine;

	if (at->flow == X86_JUMP_INDIRECT) {
		const struct function *function = module_function_at(module, at->address);
		bool is_through_slot = at->reference && !at->is_indexed;

		/* Go's assembly has no jump tables. */
		if (!is_through_slot && !(function && (function->flags & FUNCTION_IS_MANAGED)))
			return false;
		if (is_through_slot && is_jump_to_resolver(module, at))
			machine->registers[CPU_RSP] = term_plus(machine->registers[CPU_RSP], 16);
	} else if (at->flow != X86_RETURN) {
		return false;
	}
	/* The machine takes a call to change no register, so it cannot follow one through a call.
	 */
	return !machine_word_at(machine, machine->registers[CPU_RSP]) ||
	       (!search->path.call_count && machine_puts_back_return(machine, &search->origins));
}

/* Whether the stack pointer is as it must be at a call, given where the return address is. */
static bool is_aligned(struct term sp, struct term return_slot)
{
	return sp.unknown != return_slot.unknown ||
	       ((uint32_t)return_slot.offset - (uint32_t)sp.offset) % STACK_ALIGNMENT == 8;
}

static bool is_balanced(const struct machine *machine)
{
	return machine->registers[CPU_RSP].unknown == CPU_RSP &&
	       !machine->registers[CPU_RSP].offset;
}

static bool is_seen_to_return(struct source *source, uint64_t entry)
{
	struct search search;
	bool returns = false;

	search_begin(&search, source, entry);
	while (!returns && search_next(&search))
		returns = search.at.flow == X86_RETURN && is_balanced(&search.path.machine);
	search_end(&search);
	return returns;
}

/* gcc leaves the stack unaligned for a callee that it knows, so such a callee gets a look. */
static bool has_sound_calls(const struct search *search)
{
	const struct path *path = &search->path;

	for (const struct passed_call *call = path->calls; call < path->calls + path->call_count;
	     call++)
		if (!is_aligned(call->sp, path->machine.registers[CPU_RSP]) &&
		    (!call->target || !is_seen_to_return(search->source, call->target)))
			return false;
	return true;
}

static struct frame_rule follow_to_return(struct source *source, uint64_t address, bool after_call)
{
	struct frame_rule rule = no_rule;
	struct search search;
	uint64_t target;

	search_begin(&search, source, address);
	if (after_call) {
		x86_follows_call(source->module, address, &target);
		pass_call(&search, address, target);
		search_drop_path(&search);
		search.is_under_way = true;
	}
	while (rule.kind == FRAME_UNKNOWN && search_next(&search))
		if (leaves(&search) && has_sound_calls(&search))
			rule = machine_rule_at_start(&search.path.machine, &search.origins);
	search_end(&search);
	return rule;
}

static bool has_arrived(const struct x86_instruction *at, uint64_t address, bool after_call)
{
	return after_call ? at->flow == X86_CALL && at->address + at->length == address
			  : at->address == address;
}

/* Code that no path reaches is taken for the cases of a jump table, which share its frame. */
static struct frame_rule follow_from_entry(struct source *source, const struct function *function,
					   uint64_t address, bool after_call)
{
	const struct module *module = source->module;
	struct frame_rule rule = no_rule;
	struct search search;

	search_begin(&search, source, module->functions.items[function->owner].start);
	while (search_next(&search)) {
		const struct function *holder = module_function_at(module, search.at.address);

		if (has_arrived(&search.at, address, after_call)) {
			rule = machine_rule_now(&search.path.machine, &search.origins);
			break;
		}
		if (!holder || holder->owner != function->owner)
			search_drop_path(&search);
		else if (search.at.flow == X86_JUMP_INDIRECT && !is_balanced(&search.path.machine))
			rule = machine_rule_now(&search.path.machine, &search.origins);
	}
	search_end(&search);
	return rule;
}

static bool is_tail_call_by_pointer(const struct search *search)
{
	const struct x86_instruction *at = &search->at;

	return at->flow == X86_JUMP_INDIRECT && !at->is_indexed &&
	       is_balanced(&search->path.machine) &&
	       (at->first_register < 0 || !(search->path.looked_up & 1U << at->first_register));
}

/*
 * Code that starts in the middle of a function makes unaligned calls, or returns from a frame that
 * it has not made. No path is followed past a call before that has been looked for.
 */
static struct frame_rule try_entry(struct source *source, uint64_t entry, uint64_t address,
				   bool after_call)
{
	struct frame_rule rule = no_rule;
	bool is_confirmed = false, is_refuted = false;
	struct search search;

	search_begin(&search, source, entry);
	while (!is_refuted && search_next(&search)) {
		const struct machine *machine = &search.path.machine;
		bool is_call = search.at.flow == X86_CALL;

		if (search.path.call_count && rule.kind != FRAME_UNKNOWN)
			break;
		if (has_arrived(&search.at, address, after_call))
			rule = machine_rule_now(machine, &search.origins);
		if (!is_call && search.at.flow != X86_RETURN && !is_tail_call_by_pointer(&search))
			continue;

		bool is_sound = is_call ? is_aligned(machine->registers[CPU_RSP],
						     (struct term){ CPU_RSP, 0 })
					: is_balanced(machine);

		is_confirmed |= is_sound;
		is_refuted = !is_sound && !search.path.call_count;
		if (!is_sound)
			search_drop_path(&search);
	}
	search_end(&search);
	return is_confirmed && !is_refuted ? rule : no_rule;
}

/* Decoding from an arbitrary byte falls into step with the true instructions within a few. */
static void find_possible_entries(struct source *source, uint64_t end, address_list *entries)
{
	const struct segment *segment = module_code_segment(source->module, end);
	bool can_start = true;
	struct x86_instruction at;

	if (!segment)
		return;
	for (uint64_t address = MAX(segment->address, saturating_sub(end, MAX_ENTRY_DISTANCE));
	     address <= end; address += at.length) {
		if (!decode(source, address, &at))
			at = (struct x86_instruction){ .length = 1, .flow = X86_STOP };
		else if (at.is_padding)
			continue;
		else if (can_start && !module_function_at(source->module, address))
			vec_push(entries, address);
		can_start = at.flow != X86_NEXT && at.flow != X86_BRANCH;
	}
}

static struct frame_rule seek_entry(struct source *source, uint64_t address, bool after_call)
{
	struct frame_rule rule = no_rule;
	address_list entries = { 0 };

	find_possible_entries(source, address - after_call, &entries);
	while (entries.count && rule.kind == FRAME_UNKNOWN)
		rule = try_entry(source, entries.items[--entries.count], address, after_call);
	vec_free(&entries);
	return rule;
}

struct frame_rule frame_rule_derive(const struct module *module, uint64_t address, bool after_call)
{
	const struct function *function = module_function_at(module, address - after_call);
	struct source source = { .module = module };

	struct frame_rule rule = follow_to_return(&source, address, after_call);

	/* Stubs have no one entry, and Go's own table already says what its entry would. */
	if (rule.kind != FRAME_UNKNOWN ||
	    (function && (function->flags & (FUNCTION_IS_STUBS | FUNCTION_IS_MANAGED))))
		return rule;
	return function ? follow_from_entry(&source, function, address, after_call)
			: seek_entry(&source, address, after_call);
}

struct frame_rule frame_rule_derive_generated(const struct code_reader *reader, uint64_t address,
					      bool after_call)
{
	static const struct module none;

	return follow_to_return(&(struct source){ .module = &none, .reader = reader }, address,
				after_call);
}
