#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

size_t text_decode(const char *text, uint32_t *character)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;

	*character = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;

	size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	uint32_t value = bytes[0] & (0x7fU >> length);

	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*character = value;
	return length;
}

size_t text_encode(uint32_t character, char *to)
{
	size_t length = 1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	for (size_t i = length - 1; i > 0; i--, character >>= 6)
		to[i] = (char)(0x80 | (character & 0x3f));
	to[0] = (char)(length == 1 ? character : (0xff00U >> length | character));
	return length;
}

static bool is_plain(uint32_t c)
{
	bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
	bool layout = (c >= 0x200b && c <= 0x200f) || (c >= 0x2028 && c <= 0x202e) ||
		      (c >= 0x2066 && c <= 0x2069) || c == 0x61c;

	return !control && !layout && c != 0xfffe && c != 0xffff;
}

char *text_clean(const char *raw)
{
	char *clean = memory_resize(NULL, strlen(raw) + 1, 4);
	size_t used = 0;

	while (*raw) {
		uint32_t character;
		size_t length = text_decode(raw, &character);

		if (length && is_plain(character)) {
			memcpy(clean + used, raw, length);
			used += length;
			raw += length;
		} else {
			used += (size_t)snprintf(clean + used, 5, "\\x%02x", (unsigned char)*raw++);
		}
	}
	clean[used] = '\0';
	return memory_resize(clean, used + 1, 1);
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

/* FNV-1a */
uint64_t text_hash(const char *text, size_t length, uint64_t seed)
{
	uint64_t hash = 0xcbf29ce484222325ULL + seed * 0x9e3779b97f4a7c15ULL;

	for (size_t i = 0; i < length; i++)
		hash = (hash ^ (unsigned char)text[i]) * 0x100000001b3ULL;
	return hash;
}

const char *text_file_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

char *text_folder(const char *path)
{
	return string_format("%.*s.", (int)(text_file_name(path) - path), path);
}

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t text_distance(const char *a, const char *b)
{
	size_t row[128], length = strlen(b);

	if (length >= ARRAY_SIZE(row) || strlen(a) >= ARRAY_SIZE(row))
		return SIZE_MAX;
	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t replace = diagonal + !same_letter(*a, b[j - 1]);

			diagonal = row[j];
			row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

int text_fuzzy_score(const char *query, const char *text)
{
	int gaps = 0;
	const char *at = text;

	for (const char *wanted = query; *wanted; wanted++, at++) {
		const char *from = at;

		while (*at && !same_letter(*at, *wanted))
			at++;
		if (!*at)
			return -1;
		gaps += at != from;
	}

	const char *whole = strcasestr(text, query);
	int brevity = 999 - (int)strnlen(text, 999);

	if (whole)
		return (whole == text ? 200000 : 100000) + brevity;
	return (99 - MIN(gaps, 99)) * 1000 + brevity;
}
