#include "engine/locator.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"

/* Past these limits a sample still has its path, but not its line or its inlined callers. */
#define MAX_LOCATIONS 250000
#define MAX_USER_CHAINS 250000
#define MAX_KERNEL_CHAINS 100000
#define MAX_CALLERS 256
#define MAX_UNTAKEN_STACKS 4096
/* A module's missing names are worth a word once they hide this much, and a fifth of all. */
#define LEAST_NAMELESS_TIME (250 * MILLISECOND)
#define NAMELESS_SHARE 5

struct nameless_use {
	uint64_t cpu_ns;
	bool is_told;
};

struct locator {
	struct locator_parts parts;
	struct map user_locations;   /* by module and address */
	struct map kernel_locations; /* by the hash of a name */
	struct map user_chains;	     /* these two by parent and location */
	struct map kernel_chains;
	struct map kernel_stacks; /* by tid: the low half of a sample's time, and its chain */
	struct map nameless;	  /* by a module's first ID, to struct nameless_use */
	uint64_t cpu_ns;
	uint32_t locations; /* how many numbers have been given out */
	uint32_t chains;
	id_list path;
};

/* An instruction in a module. */
struct instruction {
	const struct module *module; /* NULL if there is nothing to be known of it */
	const struct function *function;
	uint64_t address;
};

struct locator *locator_create(const struct locator_parts *parts)
{
	struct locator *locator = NEW(struct locator);

	locator->parts = *parts;
	return locator;
}

void locator_destroy(struct locator *locator)
{
	map_free(&locator->user_locations);
	map_free(&locator->kernel_locations);
	map_free(&locator->user_chains);
	map_free(&locator->kernel_chains);
	map_free(&locator->kernel_stacks);
	map_free_values(&locator->nameless);
	vec_free(&locator->path);
	free(locator);
}

/* 0 if it is new and there is no room. */
static uint32_t find_chain(struct locator *locator, struct map *chains, size_t limit,
			   struct call_chain chain)
{
	uint64_t key = map_pair(chain.parent, chain.location);

	chain.number = (uint32_t)map_get(chains, key);
	if (chain.number || chains->count >= limit)
		return chain.number;
	chain.number = ++locator->chains;
	map_put(chains, key, chain.number);
	vec_push(&locator->parts.describer->interval->chains, chain);
	return chain.number;
}

/* The kernel's addresses are secret, so each of its functions has one location, with none. */
static uint32_t find_kernel_location(struct locator *locator, const char *name)
{
	struct interval *interval = locator->parts.describer->interval;
	uint64_t key = text_hash(name, strlen(name), 0);
	uint32_t id = FIRST_KERNEL_ID + (uint32_t)locator->kernel_locations.count;
	bool is_function = name[0] != '[';

	if (map_get(&locator->kernel_locations, key))
		return (uint32_t)map_get(&locator->kernel_locations, key);
	vec_push(&interval->functions, { .id = id,
					 .kind = is_function ? KIND_FUNCTION : KIND_OTHER,
					 .name = text_clean(name),
					 .module = string_copy(KERNEL_MODULE_NAME),
					 .language = LANGUAGE_KERNEL });
	vec_push(&interval->locations, { .number = ++locator->locations, .function = id });
	map_put(&locator->kernel_locations, key, locator->locations);
	return locator->locations;
}

static uint32_t find_unknown_kernel_chain(struct locator *locator)
{
	const char *name = kernel_symbols_are_hidden(locator->parts.kernel_symbols)
				   ? HIDDEN_KERNEL_NAME
				   : "[kernel code]";

	return find_chain(locator, &locator->kernel_chains, SIZE_MAX,
			  (struct call_chain){ .location = find_kernel_location(locator, name) });
}

void locator_note_kernel_stack(struct locator *locator, const struct record *record)
{
	const uint64_t *frames = (const uint64_t *)(record + 1);
	const struct kernel_symbols *symbols = locator->parts.kernel_symbols;
	size_t count = MIN(record->stack_size / sizeof(*frames), KERNEL_STACK_FRAMES);
	struct call_chain chain = { 0 };

	while (count-- > 0 && !kernel_symbols_are_hidden(symbols)) {
		/* A call that never returns can be its function's last instruction. */
		const char *name = kernel_symbols_find(symbols, frames[count] - (count > 0));
		uint32_t location = find_kernel_location(locator, name ? name : "[kernel code]");

		if (location == chain.location)
			continue;
		chain.location = location;
		chain.number =
			find_chain(locator, &locator->kernel_chains, MAX_KERNEL_CHAINS, chain);
		if (!chain.number)
			break;
		chain.parent = chain.number;
	}
	/* Those whose samples were of no use are never taken, and their threads may be gone. */
	if (locator->kernel_stacks.count >= MAX_UNTAKEN_STACKS)
		map_clear(&locator->kernel_stacks);
	map_put(&locator->kernel_stacks, record->tid,
		map_pair((uint32_t)record->time,
			 chain.parent ? chain.parent : find_unknown_kernel_chain(locator)));
}

