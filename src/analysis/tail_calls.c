#include "analysis/tail_calls.h"

#include <string.h>

#include "arch/arch.h"
#include "base/map.h"
#include "binary/dynamic.h"
#include "process/bindings.h"

/* Samples keep finding new calls. Starting over costs microseconds for each. */
#define MAX_KEPT_ANSWERS 65536
/* With more functions that may jump to one, some two of them have pointers. */
#define MAX_JUMPERS 64
/* Bytes of code. So many delay the start by about a tenth of a second. */
#define MAX_PREPARED_CODE (24 << 20)

/* Where a function's tail calls lead, and theirs in turn. */
struct reach {
	id_list callees;
	bool has_others;  /* a jump leads to a place that is not known */
	bool is_in_doubt; /* its code could not be followed */
};

struct tail_calls {
	const struct module_store *modules;
	struct map references; /* by a module's first ID: a reference_list, sorted by `to` */
	struct map reaches;    /* by function */
	struct map answers;    /* by a frame's hash: the function that was called, plus one */
	struct map noted;      /* the same hashes, with a node mixed in */
	VEC(struct frame) frames;
};

struct tail_calls *tail_calls_create(const struct module_store *modules)
{
	struct tail_calls *tails = NEW(struct tail_calls);

	tails->modules = modules;
	return tails;
}

void tail_calls_destroy(struct tail_calls *tails)
{
	map_each(entry, &tails->references)
		vec_free((reference_list *)entry->pointer);
	map_each(entry, &tails->reaches)
		vec_free(&((struct reach *)entry->pointer)->callees);
	map_free_values(&tails->references);
	map_free_values(&tails->reaches);
	map_free(&tails->answers);
	map_free(&tails->noted);
	vec_free(&tails->frames);
	free(tails);
}

static struct location locate(const region_list *regions, uint64_t address)
{
	const struct region *region = regions_find(regions, address);

	return region && region->module
		       ? (struct location){ region->module, address - region->bias }
		       : (struct location){ 0 };
}

static struct location predict_slot(void *context, struct location slot)
{
	const region_list *regions = context;

	return locate(regions, bindings_predict(regions, slot.module, slot.address));
}

/* `id` must be that of a function in a module. */
static const struct reach *find_reach(struct tail_calls *tails, const region_list *regions,
				      uint32_t id)
{
	struct reach *reach = map_get_pointer(&tails->reaches, id);

	if (reach)
		return reach;

	const struct function *function;
	struct module *module = module_store_find_id(tails->modules, id, &function);
	struct plan plan;

	plan_function(
		&plan, module, function,
		&(struct plan_options){ .read_slot = predict_slot, .context = (void *)regions });
	reach = NEW(struct reach);
	reach->is_in_doubt = plan.refusal || plan.why_untimed;
	vec_each(callee, &plan.borrowed)
		vec_push(&reach->callees, *callee);
	vec_each(site, &plan.exits)
		reach->has_others |= site->exit == EXIT_CUT;
	plan_free(&plan);
	map_put_pointer(&tails->reaches, id, reach);
	return reach;
}

static int compare_references(const void *a, const void *b)
{
	return COMPARE(((const struct reference *)a)->to, ((const struct reference *)b)->to);
}

/* Empty if they are not known. */
static const reference_list *find_references(struct tail_calls *tails, const struct module *module)
{
	reference_list *references = map_get_pointer(&tails->references, module->first_id);

	if (references)
		return references;
	references = NEW(reference_list);
	if (!arch_list_references(module, references))
		vec_free(references);
	vec_sort(references, compare_references);
	map_put_pointer(&tails->references, module->first_id, references);
	return references;
}

void tail_calls_prepare(struct tail_calls *tails, const region_list *regions)
{
	uint64_t room = tails->references.count ? 0 : MAX_PREPARED_CODE;

	vec_each(region, regions) {
		const struct module *module = region->module;
		uint64_t size = region->end - region->start;

		if (module && module->functions.count && !module->runtime_table.size &&
		    size <= room) {
			find_references(tails, module);
			room -= size;
		}
	}
}

/* Appends the functions that may jump to this one. Returns whether a pointer may lead to it. */
static bool add_jumpers(const reference_list *references, uint32_t index, id_list *jumpers)
{
	size_t at = 0;
	bool has_pointer = false;

	for (size_t end = references->count; at < end;) {
		size_t middle = at + (end - at) / 2;

		if (references->items[middle].to < index)
			at = middle + 1;
		else
			end = middle;
	}
	for (; at < references->count && references->items[at].to == index; at++) {
		uint32_t from = references->items[at].from;

		has_pointer |= from == BY_POINTER;
		if (from != BY_POINTER && jumpers->count <= MAX_JUMPERS &&
		    !id_list_has(jumpers, from))
			vec_push(jumpers, from);
	}
	return has_pointer;
}

/* The only function with a pointer from which jumps lead to `found`, or NO_FUNCTION. */
static uint32_t find_by_pointer(struct tail_calls *tails, const region_list *regions,
				const struct module *module, uint32_t found)
{
	const reference_list *references = find_references(tails, module);
	id_list ways = { 0 }; /* indexes: the function's own, and then those of its jumpers */
	uint32_t called = NO_FUNCTION;

	vec_push(&ways, found - module->first_id);

	bool is_in_doubt = add_jumpers(references, ways.items[0], &ways);

	for (size_t i = 1; i < ways.count && !is_in_doubt; i++) {
		uint32_t id = module->first_id + ways.items[i];

		if (!add_jumpers(references, ways.items[i], &ways))
			continue;

		const struct reach *reach = find_reach(tails, regions, id);

		is_in_doubt = reach->is_in_doubt || (called && id_list_has(&reach->callees, found));
		if (id_list_has(&reach->callees, found))
			called = id;
	}
	if (is_in_doubt || ways.count > MAX_JUMPERS)
		called = NO_FUNCTION;
	vec_free(&ways);
	return called;
}

