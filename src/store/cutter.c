#include "store/cutter.h"

#include "base/map.h"

/* One kind of definition. */
struct registry {
	struct map known;    /* a number to the newest definition */
	struct map in_piece; /* the set of those that the piece has introduced */
};

struct cutter {
	struct registry functions;
	struct registry threads;
	struct registry processes;
	struct registry modules;
	struct registry locations;
	struct registry chains;
	VEC(struct node_info) nodes;
	struct map node_numbers; /* from the run's to the piece's, which have no gaps */
	id_list missing_nodes;
	id_list tail_call_notes;   /* nodes */
	struct map observations;   /* by function: the last, unless it left it merely sampled */
	struct interval *interval; /* the one being rewritten */
	uint64_t origin_ns;
	bool is_at_start;
};

static void release_function(void *item)
{
	function_info_free(item);
}

static void release_thread(void *item)
{
	free(((struct thread_info *)item)->name);
}

static void release_process(void *item)
{
	struct process_info *process = item;

	free(process->command);
	free(process->program);
}

static void release_module(void *item)
{
	struct module_info *module = item;

	free(module->name);
	free(module->path);
	free(module->build_id);
}

static void release_location(void *item)
{
	free(((struct code_location *)item)->file);
}

static void release_chain(void *item)
{
	(void)item;
}

static void release_observation(void *item)
{
	free(((struct observation *)item)->reason);
}

static void forget(struct map *known, uint64_t number, void (*release)(void *item))
{
	void *item = map_get_pointer(known, number);

	if (item)
		release(item);
	free(item);
	map_remove(known, number);
}

static void forget_all(struct map *known, void (*release)(void *item))
{
	map_each(entry, known)
		release(entry->pointer);
	map_free_values(known);
}

static void free_registry(struct registry *kind, void (*release)(void *item))
{
	forget_all(&kind->known, release);
	map_free(&kind->in_piece);
}

struct cutter *cutter_create(void)
{
	struct cutter *cutter = NEW(struct cutter);

	vec_push(&cutter->nodes, { 0 });
	cutter->is_at_start = true;
	return cutter;
}

void cutter_destroy(struct cutter *cutter)
{
	if (!cutter)
		return;
	free_registry(&cutter->functions, release_function);
	free_registry(&cutter->threads, release_thread);
	free_registry(&cutter->processes, release_process);
	free_registry(&cutter->modules, release_module);
	free_registry(&cutter->locations, release_location);
	free_registry(&cutter->chains, release_chain);
	forget_all(&cutter->observations, release_observation);
	vec_free(&cutter->nodes);
	vec_free(&cutter->missing_nodes);
	vec_free(&cutter->tail_call_notes);
	map_free(&cutter->node_numbers);
	free(cutter);
}

/* Threads and processes come and go for weeks. One that has gone is kept for a piece longer. */
static void forget_the_departed(struct cutter *cutter)
{
	struct map has_threads = { 0 }, departed = { 0 };
	id_list threads = { 0 }, processes = { 0 };

	map_each(entry, &cutter->threads.known) {
		const struct thread_info *thread = entry->pointer;

		if (thread->ended_ns && thread->ended_ns < cutter->origin_ns)
			vec_push(&threads, thread->number);
		else if (thread->tid)
			map_put(&has_threads, thread->process, 1);
	}
	map_each(entry, &cutter->processes.known) {
		const struct process_info *process = entry->pointer;

		/* The stand-in for a program is introduced only once, and may be idle for long. */
		if (process->pid && !map_get(&has_threads, entry->key) &&
		    !map_get(&cutter->processes.in_piece, entry->key)) {
			vec_push(&processes, (uint32_t)entry->key);
			map_put(&departed, entry->key, 1);
		}
	}
	map_each(entry, &cutter->threads.known) {
		const struct thread_info *thread = entry->pointer;

		if (!thread->tid && map_get(&departed, thread->process))
			vec_push(&threads, thread->number);
	}
	vec_each(number, &threads)
		forget(&cutter->threads.known, *number, release_thread);
	vec_each(number, &processes)
		forget(&cutter->processes.known, *number, release_process);
	vec_free(&threads);
	vec_free(&processes);
	map_free(&has_threads);
	map_free(&departed);
}

