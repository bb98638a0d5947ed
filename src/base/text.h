/* Safe text. Names come from the target, so they may hold anything, terminal escapes included. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * A copy that is valid UTF-8 and holds nothing that a terminal acts on. Control characters,
 * direction overrides and invalid bytes become \xNN. The caller frees it.
 */
char *text_clean(const char *raw);

/* Decodes the character at text and returns its length, or 0 if it is not valid UTF-8. */
size_t text_decode(const char *text, uint32_t *character);

/* Writes one to four bytes, and returns how many. */
size_t text_encode(uint32_t character, char *to);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

uint64_t text_hash(const char *text, size_t length, uint64_t seed);

/* The part of a path after its last slash. */
const char *text_file_name(const char *path);

/* A path to the folder that a path is in. The caller frees it. */
char *text_folder(const char *path);

/* The edit distance, ignoring case; SIZE_MAX if either is too long to be a typing mistake. */
size_t text_distance(const char *a, const char *b);

/* How well the query's characters match in order, ignoring case: higher is better, -1 is not. */
int text_fuzzy_score(const char *query, const char *text);

#endif
