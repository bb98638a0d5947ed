/*
 * Allocation that cannot fail, and a growable array.
 *
 * Running out of memory ends the program with a message. That is safe for the target, because
 * the kernel removes the probes when their descriptors close. Sizes that come from a target's
 * files must be checked before they get here.
 */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for sorting. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define PRINTF_LIKE(at, first) __attribute__((format(printf, at, first)))

_Noreturn void memory_exhausted(void);

/* All of these return memory that the caller frees. */
void *memory_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_copy(const void *source, size_t size) __attribute__((returns_nonnull));
char *string_copy(const char *source) __attribute__((returns_nonnull));
/* NULL stays NULL. */
char *string_copy_if_any(const char *source);
char *string_format(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));

#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))

/* a - b, or 0 where that would be negative. */
static inline uint64_t saturating_sub(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

/* amount * part / whole, with no overflow on the way; 0 if `whole` is. */
static inline uint64_t proportion(uint64_t amount, uint64_t part, uint64_t whole)
{
	return whole ? (uint64_t)((unsigned __int128)amount * part / whole) : 0;
}

/* A growable array; all zeroes is empty. Growth moves the items. */
#define VEC(type)                \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t size)
	__attribute__((returns_nonnull));

#define vec_reserve(vec, needed)                                                          \
	((vec)->items && (needed) <= (vec)->capacity                                      \
		 ? (void)0                                                                \
		 : (void)((vec)->items = vec_grow((vec)->items, &(vec)->capacity, needed, \
						  sizeof(*(vec)->items))))

#define vec_push(vec, ...)                                       \
	do {                                                     \
		__typeof__(*(vec)->items) pushed_ = __VA_ARGS__; \
		vec_reserve(vec, (vec)->count + 1);              \
		(vec)->items[(vec)->count++] = pushed_;          \
	} while (0)

/* Replaces the items with copies of `number` others. */
#define vec_assign(vec, source, number)                     \
	do {                                                \
		(vec)->count = 0;                           \
		for (size_t at_ = 0; at_ < (number); at_++) \
			vec_push(vec, (source)[at_]);       \
	} while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_each(item, vec)                                    \
	for (__typeof__(*(vec)->items) *(item) = (vec)->items; \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define vec_sort(vec, compare)                                                                \
	((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) \
			  : (void)0)

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

typedef VEC(uint32_t) id_list;
typedef VEC(uint64_t) address_list;
typedef VEC(uint8_t) byte_list;
typedef VEC(char *) string_list;
typedef VEC(int) descriptor_list;

static inline bool id_list_has(const id_list *ids, uint32_t wanted)
{
	vec_each(id, ids)
		if (*id == wanted)
			return true;
	return false;
}

/* A list owns its strings, which are copied and freed with it. */
string_list string_list_copy(const string_list *list);
void string_list_free(string_list *list);

#endif