void cutter_cut(struct cutter *cutter)
{
	forget_the_departed(cutter);
	map_clear(&cutter->functions.in_piece);
	map_clear(&cutter->threads.in_piece);
	map_clear(&cutter->processes.in_piece);
	map_clear(&cutter->modules.in_piece);
	map_clear(&cutter->locations.in_piece);
	map_clear(&cutter->chains.in_piece);
	map_clear(&cutter->node_numbers);
	cutter->is_at_start = true;
}

/* What began in an earlier piece is placed at the start of this one. */
static void shift(const struct cutter *cutter, uint64_t *time)
{
	*time = saturating_sub(*time, cutter->origin_ns);
}

/* The definition, if the piece has yet to introduce it. The caller must then do so. */
static const void *take_turn(struct registry *kind, uint32_t number)
{
	const void *item =
		map_get(&kind->in_piece, number) ? NULL : map_get_pointer(&kind->known, number);

	if (item)
		map_put(&kind->in_piece, number, 1);
	return item;
}

static void need_module(struct cutter *cutter, uint32_t number)
{
	const struct module_info *module = take_turn(&cutter->modules, number);

	if (module)
		vec_push(&cutter->interval->modules,
			 { number, string_copy(module->name), string_copy_if_any(module->path),
			   string_copy_if_any(module->build_id) });
}

static void need_function(struct cutter *cutter, uint32_t id)
{
	const struct function_info *info = take_turn(&cutter->functions, id);
	size_t next = cutter->interval->functions.count;

	if (info)
		vec_push(&cutter->interval->functions, function_info_copy(info));
	/* The list grows by those that its members refer to. */
	for (; next < cutter->interval->functions.count; next++) {
		const struct function_info added = cutter->interval->functions.items[next];

		need_module(cutter, added.module_number);
		for (size_t i = 0; i <= added.groups.count; i++) {
			info = take_turn(&cutter->functions, i < added.groups.count
								     ? added.groups.items[i]
								     : added.source);
			if (info)
				vec_push(&cutter->interval->functions, function_info_copy(info));
		}
	}
}

static void need_location(struct cutter *cutter, uint32_t number)
{
	for (const struct code_location *location;
	     (location = take_turn(&cutter->locations, number)); number = location->inlined_at) {
		vec_push(&cutter->interval->locations, *location);
		vec_last(&cutter->interval->locations)->file = string_copy_if_any(location->file);
		need_module(cutter, location->module_number);
		need_function(cutter, location->function);
	}
}

static void need_chain(struct cutter *cutter, uint32_t number)
{
	for (const struct call_chain *chain; (chain = take_turn(&cutter->chains, number));
	     number = chain->parent) {
		vec_push(&cutter->interval->chains, *chain);
		need_location(cutter, chain->location);
	}
}

static void need_process(struct cutter *cutter, uint32_t number)
{
	/* It was forgotten, because it had no thread of its own and did nothing for a piece. */
	if (number && !map_get_pointer(&cutter->processes.known, number))
		map_put_pointer(
			&cutter->processes.known, number,
			memory_copy(&(struct process_info){ .command = string_copy("[unknown]") },
				    sizeof(struct process_info)));

	const struct process_info *process = take_turn(&cutter->processes, number);

	if (process)
		vec_push(&cutter->interval->processes,
			 { number, process->pid, process->parent, string_copy(process->command),
			   string_copy_if_any(process->program) });
}

