#include "history/catalog.h"

#include "model/tables.h"

#include <string.h>

static struct function_info unknown_function(uint32_t id)
{
	return (struct function_info){ id, KIND_OTHER, .name = string_copy("[unknown]") };
}

static struct function_record *find_or_add(struct catalog *catalog, uint32_t id)
{
	struct function_record *record = map_get_pointer(&catalog->functions, id);

	if (!record) {
		record = catalog->spare.count ? catalog->spare.items[--catalog->spare.count]
					      : NEW(struct function_record);
		function_info_free(&record->info);
		record->info = unknown_function(id);
		map_put_pointer(&catalog->functions, id, record);
	}
	return record;
}

/* The last record of the intervals up to this time, or NULL. */
static const struct change_record *record_at(const struct function_record *function, uint64_t time)
{
	size_t low = 0, high = function->changes.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct change_record *record = &function->changes.items[middle];

		if (record->start_ns < time || record->end_ns <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &function->changes.items[low - 1] : NULL;
}

/* From the start of the run. */
static uint64_t traced_until(const struct function_record *function, uint64_t time)
{
	const struct change_record *record = record_at(function, time);

	if (!record)
		return 0;

	const struct observation *seen = &record->observation;

	return record->traced_before_ns + MIN(seen->observed_ns, time - record->start_ns) +
	       (seen->state == CHANGE_TRACED ? saturating_sub(time, record->end_ns) : 0);
}

static bool is_same_text(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Only spans that were traced throughout, or not at all, can be divided again by a window. */
static bool continues(const struct change_record *last, const struct change_record *next)
{
	const struct observation *a = &last->observation, *b = &next->observation;
	uint64_t observed = a->observed_ns + b->observed_ns;

	return last->end_ns == next->start_ns &&
	       (!observed || observed == next->end_ns - last->start_ns) && a->lossy == b->lossy &&
	       a->method == b->method && a->state == b->state && a->named == b->named &&
	       is_same_text(a->reason, b->reason);
}

/* Takes the observation's reason. */
static void add_observation(struct function_record *function, const struct observation *seen,
			    uint64_t start, uint64_t end)
{
	struct change_record *last = function->changes.count ? vec_last(&function->changes) : NULL;
	struct change_record next = { start, end, *seen,
				      .traced_before_ns = traced_until(function, start) };

	if (last) {
		next.lossy_until_ns = last->lossy_until_ns;
		next.named_until_ns = last->observation.named ? end : last->named_until_ns;
		next.lost_before = last->lost_before + last->observation.lost_calls;
	}
	if (seen->lossy)
		next.lossy_until_ns = end;
	if (last && continues(last, &next)) {
		last->end_ns = end;
		last->lossy_until_ns = next.lossy_until_ns;
		last->observation.observed_ns += seen->observed_ns;
		last->observation.lost_calls += seen->lost_calls;
		free(seen->reason);
	} else {
		vec_push(&function->changes, next);
	}
}

static void absorb_observations(struct catalog *catalog, struct interval *interval)
{
	vec_each(seen, &interval->observations) {
		struct function_record *function = find_or_add(catalog, seen->function);

		if (!function->changes.count)
			vec_push(&catalog->changed, function);
		add_observation(function, seen, interval->start_ns,
				interval->start_ns + interval->length_ns);
	}
	vec_free(&interval->observations);
}

/* Moves an interval's rows into a list that is in order of number, in place of any older ones. */
static void absorb_numbered(raw_list *list, enum table_id id, struct interval *interval)
{
	const struct interval_table *table = &interval_tables[id];
	size_t size = table->row_size;

	each_row(row, table, interval) {
		size_t at = numbered_place(list->items, list->count, size, *row_number(row));

		if (list->count == list->capacity)
			list->items = vec_grow(list->items, &list->capacity, list->count + 1, size);
		char *place = list->items + at * size;

		if (at < list->count && *row_number(place) == *row_number(row))
			row_release(table, place);
		else
			memmove(place + size, place, (list->count++ - at) * size);
		memcpy(place, row, size);
	}
	vec_free(table_rows(table, interval));
}

static void absorb_places(struct catalog *catalog, struct interval *interval)
{
	vec_each(location, &interval->locations) {
		struct code_location *kept = map_get_pointer(&catalog->locations, location->number);

		if (!kept) {
			kept = NEW(struct code_location);
			map_put_pointer(&catalog->locations, location->number, kept);
		}
		free(kept->file);
		*kept = *location;
	}
	vec_each(chain, &interval->chains)
		map_put(&catalog->chains, chain->number, map_pair(chain->parent, chain->location));
	vec_free(&interval->locations);
	vec_free(&interval->chains);
}

/* A value that is given a row late has lacked one from the start. */
static void absorb_split_changes(struct catalog *catalog, const struct interval *interval)
{
	vec_each(change, &interval->split_changes) {
		struct function_record *value = find_or_add(catalog, change->function);

		if (!change->has_row && !value->rowless_until_ns)
			value->rowless_from_ns = change->time;
		value->rowless_until_ns = change->has_row ? change->time : UINT64_MAX;
	}
}

void catalog_absorb(struct catalog *catalog, struct interval *interval)
{
	if (!catalog->nodes.count) {
		vec_push(&catalog->nodes, { 0 });
		vec_push(&catalog->threads, { .name = string_copy(OTHER_THREADS_NAME) });
	}
	vec_each(info, &interval->functions) {
		struct function_record *record = find_or_add(catalog, info->id);

		/* A new description only ever adds groups, at the end. */
		for (size_t i = record->info.groups.count; i < info->groups.count; i++)
			vec_push(&find_or_add(catalog, info->groups.items[i])->members, info->id);
		function_info_free(&record->info);
		record->info = *info;
		catalog->has_interpreter |= info->is_interpreter;
	}
	vec_each(node, &interval->nodes)
		vec_push(&catalog->nodes, { ++catalog->last_node, *node });
	absorb_numbered((raw_list *)&catalog->threads, TABLE_THREADS, interval);
	absorb_numbered((raw_list *)&catalog->processes, TABLE_PROCESSES, interval);
	absorb_numbered((raw_list *)&catalog->modules, TABLE_MODULES, interval);
	absorb_places(catalog, interval);
	absorb_observations(catalog, interval);
	absorb_split_changes(catalog, interval);
	vec_free(&interval->functions);
	vec_free(&interval->nodes);
}

static void make_spare(struct catalog *catalog)
{
	vec_each(record, &catalog->lately_forgotten)
		vec_push(&catalog->spare, *record);
	vec_free(&catalog->lately_forgotten);
}

void catalog_free(struct catalog *catalog)
{
	map_each(entry, &catalog->functions) {
		struct function_record *record = entry->pointer;

		vec_each(change, &record->changes)
			free(change->observation.reason);
		vec_free(&record->changes);
		vec_free(&record->members);
		function_info_free(&record->info);
	}
	vec_each(thread, &catalog->threads)
		row_release(&interval_tables[TABLE_THREADS], thread);
	vec_each(process, &catalog->processes)
		row_release(&interval_tables[TABLE_PROCESSES], process);
	vec_each(module, &catalog->modules)
		row_release(&interval_tables[TABLE_MODULES], module);
	map_each(entry, &catalog->locations)
		free(((struct code_location *)entry->pointer)->file);
	map_free_values(&catalog->locations);
	map_free(&catalog->chains);
	map_free_values(&catalog->functions);
	make_spare(catalog);
	vec_each(record, &catalog->spare) {
		function_info_free(&(*record)->info);
		free(*record);
	}
	vec_free(&catalog->spare);
	vec_free(&catalog->changed);
	vec_free(&catalog->nodes);
	vec_free(&catalog->threads);
	vec_free(&catalog->processes);
	vec_free(&catalog->modules);
}

const struct function_record *catalog_function(const struct catalog *catalog, uint32_t id)
{
	static const struct function_record unknown = { .info = { .kind = KIND_OTHER,
								  .name = "[unknown]" } };
	const struct function_record *record = map_get_pointer(&catalog->functions, id);

	return record ? record : &unknown;
}

const struct code_location *catalog_location(const struct catalog *catalog, uint32_t number)
{
	static const struct code_location unknown;
	const struct code_location *location = map_get_pointer(&catalog->locations, number);

	return location ? location : &unknown;
}

const struct thread_info *catalog_thread(const struct catalog *catalog, uint32_t number)
{
	return &catalog->threads.items[vec_index_of(&catalog->threads, number)];
}

const struct process_info *catalog_process(const struct catalog *catalog, uint32_t number)
{
	const struct process_info *processes = catalog->processes.items;
	size_t at = numbered_place(processes, catalog->processes.count, sizeof(*processes), number);

	return at < catalog->processes.count && processes[at].number == number ? &processes[at]
									       : NULL;
}

static void forget_numbered(raw_list *list, enum table_id id, const struct map *numbers)
{
	size_t kept = 0, size = interval_tables[id].row_size;

	for (size_t i = 0; i < list->count; i++) {
		char *row = list->items + i * size;

		if (map_get(numbers, *row_number(row)))
			row_release(&interval_tables[id], row);
		else
			memmove(list->items + kept++ * size, row, size);
	}
	list->count = kept;
}

void catalog_forget(struct catalog *catalog, const struct map *threads, const struct map *processes)
{
	forget_numbered((raw_list *)&catalog->threads, TABLE_THREADS, threads);
	forget_numbered((raw_list *)&catalog->processes, TABLE_PROCESSES, processes);
}

void catalog_forget_code(struct catalog *catalog, const struct map *nodes, const id_list *functions)
{
	size_t kept = 0;

	vec_each(node, &catalog->nodes)
		if (!map_get(nodes, node->number))
			catalog->nodes.items[kept++] = *node;
	catalog->nodes.count = kept;
	make_spare(catalog);
	vec_each(id, functions) {
		struct function_record *record = map_get_pointer(&catalog->functions, *id);

		if (!record || record->changes.count || record->members.count)
			continue;
		map_remove(&catalog->functions, *id);
		function_info_free(&record->info);
		*record = (struct function_record){ .info = unknown_function(*id) };
		vec_push(&catalog->lately_forgotten, record);
	}
}

/* From the start of the run. A record that goes on past this time does not count. */
static uint64_t lost_until(const struct function_record *function, uint64_t time)
{
	const struct change_record *record = record_at(function, time);

	if (!record)
		return 0;
	return record->lost_before + (record->end_ns <= time ? record->observation.lost_calls : 0);
}

static struct tracing tracing_of(const struct function_record *function, uint64_t start,
				 uint64_t end)
{
	static const enum trace_state states[] = { [CHANGE_TRACED] = STATE_TRACED,
						   [CHANGE_PARKED] = STATE_PARKED,
						   [CHANGE_DROPPED] = STATE_SAMPLED,
						   [CHANGE_SKIPPED] = STATE_SAMPLED };
	const struct change_record *record = record_at(function, end);

	if (!record)
		return (struct tracing){ 0 };

	const struct observation *seen = &record->observation;

	return (struct tracing){
		.traced_ns =
			saturating_sub(traced_until(function, end), traced_until(function, start)),
		.state = states[seen->state],
		.named = seen->named,
		.skipped = seen->state == CHANGE_SKIPPED,
		.reason = seen->reason,
		.lossy = record->lossy_until_ns > start,
		.lost_calls = record->lost_before + seen->lost_calls - lost_until(function, start),
		.was_named = seen->named || record->named_until_ns > start,
	};
}

struct tracing catalog_tracing(const struct catalog *catalog, uint32_t id, uint64_t start,
			       uint64_t end)
{
	const struct function_record *record = catalog_function(catalog, id);

	if (record->info.kind == KIND_SPLIT) {
		struct tracing source =
			tracing_of(catalog_function(catalog, record->info.source), start, end);

		source.lacked_row =
			record->rowless_from_ns < end && start < record->rowless_until_ns;
		source.lossy |= source.lacked_row;
		return source;
	}

	struct tracing whole = tracing_of(record, start, end);

	vec_each(member, &record->members) {
		struct tracing part = tracing_of(catalog_function(catalog, *member), start, end);
		bool lossy = whole.lossy || part.lossy ||
			     (member > record->members.items && part.traced_ns != whole.traced_ns);

		if (whole.traced_ns ? part.traced_ns && part.traced_ns < whole.traced_ns
				    : part.traced_ns || part.state > whole.state)
			whole = part;
		whole.lossy = lossy;
	}
	return whole;
}

void catalog_path(const struct catalog *catalog, uint32_t node, id_list *functions)
{
	size_t depth = 0;

	for (uint32_t at = node; at != ROOT_NODE; at = catalog_node(catalog, at).parent)
		depth++;
	vec_reserve(functions, depth);
	functions->count = depth;
	for (; depth-- > 0; node = catalog_node(catalog, node).parent)
		functions->items[depth] = catalog_node(catalog, node).function;
}
