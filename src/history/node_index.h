/*
 * A map from a node and a thread, or a node and a tree, to a number that is not 0. Most nodes have
 * only one such owner, and an array finds that several times faster than hashing does.
 * All zeroes is empty.
 */
#ifndef HISTORY_NODE_INDEX_H
#define HISTORY_NODE_INDEX_H

#include "base/map.h"
#include "base/memory.h"

struct node_key {
	uint32_t owner;
	uint32_t node;
};

struct node_slot {
	uint32_t owner;
	uint32_t value;
};

/* The array has at most this many slots for each key, so a few keys never pay for many nodes. */
#define NODE_INDEX_SPARSENESS 32

struct node_index {
	VEC(struct node_slot) firsts; /* by node */
	struct map others;
	size_t count;
};

/* 0 if the key is absent. */
static inline uint32_t node_index_get(const struct node_index *index, struct node_key key)
{
	const struct node_slot *first =
		key.node < index->firsts.count ? &index->firsts.items[key.node] : NULL;

	if (first && first->value && first->owner == key.owner)
		return first->value;
	return (uint32_t)map_get(&index->others, map_pair(key.owner, key.node));
}

/* The key must be absent. */
static inline void node_index_add(struct node_index *index, struct node_key key, uint32_t value)
{
	bool fits = key.node < ++index->count * NODE_INDEX_SPARSENESS;

	while (fits && index->firsts.count <= key.node)
		vec_push(&index->firsts, { 0 });
	if (fits && !index->firsts.items[key.node].value)
		index->firsts.items[key.node] = (struct node_slot){ key.owner, value };
	else
		map_put(&index->others, map_pair(key.owner, key.node), value);
}

static inline void node_index_free(struct node_index *index)
{
	vec_free(&index->firsts);
	map_free(&index->others);
}

#endif
