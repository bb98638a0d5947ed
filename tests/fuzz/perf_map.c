/* A perf map, whole and in two pieces: the same names, no overlaps, and all room given back. */
#include "fuzz.h"

#include <string.h>

#include "runtimes/perf_map/entries.h"

#define ROOM 4096
#define ADDRESSES 512

static void check_address(const struct perf_map *whole, const struct perf_map *parted,
			  uint64_t address)
{
	const struct jit_code *a = perf_map_find(whole, address),
			      *b = perf_map_find(parted, address);
	struct jit_name name;

	if (!a != !b)
		abort();
	if (!a)
		return;
	if (address < a->start || address >= a->end || strcmp(a->label, b->label) != 0 ||
	    perf_map_find(whole, a->start) != a || perf_map_find(whole, a->end - 1) != a)
		abort();
	perf_map_read_label(a->label, &name);
	if (!*name.name)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t rooms[] = { ROOM, ROOM };
	struct perf_map whole = { .room = &rooms[0] }, parted = { .room = &rooms[1] };

	perf_map_add(&whole, (const char *)data, size);
	perf_map_add(&parted, (const char *)data, size / 2);
	perf_map_add(&parted, (const char *)data + size / 2, size - size / 2);
	for (uint64_t address = 0; address < ADDRESSES; address += 8)
		check_address(&whole, &parted, address);
	perf_map_clear(&whole);
	perf_map_clear(&parted);
	if (rooms[0] != ROOM || rooms[1] != ROOM || whole.tree)
		abort();
	return 0;
}