/* The time tells a stack from one whose sample was lost. */
static uint32_t take_kernel_chain(struct locator *locator, const struct record *sample)
{
	uint64_t kept = map_get(&locator->kernel_stacks, sample->tid);
	uint64_t began = sample->time - (sample->kind == RECORD_RUNNING ? sample->spent : 0);

	map_remove(&locator->kernel_stacks, sample->tid);
	return kept >> 32 == (uint32_t)began ? (uint32_t)kept : 0;
}

static struct instruction find_instruction(const region_list *regions, uint64_t ip)
{
	const struct region *region = regions_find(regions, ip);

	if (!region || !region->module)
		return (struct instruction){ 0 };
	return (struct instruction){ region->module,
				     module_function_at(region->module, ip - region->bias),
				     ip - region->bias };
}

static uint32_t function_of(struct instruction at)
{
	return at.module->first_id + at.function->owner;
}

/* 0 if it is in no function of a path, or there is no room. */
static uint32_t find_location(struct locator *locator, struct instruction at)
{
	if (!at.function || (at.function->flags & FUNCTION_IS_STUBS))
		return 0;

	uint32_t index = module_function_index(at.module, at.function);
	uint64_t key =
		map_pair(at.module->first_id + index, (uint32_t)(at.address - at.function->start));
	uint32_t number = (uint32_t)map_get(&locator->user_locations, key);

	if (number || locator->user_locations.count >= MAX_LOCATIONS)
		return number;

	struct describer *describer = locator->parts.describer;

	vec_push(&describer->interval->locations,
		 { .number = ++locator->locations,
		   .module_number = describer_module_number(describer, at.module),
		   .offset = module_offset(at.module, at.address),
		   .function = function_of(at) });
	map_put(&locator->user_locations, key, locator->locations);
	return locator->locations;
}

/* Direct recursion is one step, as it is in a path. */
static uint32_t find_callers(struct locator *locator, const struct stack *stack,
			     const region_list *regions, const struct instruction *innermost)
{
	uint32_t inner = innermost->function ? function_of(*innermost) : NO_FUNCTION, chain = 0;

	locator->path.count = 0;
	for (size_t i = 0; i < stack->count && locator->path.count < MAX_CALLERS; i++) {
		struct instruction at =
			find_instruction(regions, stack->frames[i].return_address - 1);

		if (!at.function || function_of(at) == inner)
			continue;

		uint32_t location = find_location(locator, at);

		inner = function_of(at);
		if (location)
			vec_push(&locator->path, location);
	}
	for (size_t i = locator->path.count; i-- > 0;) {
		chain = find_chain(locator, &locator->user_chains, MAX_USER_CHAINS,
				   (struct call_chain){ 0, chain, locator->path.items[i] });
		if (!chain)
			break;
	}
	return chain;
}

static void count_nameless(struct locator *locator, const struct record *sample,
			   struct instruction at)
{
	const struct effects *effects = locator->parts.effects;

	locator->cpu_ns += sample->weight;
	if (!at.module || at.module->in_memory ||
	    describer_is_interpreter(locator->parts.describer,
				     at.module->first_id + (uint32_t)at.module->functions.count) ||
	    (at.function && (at.module->functions.items[at.function->owner].symbol ||
			     (at.function->flags & FUNCTION_IS_STUBS))))
		return;

	struct nameless_use *use = map_get_pointer(&locator->nameless, at.module->first_id);

	if (!use) {
		use = NEW(struct nameless_use);
		map_put_pointer(&locator->nameless, at.module->first_id, use);
	}
	use->cpu_ns += sample->weight;
	if (use->is_told || use->cpu_ns < LEAST_NAMELESS_TIME ||
	    use->cpu_ns * NAMELESS_SHARE < locator->cpu_ns)
		return;
	use->is_told = true;
	if (effects->advise_on_names)
		effects->advise_on_names(effects->context, sample->pid, at.module->first_id);
}

struct code_place locator_place(struct locator *locator, const struct record *sample,
				const struct stack *stack, const region_list *regions)
{
	uint32_t kernel = take_kernel_chain(locator, sample);

	if (!stack->count)
		return (struct code_place){ 0 };

	const struct instruction at = find_instruction(regions, sample->ip);

	if (sample->kind == RECORD_RUNNING)
		count_nameless(locator, sample, at);
	return (struct code_place){ .location = find_location(locator, at),
				    .callers = find_callers(locator, stack, regions, &at),
				    .kernel = kernel };
}
