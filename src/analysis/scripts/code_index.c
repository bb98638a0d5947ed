#include "analysis/scripts/code_index.h"

/* In both maps, the copies of a function are under its key plus 0, 1 and so on. */
struct searched_codes {
	size_t users;
	struct map addresses;
};

static void release(struct searched_codes *searched)
{
	if (!searched || --searched->users)
		return;
	map_free(&searched->addresses);
	free(searched);
}

void code_index_free(struct code_index *index)
{
	release(index->searched);
	map_free(&index->sampled);
	index->searched = NULL;
}

void code_index_inherit(struct code_index *child, const struct code_index *parent)
{
	code_index_free(child);
	child->searched = parent->searched;
	if (child->searched)
		child->searched->users++;
	map_each(entry, &parent->sampled)
		map_put(&child->sampled, entry->key, entry->value);
}

static bool has(const struct map *addresses, uint64_t key, uint64_t address)
{
	for (uint64_t copy = 0; copy < MOST_COPIES; copy++)
		if (map_get(addresses, key + copy) == address)
			return true;
	return false;
}

static void put_first(struct map *addresses, uint64_t key, uint64_t address,
		      void (*put)(struct map *map, uint64_t key, uint64_t value))
{
	for (uint64_t copy = 0; copy < MOST_COPIES && address; copy++) {
		uint64_t displaced = map_get(addresses, key + copy);

		put(addresses, key + copy, address);
		address = displaced;
	}
}

/* What samples found stays, since a search can be older than a sample. */
void code_index_replace(struct code_index *index, const struct found_codes *found)
{
	release(index->searched);
	index->searched = NEW(struct searched_codes);
	index->searched->users = 1;
	for (size_t i = 0; i < found->count; i++)
		put_first(&index->searched->addresses, found->codes[i].key, found->codes[i].address,
			  map_put);
}

bool code_index_add(struct code_index *index, uint64_t key, uint64_t address)
{
	if (has(&index->sampled, key, address) ||
	    (index->searched && has(&index->searched->addresses, key, address)))
		return false;
	put_first(&index->sampled, key, address, map_cache);
	return true;
}

static void append_new(const struct map *map, uint64_t key, address_list *addresses)
{
	for (uint64_t copy = 0, address; copy < MOST_COPIES && (address = map_get(map, key + copy));
	     copy++) {
		bool is_new = true;

		vec_each(known, addresses)
			is_new &= *known != address;
		if (is_new)
			vec_push(addresses, address);
	}
}

void code_index_find(const struct code_index *index, uint64_t key, address_list *addresses)
{
	append_new(&index->sampled, key, addresses);
	if (index->searched)
		append_new(&index->searched->addresses, key, addresses);
}
