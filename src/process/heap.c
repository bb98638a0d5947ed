#include "process/heap.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "process/maps.h"

#define PAGE_SIZE 4096
#define BLOCK_PAGES 32
#define MAP_PAGES 4096 /* of which the states are read at once */
#define PAGE_IS_PRESENT (1ULL << 63)
#define PAGE_IS_OF_FILE (1ULL << 61) /* so the process has not written to it */
/* An allocation that glibc gave a mapping of its own starts with a 0, and its size plus this. */
#define OWN_MAPPING_FLAG 2
#define LEAST_ARRAY (4 << 20)
/* A larger one is a reservation, such as a sanitizer's, whose states would take minutes to read. */
#define LARGEST_MAPPING (256ULL << 30)

struct heap {
	int memory;
	int page_map;
	char *listing;
	char *next_line;
	uint64_t at;
	uint64_t end;	      /* of the mapping in hand */
	uint64_t states_from; /* the pages that `states` is for */
	uint64_t states_to;
	uint64_t states[MAP_PAGES];
	uint64_t words[BLOCK_PAGES * (PAGE_SIZE / sizeof(uint64_t))];
};

static int open_in_proc(const struct process *process, const char *name)
{
	char *path = string_format("/proc/%d/%s", process_live_thread(process), name);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	free(path);
	return fd;
}

struct heap *heap_open(const struct process *process)
{
	struct heap *heap = NEW(struct heap);

	heap->memory = open_in_proc(process, "mem");
	heap->page_map = open_in_proc(process, "pagemap");
	heap->next_line = heap->listing = process_read_file(process, "maps");
	if (heap->memory >= 0 && heap->page_map >= 0 && heap->listing)
		return heap;
	heap_close(heap);
	return NULL;
}

void heap_close(struct heap *heap)
{
	if (heap->memory >= 0)
		close(heap->memory);
	if (heap->page_map >= 0)
		close(heap->page_map);
	free(heap->listing);
	free(heap);
}

size_t heap_read(const struct heap *heap, uint64_t address, void *to, size_t size)
{
	ssize_t got = address <= INT64_MAX ? pread(heap->memory, to, size, (off_t)address) : 0;

	return got < 0 ? 0 : (size_t)got;
}

static bool take_mapping(struct heap *heap)
{
	struct mapping mapping;

	for (char *line; (line = strsep(&heap->next_line, "\n"));) {
		if (!maps_parse_line(line, &mapping) || !mapping.writable || mapping.shared ||
		    mapping.end - mapping.start > LARGEST_MAPPING ||
		    strncmp(mapping.path, "/dev/", strlen("/dev/")) == 0)
			continue;
		heap->at = mapping.start;
		heap->end = mapping.end;
		return true;
	}
	return false;
}

static bool is_written(struct heap *heap, uint64_t address)
{
	uint64_t page = address / PAGE_SIZE;

	if (page < heap->states_from || page >= heap->states_to) {
		size_t size = MIN((heap->end - address) / PAGE_SIZE, MAP_PAGES) * sizeof(uint64_t);

		if (pread(heap->page_map, heap->states, size, (off_t)(page * sizeof(uint64_t))) !=
		    (ssize_t)size)
			memset(heap->states, 0, size);
		heap->states_from = page;
		heap->states_to = page + size / sizeof(uint64_t);
	}
	return (heap->states[page - heap->states_from] & (PAGE_IS_PRESENT | PAGE_IS_OF_FILE)) ==
	       PAGE_IS_PRESENT;
}

/* Moves on past a stretch that has been read, and returns how much of it lies before any array. */
static size_t pass(struct heap *heap, size_t size)
{
	uint64_t start = heap->at;

	for (; heap->at < start + size; heap->at += PAGE_SIZE) {
		const uint64_t *header = &heap->words[(heap->at - start) / sizeof(uint64_t)];
		uint64_t length = header[1] - OWN_MAPPING_FLAG, before = heap->at - start;

		if (header[0] || length % PAGE_SIZE || length < LEAST_ARRAY ||
		    length > heap->end - heap->at)
			continue;
		heap->at += length;
		return before;
	}
	return size;
}

size_t heap_next(struct heap *heap, uint64_t *address, const uint64_t **words)
{
	while (heap->at < heap->end || take_mapping(heap)) {
		size_t size = 0;

		while (size < sizeof(heap->words) && heap->at + size < heap->end &&
		       is_written(heap, heap->at + size))
			size += PAGE_SIZE;
		if (!size || heap_read(heap, heap->at, heap->words, size) != size) {
			heap->at += MAX(size, PAGE_SIZE);
			continue;
		}
		*address = heap->at;
		*words = heap->words;
		if ((size = pass(heap, size)))
			return size;
	}
	return 0;
}
