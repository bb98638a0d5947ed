#include "analysis/locator.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"

/* Past these limits a sample still has its path, but not its line or its inlined callers. */
#define MAX_LOCATIONS 250000
#define MAX_USER_CHAINS 250000
#define MAX_KERNEL_CHAINS 100000
#define MAX_CALLERS 256
#define MAX_KERNEL_ADDRESSES 16384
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
	struct map user_locations;   /* by module and address: the function, and the number */
	struct map kernel_locations; /* by the hash of a name */
	struct map kernel_addresses; /* the same, for those that have been looked up lately */
	/* `user_chains` and `kernel_chains` by parent and location. */
	struct map user_chains;
	struct map kernel_chains;
	struct map kernel_stacks; /* by tid: the low half of a sample's time, and its chain */
	struct map nameless;	  /* by a module's first ID, to struct nameless_use */
	uint64_t cpu_ns;
	id_list path;
};

struct instruction {
	uint32_t function; /* NO_FUNCTION if it is in none */
	uint32_t location; /* 0 if it is in no function of a path, or there is no room */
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
	map_free(&locator->kernel_addresses);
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
	chain.number = describer_add_chain(locator->parts.describer, chain);
	map_put(chains, key, chain.number);
	return chain.number;
}

/* The kernel's addresses are secret, so each of its functions has one location, with none. */
static uint32_t find_kernel_location(struct locator *locator, const char *name)
{
	uint64_t key = text_hash(name, strlen(name), 0);

	if (!map_get(&locator->kernel_locations, key))
		map_put(&locator->kernel_locations, key,
			describer_add_kernel_function(locator->parts.describer, name));
	return (uint32_t)map_get(&locator->kernel_locations, key);
}

static uint32_t locate_in_kernel(struct locator *locator, uint64_t address)
{
	uint32_t location = (uint32_t)map_get(&locator->kernel_addresses, address);

	if (location)
		return location;

	const char *name = kernel_symbols_find(locator->parts.kernel_symbols, address);

	location = find_kernel_location(locator, name ? name : "[kernel code]");
	if (locator->kernel_addresses.count == MAX_KERNEL_ADDRESSES)
		map_clear(&locator->kernel_addresses);
	map_put(&locator->kernel_addresses, address, location);
	return location;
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
		uint32_t location = locate_in_kernel(locator, frames[count] - (count > 0));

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

static struct instruction add_instruction(struct locator *locator, const struct module *module,
					  uint64_t address, uint64_t key)
{
	const struct function *function = module_function_at(module, address);
	struct describer *describer = locator->parts.describer;
	struct instruction at = { .function = function ? module->first_id + function->owner
						       : NO_FUNCTION };

	if (!function || (function->flags & FUNCTION_IS_STUBS) ||
	    locator->user_locations.count >= MAX_LOCATIONS)
		return at;
	at.location = describer_add_location(
		describer,
		(struct code_location){ .module_number = describer_module_number(describer, module),
					.offset = module_offset(module, address),
					.function = at.function });
	map_put(&locator->user_locations, key, map_pair(at.function, at.location));
	return at;
}

/* This is done for every frame, and a search of the module would miss the cache at each step. */
static struct instruction find_instruction(struct locator *locator, const region_list *regions,
					   uint64_t ip)
{
	const struct region *region = regions_find(regions, ip);
	const struct module *module = region ? region->module : NULL;

	if (!module || !module->functions.count)
		return (struct instruction){ 0 };

	uint64_t within = ip - region->bias - module->functions.items[0].start;
	uint64_t key = map_pair(module->first_id, (uint32_t)within);
	uint64_t known = map_get(&locator->user_locations, key);

	if (within > UINT32_MAX)
		return (struct instruction){ 0 };
	return known ? (struct instruction){ (uint32_t)(known >> 32), (uint32_t)known }
		     : add_instruction(locator, module, ip - region->bias, key);
}

/* Direct recursion is one step, as it is in a path. */
static uint32_t find_callers(struct locator *locator, const struct stack *stack,
			     const region_list *regions, uint32_t inner)
{
	uint32_t chain = 0;

	locator->path.count = 0;
	for (size_t i = 0; i < stack->count && locator->path.count < MAX_CALLERS; i++) {
		struct instruction at =
			find_instruction(locator, regions, stack->frames[i].return_address - 1);

		if (at.function == NO_FUNCTION || at.function == inner)
			continue;
		inner = at.function;
		if (at.location)
			vec_push(&locator->path, at.location);
	}
	for (size_t i = locator->path.count; i-- > 0;) {
		chain = find_chain(locator, &locator->user_chains, MAX_USER_CHAINS,
				   (struct call_chain){ 0, chain, locator->path.items[i] });
		if (!chain)
			break;
	}
	return chain;
}

static bool is_nameless(const struct module *module, struct instruction at)
{
	return at.function == NO_FUNCTION ||
	       (at.location && !module->functions.items[at.function - module->first_id].symbol);
}

static void count_nameless(struct locator *locator, const struct record *sample,
			   const struct region *region, struct instruction at)
{
	const struct effects *effects = locator->parts.effects;
	const struct module *module = region ? region->module : NULL;

	locator->cpu_ns += sample->weight;
	if (!module || module->in_memory ||
	    describer_is_interpreter(locator->parts.describer,
				     module->first_id + (uint32_t)module->functions.count) ||
	    !is_nameless(module, at))
		return;

	struct nameless_use *use = map_get_pointer(&locator->nameless, module->first_id);

	if (!use) {
		use = NEW(struct nameless_use);
		map_put_pointer(&locator->nameless, module->first_id, use);
	}
	use->cpu_ns += sample->weight;
	if (use->is_told || use->cpu_ns < LEAST_NAMELESS_TIME ||
	    use->cpu_ns * NAMELESS_SHARE < locator->cpu_ns)
		return;
	use->is_told = true;
	effects_give(effects, EFFECT_ADVISE_ON_NAMES, .process.pid = sample->pid,
		     .number = module->first_id);
}

struct code_place locator_place(struct locator *locator, const struct record *sample,
				const struct stack *stack, const region_list *regions)
{
	uint32_t kernel = take_kernel_chain(locator, sample);

	if (!stack->count)
		return (struct code_place){ 0 };

	const struct instruction at = find_instruction(locator, regions, sample->ip);

	if (sample->kind == RECORD_RUNNING)
		count_nameless(locator, sample, regions_find(regions, sample->ip), at);
	return (struct code_place){ .location = at.location,
				    .callers = find_callers(locator, stack, regions, at.function),
				    .kernel = kernel };
}
