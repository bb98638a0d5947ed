/*
 * Reads through a process's private data, and leaves it as it was. Pages that are swapped out or
 * untouched are passed over, and those that it shares with its forks stay shared, which they would
 * not under process_read().
 */
#ifndef PROCESS_HEAP_H
#define PROCESS_HEAP_H

#include "process/process.h"

/* NULL if the process cannot be read. */
struct heap *heap_open(const struct process *process);
void heap_close(struct heap *heap);

/*
 * Returns the size of the next stretch, or 0 at the end. Its words last until the next call. A
 * single allocation of many megabytes is left out, since that is an array and holds no objects.
 */
size_t heap_next(struct heap *heap, uint64_t *address, const uint64_t **words);
/* As process_read(). */
size_t heap_read(const struct heap *heap, uint64_t address, void *to, size_t size);

#endif