static void need_thread(struct cutter *cutter, uint32_t *number)
{
	const struct thread_info *thread = take_turn(&cutter->threads, *number);

	if (!map_get(&cutter->threads.in_piece, *number))
		*number = OTHER_THREADS;
	if (!thread)
		return;

	struct thread_info copy = *thread;

	copy.name = string_copy(thread->name);
	shift(cutter, &copy.started_ns);
	shift(cutter, &copy.ended_ns);
	if (thread->ended_ns)
		copy.ended_ns = MAX(copy.ended_ns, 1);
	vec_push(&cutter->interval->threads, copy);
	need_process(cutter, thread->process);
}

static void need_node(struct cutter *cutter, uint32_t *node)
{
	struct map *numbers = &cutter->node_numbers;

	for (uint32_t at = *node; at != ROOT_NODE && !map_get(numbers, at);
	     at = cutter->nodes.items[at].parent)
		vec_push(&cutter->missing_nodes, at);
	while (cutter->missing_nodes.count) {
		uint32_t at = cutter->missing_nodes.items[--cutter->missing_nodes.count];
		const struct node_info *info = &cutter->nodes.items[at];

		vec_push(&cutter->interval->nodes,
			 { (uint32_t)map_get(numbers, info->parent), info->function });
		map_put(numbers, at, numbers->count + 1);
		need_function(cutter, info->function);
	}
	*node = (uint32_t)map_get(numbers, *node);
}

/* A note on a function's tail calls is a path with no rows, so nothing else would bring it along.
 */
static void need_tail_call_notes(struct cutter *cutter)
{
	vec_each(note, &cutter->tail_call_notes) {
		uint32_t node = *note, marker = cutter->nodes.items[node].parent;

		if (map_get(&cutter->node_numbers, cutter->nodes.items[marker].parent))
			need_node(cutter, &node);
	}
}

/* Moves a list into its registry, and notes the numbers that the piece must be told of again. */
#define learn(kind, list, number, release, revised)                        \
	do {                                                               \
		vec_each(item, list) {                                     \
			forget(&(kind)->known, item->number, release);     \
			map_put_pointer(&(kind)->known, item->number,      \
					memory_copy(item, sizeof(*item))); \
			if (map_get(&(kind)->in_piece, item->number))      \
				vec_push(revised, item->number);           \
			map_remove(&(kind)->in_piece, item->number);       \
		}                                                          \
		(list)->count = 0;                                         \
	} while (0)

static void learn_code(struct cutter *cutter, struct interval *interval)
{
	id_list modules = { 0 }, functions = { 0 }, locations = { 0 };

	learn(&cutter->modules, &interval->modules, number, release_module, &modules);
	learn(&cutter->functions, &interval->functions, id, release_function, &functions);
	learn(&cutter->locations, &interval->locations, number, release_location, &locations);
	vec_each(chain, &interval->chains)
		if (!map_get_pointer(&cutter->chains.known, chain->number))
			map_put_pointer(&cutter->chains.known, chain->number,
					memory_copy(chain, sizeof(*chain)));
	interval->chains.count = 0;
	vec_each(node, &interval->nodes) {
		if (cutter->nodes.items[node->parent].function == TAIL_CALLS)
			vec_push(&cutter->tail_call_notes, (uint32_t)cutter->nodes.count);
		vec_push(&cutter->nodes, *node);
	}
	interval->nodes.count = 0;
	vec_each(number, &modules)
		need_module(cutter, *number);
	vec_each(id, &functions)
		need_function(cutter, *id);
	vec_each(number, &locations)
		need_location(cutter, *number);
	vec_free(&modules);
	vec_free(&functions);
	vec_free(&locations);
}

static void learn_threads(struct cutter *cutter, struct interval *interval)
{
	id_list processes = { 0 }, threads = { 0 };

	learn(&cutter->processes, &interval->processes, number, release_process, &processes);
	learn(&cutter->threads, &interval->threads, number, release_thread, &threads);
	vec_each(number, &processes)
		need_process(cutter, *number);
	vec_each(number, &threads)
		need_thread(cutter, number);
	vec_free(&processes);
	vec_free(&threads);
}

