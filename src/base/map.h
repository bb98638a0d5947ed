/*
 * A hash table from 64-bit keys to non-zero 64-bit values or pointers; all zeroes is empty.
 *
 * Every stack frame of every event makes several lookups, so this is one flat array with linear
 * probing. A chained table such as uthash costs a cache miss and 56 bytes more per entry.
 * The map never owns what its values point to.
 */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include <stddef.h>
#include <stdint.h>

struct map_entry {
	uint64_t key;
	union {
		uint64_t value; /* 0 marks a free entry */
		void *pointer;
	};
};

struct map {
	struct map_entry *entries;
	size_t capacity; /* 0, or a power of two */
	size_t count;
};

static inline uint64_t map_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/*
 * One step of a hash of several words: `map_mix(hash) + word`. Different values give different
 * results, whose high bits are the best mixed.
 */
static inline uint64_t map_mix(uint64_t value)
{
	return (value ^ value >> 29) * 0x9e3779b97f4a7c15ULL;
}

static inline size_t map_home(const struct map *map, uint64_t key)
{
	return (size_t)(map_mix(key) >> 32) & (map->capacity - 1);
}

/* The entry that holds the key, or the free one where it would go. The map must have room. */
static inline struct map_entry *map_probe(const struct map *map, uint64_t key)
{
	size_t at = map_home(map, key);

	while (map->entries[at].value && map->entries[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->entries[at];
}

/* 0 if the key is absent. */
static inline uint64_t map_get(const struct map *map, uint64_t key)
{
	return map->count ? map_probe(map, key)->value : 0;
}

static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
	return map->count ? map_probe(map, key)->pointer : NULL;
}

/* Storing 0 or NULL removes the key. */
void map_put(struct map *map, uint64_t key, uint64_t value);
void map_put_pointer(struct map *map, uint64_t key, const void *pointer);
/* As map_put(), for values that can be worked out again: a map that has grown large starts over. */
void map_cache(struct map *map, uint64_t key, uint64_t value);
void map_add(struct map *map, uint64_t key, uint64_t amount);
void map_remove(struct map *map, uint64_t key);
void map_clear(struct map *map);
void map_free(struct map *map);
/* For a map whose values are plain allocations: frees them, then the map. */
void map_free_values(struct map *map);

struct map_entry *map_next(const struct map *map, struct map_entry *after);

/* The body must not add or remove keys. */
#define map_each(entry, map)                                          \
	for (struct map_entry * (entry) = map_next(map, NULL); entry; \
	     (entry) = map_next(map, entry))

#endif
