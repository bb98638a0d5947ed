#include "view/baseline.h"

#include <string.h>

#include "base/text.h"

static uint64_t hash_more(const char *text, uint64_t seed)
{
	return text ? text_hash(text, strlen(text), seed) : seed + 1;
}

/* Offsets move from build to build, and Rust's symbols too, so there are three tries. */
enum strictness {
	BY_OFFSET,
	BY_SYMBOL,
	BY_NAME,
	STRICTNESSES
};

static uint64_t identity(const struct function_info *info, enum strictness strictness)
{
	uint64_t hash = hash_more(info->name, hash_more(info->module, info->kind));

	if (strictness <= BY_SYMBOL)
		hash = hash_more(info->symbol, hash);
	else if (!info->symbol || !text_starts_with(info->symbol, "_ZN") ||
		 !strstr(info->symbol, "17h"))
		hash = hash_more(info->full_name, hash); /* C++ overloads stay apart */
	return strictness == BY_OFFSET ? hash ^ info->offset : hash;
}

static int compare_by_offset(const void *first, const void *second)
{
	const struct function_info *a = *(struct function_info *const *)first,
				   *b = *(struct function_info *const *)second;

	return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->id, b->id);
}

typedef VEC(const struct function_info *) info_list;

static info_list list_functions(const struct catalog *catalog)
{
	info_list list = { 0 };

	map_each(entry, &catalog->functions)
		vec_push(&list, &((const struct function_record *)entry->pointer)->info);
	vec_sort(&list, compare_by_offset);
	return list;
}

/* The key for the next of those that share an identity, so that twins pair off in order. */
static uint64_t next_of(struct map *seen, uint64_t key)
{
	uint64_t count = map_get(seen, key) + 1;

	map_put(seen, key, count);
	return key * 0x9e3779b97f4a7c15ULL + count;
}

static void pair_functions(struct baseline *baseline, const info_list *old, const info_list *new,
			   enum strictness strictness, struct map *taken)
{
	struct map offered = { 0 }, seen = { 0 };

	vec_each(info, new)
		if (!map_get(taken, (*info)->id))
			map_put(&offered, next_of(&seen, identity(*info, strictness)), (*info)->id);
	map_clear(&seen);
	vec_each(info, old) {
		if (map_get(&baseline->functions, (*info)->id))
			continue;

		uint64_t id = map_get(&offered, next_of(&seen, identity(*info, strictness)));

		map_put(&baseline->functions, (*info)->id, id);
		map_put(taken, id, 1);
	}
	map_free(&offered);
	map_free(&seen);
}

static char *copy_if_any(const char *text)
{
	return text ? string_copy(text) : NULL;
}

static void match_functions(struct baseline *baseline, const struct catalog *catalog,
			    struct interval *additions)
{
	info_list old = list_functions(&baseline->history->catalog), new = list_functions(catalog);
	uint32_t next_id = (uint32_t)INT32_MAX + 1; /* no recording has these */
	struct map taken = { 0 };

	for (int strictness = 0; strictness < STRICTNESSES; strictness++)
		pair_functions(baseline, &old, &new, strictness, &taken);
	vec_each(entry, &old) {
		const struct function_info *info = *entry;

		if (map_get(&baseline->functions, info->id))
			continue;
		map_put(&baseline->functions, info->id, next_id);
		vec_push(&additions->functions, { .id = next_id++,
						  .kind = info->kind,
						  .name = string_copy(info->name),
						  .full_name = copy_if_any(info->full_name),
						  .module = copy_if_any(info->module),
						  .symbol = copy_if_any(info->symbol),
						  .offset = info->offset });
	}
	map_free(&taken);
	vec_free(&old);
	vec_free(&new);
}

static void match_nodes(struct baseline *baseline, const struct catalog *catalog,
			struct interval *additions)
{
	const struct catalog *old = &baseline->history->catalog;
	struct map known = { 0 };

	for (size_t i = 1; i < catalog->nodes.count; i++)
		map_put(&known,
			map_pair(catalog->nodes.items[i].parent, catalog->nodes.items[i].function),
			i);
	vec_push(&baseline->nodes, ROOT_NODE);
	for (size_t i = 1; i < old->nodes.count; i++) {
		const struct node_info node = { baseline->nodes.items[old->nodes.items[i].parent],
						(uint32_t)map_get(&baseline->functions,
								  old->nodes.items[i].function) };
		uint64_t number = map_get(&known, map_pair(node.parent, node.function));

		if (!number) {
			number = catalog->nodes.count + additions->nodes.count;
			vec_push(&additions->nodes, node);
		}
		vec_push(&baseline->nodes, (uint32_t)number);
	}
	map_free(&known);
}

/* Thread IDs mean nothing across runs. The nth thread of a name goes with the nth of that name. */
static void match_threads(struct baseline *baseline, const struct catalog *catalog,
			  struct interval *additions)
{
	const struct catalog *old = &baseline->history->catalog;
	struct map offered = { 0 }, seen = { 0 };
	uint32_t last_number = vec_last(&catalog->threads)->number;

	for (size_t i = 1; i < catalog->threads.count; i++)
		map_put(&offered, next_of(&seen, hash_more(catalog->threads.items[i].name, 0)),
			catalog->threads.items[i].number);
	map_clear(&seen);
	for (size_t i = 1; i < old->threads.count; i++) {
		const struct thread_info *thread = &old->threads.items[i];
		uint32_t number =
			(uint32_t)map_get(&offered, next_of(&seen, hash_more(thread->name, 0)));

		if (!number) {
			number = ++last_number;
			vec_push(&additions->threads,
				 { .number = number,
				   .tid = thread->tid,
				   .name = string_copy(thread->name),
				   .started_ns = UINT64_MAX /* it never ran here */ });
		}
		map_put(&baseline->threads, thread->number, number);
	}
	map_free(&offered);
	map_free(&seen);
}

static void baseline_destroy(struct baseline *baseline)
{
	profile_destroy(baseline->profiles[0]);
	profile_destroy(baseline->profiles[1]);
	history_destroy(baseline->history);
	map_free(&baseline->functions);
	vec_free(&baseline->nodes);
	map_free(&baseline->threads);
	free(baseline);
}

void baseline_attach(struct history *history, struct history *earlier)
{
	struct baseline *baseline = NEW(struct baseline);
	struct interval additions = { 0 };

	baseline->history = earlier;
	catalog_absorb(&history->catalog, &additions); /* gives an empty run its root */
	match_functions(baseline, &history->catalog, &additions);
	match_nodes(baseline, &history->catalog, &additions);
	match_threads(baseline, &history->catalog, &additions);
	catalog_absorb(&history->catalog, &additions);
	for (int apart = 0; apart < 2; apart++)
		baseline->profiles[apart] =
			profile_build(earlier, &(struct profile_options){ .window.kind = WINDOW_ALL,
									  .by_thread = apart });
	history->baseline = baseline;
	history->destroy_baseline = baseline_destroy;
}