/* A piece's first interval says how each function stands, as if that had just changed. */
static void repeat_observations(struct cutter *cutter, struct interval *interval)
{
	vec_each(seen, &interval->observations)
		forget(&cutter->observations, seen->function, release_observation);
	map_each(entry, &cutter->observations) {
		struct observation seen = *(const struct observation *)entry->pointer;
		bool is_traced = seen.state == CHANGE_TRACED;

		if (!is_traced)
			seen.method = METHOD_SAMPLES;
		seen.observed_ns = is_traced ? interval->length_ns : 0;
		seen.lossy = false;
		seen.reason = string_copy_if_any(seen.reason);
		vec_push(&interval->observations, seen);
	}
}

static void rewrite_states(struct cutter *cutter, struct interval *interval)
{
	vec_each(seen, &interval->observations) {
		struct observation copy = *seen;

		need_function(cutter, seen->function);
		forget(&cutter->observations, seen->function, release_observation);
		if (seen->state == CHANGE_DROPPED && !seen->named)
			continue;
		copy.reason = string_copy_if_any(seen->reason);
		map_put_pointer(&cutter->observations, seen->function,
				memory_copy(&copy, sizeof(copy)));
	}
	vec_each(change, &interval->changes) {
		need_function(cutter, change->function);
		shift(cutter, &change->time);
	}
	vec_each(change, &interval->split_changes) {
		need_function(cutter, change->function);
		shift(cutter, &change->time);
	}
}

#define rewrite_paths_and_threads(cutter, list)    \
	vec_each(row, list) {                      \
		need_node(cutter, &row->node);     \
		need_thread(cutter, &row->thread); \
	}

static void rewrite_figures(struct cutter *cutter, struct interval *interval)
{
	rewrite_paths_and_threads(cutter, &interval->times);
	rewrite_paths_and_threads(cutter, &interval->calls);
	rewrite_paths_and_threads(cutter, &interval->counters);
	vec_each(row, &interval->estimates)
		need_function(cutter, row->function);
	vec_each(row, &interval->evidence) {
		need_function(cutter, row->function);
		if (row->anchor)
			need_function(cutter, row->anchor);
		need_thread(cutter, &row->thread);
	}
	rewrite_paths_and_threads(cutter, &interval->stalls);
	vec_each(stall, &interval->stalls)
		shift(cutter, &stall->start_ns);
	vec_each(row, &interval->stall_times)
		need_node(cutter, &row->node);
	vec_each(row, &interval->process_times)
		need_process(cutter, row->process);
	vec_each(row, &interval->concurrency)
		need_function(cutter, row->operator_id);
	vec_each(row, &interval->lines) {
		need_node(cutter, &row->node);
		need_thread(cutter, &row->thread);
		need_location(cutter, row->place.location);
		need_chain(cutter, row->place.callers);
		need_chain(cutter, row->place.kernel);
	}
	vec_each(row, &interval->blockers) {
		need_node(cutter, &row->waiter);
		need_node(cutter, &row->holder);
	}
	vec_each(call, &interval->slowest) {
		need_node(cutter, &call->node);
		need_function(cutter, call->function);
		shift(cutter, &call->start_ns);
		vec_each(callee, &call->callees)
			need_function(cutter, callee->function);
	}
}

void cutter_rewrite(struct cutter *cutter, struct interval *interval)
{
	cutter->interval = interval;
	if (cutter->is_at_start) {
		cutter->origin_ns = interval->start_ns;
		repeat_observations(cutter, interval);
	}
	cutter->is_at_start = false;
	shift(cutter, &interval->start_ns);
	learn_code(cutter, interval);
	learn_threads(cutter, interval);
	rewrite_states(cutter, interval);
	rewrite_figures(cutter, interval);
	need_tail_call_notes(cutter);
}

void cutter_rewrite_definitions(struct cutter *cutter, struct interval *definitions)
{
	cutter->interval = definitions;
	learn_code(cutter, definitions);
}