/* The function of the module that a slot imports, if jumps lead from it to `found`. */
static uint32_t find_by_import(struct tail_calls *tails, const region_list *regions,
			       struct location slot, uint32_t found)
{
	const struct function *function;
	struct module *module = module_store_find_id(tails->modules, found, &function);
	char name[MAX_IMPORT_LENGTH];
	Elf64_Rela relocation;

	if (!dynamic_find_slot(slot.module, slot.address, &relocation) ||
	    !dynamic_import_name(slot.module, &relocation, name) ||
	    (function->symbol && strcmp(function->symbol, name) == 0))
		return NO_FUNCTION;

	const struct function *imported = module_find_global(module, name);
	uint32_t id = imported ? module->first_id + imported->owner : found;

	return id != found && id_list_has(&find_reach(tails, regions, id)->callees, found)
		       ? id
		       : NO_FUNCTION;
}

/* The function that was called, if it is known not to be the frame's own. Otherwise NO_FUNCTION. */
static uint32_t find_called(struct tail_calls *tails, const region_list *regions,
			    const struct frame *frame)
{
	const struct function *function;
	const struct module *module =
		module_store_find_id(tails->modules, frame->function, &function);
	struct location to = locate(regions, frame->return_address);

	/* Go's runtime fakes calls at any instruction, so a return address proves nothing there. */
	if (!module || !function || !to.module || module->runtime_table.size)
		return NO_FUNCTION;

	const struct call_site site = arch_call_before(to.module, to.address);

	if (site.slot)
		return find_by_import(tails, regions, (struct location){ to.module, site.slot },
				      frame->function);
	/* Another module may have got its pointer from the loader, by a name that is exported. */
	if (!site.is_indirect || (to.module != module && module->dynamic.is_program))
		return NO_FUNCTION;
	return find_by_pointer(tails, regions, module, frame->function);
}

static uint64_t hash_of(const struct frame *frame, uint32_t seed)
{
	return frame->return_address ^ map_mix(map_pair(seed, frame->function));
}

static uint32_t recall_called(struct tail_calls *tails, const region_list *regions,
			      const struct frame *frame)
{
	uint64_t answer = map_get(&tails->answers, hash_of(frame, 0));

	if (!answer) {
		if (tails->answers.count == MAX_KEPT_ANSWERS)
			map_clear(&tails->answers);
		answer = find_called(tails, regions, frame) + 1;
		map_put(&tails->answers, hash_of(frame, 0), answer);
	}
	return (uint32_t)answer - 1;
}

/* Not if the unwinder has put the called function back, nor if a probe saw that call begin. */
static bool may_lack_caller(const struct stack *stack, size_t i)
{
	const struct frame *frame = &stack->frames[i];

	if (frame->function < FIRST_FUNCTION_ID || !frame->return_address ||
	    (i && frame[-1].address == frame->address))
		return false;
	/*
	 * A thread's root calls the C library's start routine through a pointer. Searching all that
	 * library for other ways there would hold up the first records of every run by some 5 ms.
	 */
	if (i + 2 == stack->count && stack->end == STACK_AT_THREAD)
		return false;
	return i + 1 < stack->count ? frame[1].address != frame->address
				    : stack->end != STACK_AT_OPEN_CALL;
}

void tail_calls_restore(struct tail_calls *tails, const region_list *regions, struct stack *stack)
{
	tails->frames.count = 0;
	for (size_t i = 0; i < stack->count; i++) {
		struct frame frame = stack->frames[i];

		vec_push(&tails->frames, frame);
		frame.function = may_lack_caller(stack, i) ? recall_called(tails, regions, &frame)
							   : NO_FUNCTION;
		if (frame.function != NO_FUNCTION)
			vec_push(&tails->frames, frame);
	}
	stack->frames = tails->frames.items;
	stack->count = tails->frames.count;
}

void tail_calls_note_entry(struct tail_calls *tails, const region_list *regions,
			   const struct frame *frame, struct aggregate *aggregate, uint32_t node)
{
	if (map_get(&tails->noted, hash_of(frame, node)))
		return;
	if (tails->noted.count == MAX_KEPT_ANSWERS)
		map_clear(&tails->noted);
	map_put(&tails->noted, hash_of(frame, node), 1);

	struct location to = locate(regions, frame->return_address);
	const struct function *named =
		to.module ? arch_call_before(to.module, to.address).callee : NULL;

	if (named && to.module->first_id + named->owner == frame->function)
		return;

	const struct reach *reach = find_reach(tails, regions, frame->function);

	vec_each(callee, &reach->callees) {
		const struct frame after = { frame->address, frame->return_address,
					     .function = *callee };

		if (recall_called(tails, regions, &after) != frame->function)
			aggregate_note_tail_calls(aggregate, node, *callee);
	}
	if (reach->has_others)
		aggregate_note_tail_calls(aggregate, node, UNKNOWN_CODE);
}
