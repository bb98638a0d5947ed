#include "history/catalog.h"

static struct function_record *find_or_add(struct catalog *catalog, uint32_t id)
{
	struct function_record *record = map_get_pointer(&catalog->functions, id);

	if (!record) {
		record = NEW(struct function_record);
		record->info = (struct function_info){ .id = id,
						       .kind = KIND_OTHER,
						       .name = string_copy("[unknown]") };
		map_put_pointer(&catalog->functions, id, record);
	}
	return record;
}

static bool continues_loss(const struct catalog *catalog, const struct change_record *last,
			   const struct function_change *change)
{
	return change->kind == CHANGE_LOSS && last->first.kind == CHANGE_LOSS &&
	       last->last_time >= catalog->newest_start_ns && last->last_time <= change->time;
}

static void absorb_changes(struct catalog *catalog, struct interval *interval)
{
	vec_each(change, &interval->changes) {
		struct function_record *record = find_or_add(catalog, change->function);

		if (!record->changes.count)
			vec_push(&catalog->changed, record);
		if (record->changes.count &&
		    continues_loss(catalog, vec_last(&record->changes), change)) {
			vec_last(&record->changes)->last_time = change->time;
			free(change->reason);
		} else {
			vec_push(&record->changes, { *change, change->time });
		}
	}
	catalog->newest_start_ns = interval->start_ns;
	vec_free(&interval->changes);
}

void catalog_absorb(struct catalog *catalog, struct interval *interval)
{
	if (!catalog->nodes.count) {
		vec_push(&catalog->nodes, { 0 });
		vec_push(&catalog->threads, { .name = string_copy("[other threads]") });
	}
	vec_each(info, &interval->functions) {
		struct function_record *record = find_or_add(catalog, info->id);

		/* A new description only ever adds groups, at the end. */
		for (size_t i = record->info.groups.count; i < info->groups.count; i++)
			vec_push(&find_or_add(catalog, info->groups.items[i])->members, info->id);
		function_info_free(&record->info);
		record->info = *info;
	}
	vec_each(node, &interval->nodes)
		vec_push(&catalog->nodes, *node);
	vec_each(thread, &interval->threads) {
		while (catalog->threads.count <= thread->number)
			vec_push(&catalog->threads, { .name = string_copy("") });
		free(catalog->threads.items[thread->number].name);
		catalog->threads.items[thread->number] = *thread;
	}
	absorb_changes(catalog, interval);
	vec_free(&interval->functions);
	vec_free(&interval->nodes);
	vec_free(&interval->threads);
}

void catalog_free(struct catalog *catalog)
{
	map_each(entry, &catalog->functions) {
		struct function_record *record = entry->pointer;

		vec_each(change, &record->changes)
			free(change->first.reason);
		vec_free(&record->changes);
		vec_free(&record->members);
		function_info_free(&record->info);
	}
	vec_each(thread, &catalog->threads)
		free(thread->name);
	map_free_values(&catalog->functions);
	vec_free(&catalog->changed);
	vec_free(&catalog->nodes);
	vec_free(&catalog->threads);
}

const struct function_record *catalog_function(const struct catalog *catalog, uint32_t id)
{
	static const struct function_record unknown = { .info = { .kind = KIND_OTHER,
								  .name = "[unknown]" } };
	const struct function_record *record = map_get_pointer(&catalog->functions, id);

	return record ? record : &unknown;
}

static struct tracing replay_changes(const struct function_record *function, uint64_t start,
				     uint64_t end)
{
	static const enum trace_state states[] = { [CHANGE_TRACED] = STATE_TRACED,
						   [CHANGE_PARKED] = STATE_PARKED,
						   [CHANGE_DROPPED] = STATE_SAMPLED,
						   [CHANGE_SKIPPED] = STATE_SAMPLED };
	struct tracing tracing = { 0 };
	uint64_t since = start;

	vec_each(record, &function->changes) {
		const struct function_change *change = &record->first;

		if (change->time > end)
			break;
		if (change->kind == CHANGE_LOSS) {
			tracing.lossy |= record->last_time >= start;
			continue;
		}
		if (tracing.state == STATE_TRACED)
			tracing.traced_ns += saturating_sub(change->time, since);
		since = MAX(since, change->time);
		tracing.state = states[change->kind];
		tracing.named = change->named;
		tracing.skipped = change->kind == CHANGE_SKIPPED;
		tracing.reason = change->reason;
	}
	if (tracing.state == STATE_TRACED)
		tracing.traced_ns += end - since;
	return tracing;
}

struct tracing catalog_tracing(const struct catalog *catalog, uint32_t id, uint64_t start,
			       uint64_t end)
{
	const struct function_record *record = catalog_function(catalog, id);

	if (record->info.kind == KIND_SPLIT)
		return replay_changes(catalog_function(catalog, record->info.source), start, end);

	struct tracing whole = replay_changes(record, start, end);

	vec_each(member, &record->members) {
		struct tracing part =
			replay_changes(catalog_function(catalog, *member), start, end);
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

	for (uint32_t at = node; at != ROOT_NODE; at = catalog->nodes.items[at].parent)
		depth++;
	vec_reserve(functions, depth);
	functions->count = depth;
	for (; depth-- > 0; node = catalog->nodes.items[node].parent)
		functions->items[depth] = catalog->nodes.items[node].function;
}
