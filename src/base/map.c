#include "base/map.h"

#include <string.h>

#include "base/memory.h"

#define MOST_CACHED 65536

static void grow(struct map *map)
{
	struct map bigger = { .capacity = MAX(map->capacity * 2, 8), .count = map->count };

	bigger.entries = memory_zeroed(bigger.capacity, sizeof(*bigger.entries));
	map_each(entry, map)
		*map_probe(&bigger, entry->key) = *entry;
	free(map->entries);
	*map = bigger;
}

void map_put(struct map *map, uint64_t key, uint64_t value)
{
	if (!value) {
		map_remove(map, key);
		return;
	}
	if ((map->count + 1) * 2 > map->capacity)
		grow(map);

	struct map_entry *entry = map_probe(map, key);

	map->count += !entry->value;
	*entry = (struct map_entry){ .key = key, .value = value };
}

void map_put_pointer(struct map *map, uint64_t key, const void *pointer)
{
	map_put(map, key, (uintptr_t)pointer);
}

void map_cache(struct map *map, uint64_t key, uint64_t value)
{
	if (map->count >= MOST_CACHED)
		map_clear(map);
	map_put(map, key, value);
}

void map_add(struct map *map, uint64_t key, uint64_t amount)
{
	map_put(map, key, map_get(map, key) + amount);
}

void map_remove(struct map *map, uint64_t key)
{
	if (!map_get(map, key))
		return;

	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(map_probe(map, key) - map->entries);

	/* Pull later entries back over the hole, so that lookups need no tombstones. */
	for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
		size_t home = map_home(map, map->entries[at].key);

		if (((at - home) & mask) >= ((at - hole) & mask)) {
			map->entries[hole] = map->entries[at];
			hole = at;
		}
	}
	map->entries[hole].value = 0;
	map->count--;
}

void map_clear(struct map *map)
{
	if (map->count)
		memset(map->entries, 0, map->capacity * sizeof(*map->entries));
	map->count = 0;
}

void map_free(struct map *map)
{
	free(map->entries);
	*map = (struct map){ 0 };
}

void map_free_values(struct map *map)
{
	map_each(entry, map)
		free(entry->pointer);
	map_free(map);
}

struct map_entry *map_next(const struct map *map, struct map_entry *after)
{
	for (size_t at = after ? (size_t)(after - map->entries) + 1 : 0; at < map->capacity; at++)
		if (map->entries[at].value)
			return &map->entries[at];
	return NULL;
}
