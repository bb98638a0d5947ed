#include "runtimes/go/moduledata.h"

#include <string.h>

#include "binary/relocations.h"

#define MAX_SEARCHED_BYTES ((uint64_t)1 << 30)
#define MAX_CANDIDATES 16384
#define CHUNK_WORDS 8192
#define MIN_BYTES_PER_FUNCTION 48 /* its entry in the index, and its record */

/* The parts of the table, in the order of both the file and moduledata. */
enum {
	PART_NAMES,
	PART_UNITS,
	PART_FILES,
	PART_VALUES,
	PART_FUNCTIONS,
	PART_COUNT
};

struct slice {
	uint64_t address;
	uint64_t length;
	uint64_t capacity;
};

/* The start of `moduledata` in Go's runtime/symtab.go, the same from Go 1.16 to 1.26. */
struct moduledata {
	uint64_t header;
	struct slice parts[PART_COUNT];
	struct slice index; /* starts PART_FUNCTIONS: an entry per function, and one for the end */
	uint64_t buckets;
	uint64_t min_pc;
	uint64_t max_pc;
	uint64_t text;
	uint64_t text_end;
};

_Static_assert(sizeof(struct moduledata) == EXCERPT_WORDS * sizeof(uint64_t), "one excerpt");

/* `pcHeader` in the same file, from Go 1.18. */
struct header {
	uint32_t magic;
	uint8_t machine[4]; /* two zeroes, the smallest instruction's size, and a pointer's */
	uint64_t function_count;
	uint64_t file_count;
	uint64_t text; /* 0 from Go 1.26, and where the loader fills it in */
	uint64_t offsets[PART_COUNT];
};

static bool is_full(const struct slice *slice)
{
	return slice->length == slice->capacity && slice->length &&
	       slice->length <= ELF_MAX_SECTION_SIZE;
}

/* It goes by the lengths alone, because the pointers may not be filled in yet. */
static bool has_the_shape(const struct moduledata *data)
{
	for (int i = 0; i < PART_COUNT; i++)
		if (!is_full(&data->parts[i]))
			return false;
	return is_full(&data->index) && data->index.length > 1 &&
	       data->parts[PART_NAMES].length >= data->index.length &&
	       data->parts[PART_FUNCTIONS].length / MIN_BYTES_PER_FUNCTION >=
		       data->index.length - 1;
}

static void search_chunk(const uint64_t *words, size_t count, uint64_t address,
			 excerpt_list *candidates)
{
	for (size_t i = 0; i + EXCERPT_WORDS <= count; i++) {
		if (!has_the_shape((const struct moduledata *)(words + i)))
			continue;
		vec_push(candidates, { .address = address + i * 8 });
		memcpy(vec_last(candidates)->words, words + i, sizeof(struct moduledata));
	}
}

/* False if some of the data went unsearched. */
static bool find_candidates(const struct module *module, excerpt_list *candidates)
{
	/* Chunks overlap, so that every record lies whole in just one of them. */
	const uint64_t step = (CHUNK_WORDS - EXCERPT_WORDS + 1) * sizeof(uint64_t);
	uint64_t words[CHUNK_WORDS], searched = 0, end = 0;

	vec_each(segment, &module->segments) {
		if (!segment->writable)
			continue;
		searched += segment->size;
		if (searched > MAX_SEARCHED_BYTES || segment->address < end)
			return false;
		end = segment->address + segment->size;
		for (uint64_t at = (segment->address + 7) / 8 * 8; at < end; at += step) {
			size_t size = MIN(sizeof(words), end - at);

			if (!module_read(module, at, words, size))
				return false;
			search_chunk(words, size / 8, at, candidates);
			if (candidates->count > MAX_CANDIDATES)
				return false;
		}
	}
	return true;
}

static bool header_agrees(const struct header *header, const struct moduledata *data)
{
	uint64_t end = sizeof(*header);

	if ((header->magic != GO_MAGIC_1_18 && header->magic != GO_MAGIC_1_20) ||
	    memcmp(header->machine, "\0\0\1\10", sizeof(header->machine)) != 0)
		return false;
	for (int i = 0; i < PART_COUNT; i++) {
		if (header->offsets[i] < end || header->offsets[i] > ELF_MAX_SECTION_SIZE ||
		    data->header + header->offsets[i] != data->parts[i].address)
			return false;
		/* Go 1.19 gives the length of PART_UNITS in bytes, and Go 1.26 in entries. */
		end = header->offsets[i] + data->parts[i].length;
	}
	return end <= ELF_MAX_SECTION_SIZE && (!header->text || header->text == data->text) &&
	       header->function_count == data->index.length - 1 &&
	       data->index.address == data->parts[PART_FUNCTIONS].address;
}

/* The linker writes min_pc and max_pc from the functions themselves, so they vouch for `text`. */
static bool code_agrees(const struct module *module, const struct moduledata *data)
{
	const struct segment *segment = module_code_segment(module, data->text);
	uint64_t last_entry = data->index.address + (data->index.length - 1) * 8;
	uint32_t first, last;

	return segment && module_read(module, data->index.address, &first, sizeof(first)) &&
	       module_read(module, last_entry, &last, sizeof(last)) &&
	       data->text + first == data->min_pc && data->text + last == data->max_pc &&
	       data->max_pc <= data->text_end && data->text_end <= segment->address + segment->size;
}

static bool read_layout(const struct module *module, const struct excerpt *candidate,
			struct go_layout *layout)
{
	struct moduledata data;
	struct header header;

	memcpy(&data, candidate->words, sizeof(data));
	if (!has_the_shape(&data) || !module_read(module, data.header, &header, sizeof(header)) ||
	    !header_agrees(&header, &data) || !code_agrees(module, &data))
		return false;
	*layout = (struct go_layout){
		.address = data.header,
		.size = header.offsets[PART_FUNCTIONS] + data.parts[PART_FUNCTIONS].length,
		.text = data.text,
		.function_count = header.function_count,
		.magic = header.magic,
		.names = header.offsets[PART_NAMES],
		.values = header.offsets[PART_VALUES],
		.functions = header.offsets[PART_FUNCTIONS],
	};
	return true;
}

bool go_moduledata_find(const struct module *module, struct go_layout *layout)
{
	excerpt_list candidates = { 0 };
	size_t found = 0;

	if (find_candidates(module, &candidates) && candidates.count &&
	    relocations_apply(module, &candidates))
		vec_each(candidate, &candidates)
			found += read_layout(module, candidate, layout);
	vec_free(&candidates);
	return found == 1;
}
