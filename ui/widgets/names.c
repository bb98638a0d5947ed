#include "ui/widgets/names.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"

/* A last part that is shorter than this, such as "run", says little without its class. */
#define TELLING_LENGTH 12
#define MAX_WORD_LENGTH 24
#define LEAST_MODULE_LENGTH 4

struct known_name {
	const char *whole;
	char *shortest;
};

/* Returns the length of noise at the start of the text. */
static size_t noise_at(const char *text)
{
	static const char *const noise[] = { "(anonymous namespace)::", "__cxx11::", "__1::",
					     "[abi:cxx11]" };

	for (size_t i = 0; i < ARRAY_SIZE(noise); i++)
		if (text_starts_with(text, noise[i]))
			return strlen(noise[i]);
	return 0;
}

static bool is_in_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || (c & 0x80);
}

/* 1 for a bracket that opens, -1 for one that closes, and 0 for "->" or an operator's symbol. */
static int bracket_at(const char *name, const char *at)
{
	const char *keyword = "operator", *symbol = at;
	size_t length = strlen(keyword);

	if (!*at || !strchr("<>()", *at) || (*at == '>' && at > name && at[-1] == '-'))
		return 0;
	if (symbol > name && symbol[-1] == *at)
		symbol--;
	if (strchr("<>", *at) && (size_t)(symbol - name) >= length &&
	    text_starts_with(symbol - length, keyword))
		return 0;
	return *at == '<' || *at == '(' ? 1 : -1;
}

/*
 * Empties the brackets that are nested deeper than `depth_kept`, and drops the scopes within the
 * others. Rust's "<Type as Trait>::method" starts with a bracket that holds no arguments.
 */
static char *prune(const char *name, int depth_kept)
{
	char *out = memory_zeroed(strlen(name) + 1, 1), *to = out;
	int depth = 0, kept = depth_kept + (name[0] == '<');

	for (const char *at = name; *at;) {
		int bracket = bracket_at(name, at);

		if (noise_at(at)) {
			at += noise_at(at);
			continue;
		}
		depth = MAX(depth + MIN(bracket, 0), 0);
		if (!depth && bracket < 0)
			kept = depth_kept;
		if (depth && depth <= kept && text_starts_with(at, "::") && is_in_word(to[-1])) {
			while (to > out && is_in_word(to[-1]))
				to--;
			at += 2;
			continue;
		}
		if (depth <= kept && !text_starts_with(at, " >"))
			*to++ = *at;
		depth += MAX(bracket, 0);
		at++;
	}
	*to = '\0';
	return out;
}

/* What follows the first "::" outside brackets, or NULL. */
static const char *after_scope(const char *name)
{
	int depth = 0;

	for (const char *at = name; *at; at++) {
		depth += bracket_at(name, at);
		if (depth <= 0 && text_starts_with(at, "::"))
			return at + 2;
	}
	return NULL;
}

/* "a::b::c::d" loses its outer scopes one by one. A Rust method keeps its type. */
static void drop_scopes(const struct canvas *canvas, char *name, int width)
{
	const char *start = name;

	for (const char *rest;
	     *start != '<' && canvas_measure(canvas, start) > width && (rest = after_scope(start));
	     start = rest) {
		/* A closure means nothing without the function that it is in. */
		if (*rest == '{' || (!after_scope(rest) && strcspn(rest, "<(") < TELLING_LENGTH))
			break;
	}
	memmove(name, start, strlen(start) + 1);
}

/* "<Type as Trait>::method" becomes "Type::method". */
static void drop_trait(char *name)
{
	const char *method = name[0] == '<' ? after_scope(name) : NULL;
	const char *as = method ? strstr(name, " as ") : NULL;

	if (!as || as > method)
		return;

	size_t type_length = (size_t)(as - name - 1);

	memmove(name, name + 1, type_length);
	memmove(name + type_length, method - 2, strlen(method - 2) + 1);
}

static char *shorten_scoped(const struct canvas *canvas, const char *name, int width)
{
	static const struct {
		int depth_kept;
		bool drops_scopes;
	} steps[] = { { INT_MAX - 1, false }, { 1, false }, { 1, true }, { 0, true } };
	char *text = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		free(text);
		text = prune(name, steps[i].depth_kept);
		if (steps[i].drops_scopes)
			drop_scopes(canvas, text, width);
		if (canvas_measure(canvas, text) <= width)
			return text;
	}
	drop_trait(text);
	/* In a flame graph's narrow boxes, a few letters of each part would say nothing. */
	for (const char *rest; width > 0 && width < TELLING_LENGTH && (rest = after_scope(text));)
		memmove(text, rest, strlen(rest) + 1);
	return text;
}

/* The brackets in Go's "(*Server).Serve" and Python's "load.<locals>.read" hold no arguments. */
static bool has_scopes_or_templates(const char *name)
{
	const char *bracket = strchr(name, '<');

	return strstr(name, "::") || (bracket && bracket > name && is_in_word(bracket[-1]));
}

/* A compiler's suffixes, as in "parse.isra.0.cold", are not scopes. They have numbers. */
static bool has_numbered_part(const char *name)
{
	while ((name = strchr(name, '.')))
		if (isdigit((unsigned char)*++name))
			return true;
	return false;
}

/* Python's "Loader.read.<locals>.parse" loses the marker, and then its outer scopes. */
static char *shorten_dotted(const struct canvas *canvas, const char *name, int width)
{
	const char *marker = ".<locals>";
	char *text = string_copy(name);

	for (char *at; (at = strstr(text, marker));)
		memmove(at, at + strlen(marker), strlen(at + strlen(marker)) + 1);
	for (const char *dot; canvas_measure(canvas, text) > width && (dot = strchr(text, '.')) &&
			      strlen(dot + 1) >= TELLING_LENGTH && !has_numbered_part(text) &&
			      !strchr(text, ' ');)
		memmove(text, dot + 1, strlen(dot + 1) + 1);
	return text;
}

static char *shorten_function(const struct canvas *canvas, const char *name, int width)
{
	const char *offset = strstr(name, "+0x");

	if (has_scopes_or_templates(name))
		return shorten_scoped(canvas, name, width);
	/* "libfoo.so.1.2+0x1234" is a function without a name, which its offset tells from others.
	 */
	if (offset && width > 0 && (int)strlen(offset) > width)
		return string_copy(name);
	if (offset) {
		size_t stem = strstr(name, ".so") ? strcspn(name, ".") : SIZE_MAX;
		int room = width - (int)strlen(offset);
		int length = room < LEAST_MODULE_LENGTH
				     ? 0
				     : MIN((int)MIN(stem, (size_t)(offset - name)), room);

		while (length && (name[length] & 0xc0) == 0x80)
			length--;
		return string_format("%.*s%s", length, name, offset);
	}

	/* Go's import path, or a program's folder. */
	const char *slash = memrchr(name, '/', strcspn(name, " ["));

	return shorten_dotted(canvas, slash && slash[1] ? slash + 1 : name, width);
}

/* Where the value of a split such as "query[SELECT 1]" begins, or else the end of the name. */
static const char *value_of(const char *name)
{
	bool may_have_one = text_ends_with(name, "]");
	int depth = 0;

	for (const char *at = name; may_have_one && *at; at++) {
		depth += bracket_at(name, at);
		if (*at == '[' && !depth && at > name && !noise_at(at))
			return at;
	}
	return name + strlen(name);
}

char *names_shorten(const struct canvas *canvas, const char *name, int width)
{
	if (canvas_measure(canvas, name) <= width)
		return string_copy(name);

	const char *value = value_of(name);
	char *function = string_format("%.*s", (int)(value - name), name);
	char *shorter = shorten_function(canvas, function, width - canvas_measure(canvas, value));
	char *text = string_format("%s%s", shorter, value);

	free(shorter);
	free(function);
	return text;
}

void name_set_add(struct name_set *set, const struct canvas *canvas, const char *name)
{
	vec_each(known, &set->names)
		if (known->whole == name)
			return;
	vec_push(&set->names, { name, names_shorten(canvas, name, 0) });
}

void name_set_free(struct name_set *set)
{
	vec_each(known, &set->names)
		free(known->shortest);
	vec_free(&set->names);
}

static size_t word_length(const char *word)
{
	size_t length = 0;

	while (is_in_word(word[length]))
		length++;
	return length;
}

/* The "c" of "a::b::c<d>". */
static const char *last_word_of_path(const char *word)
{
	while (text_starts_with(word + word_length(word), "::"))
		word += word_length(word) + 2;
	return word;
}

/* Where the first word of `name` starts in which it differs from `other`. */
static size_t first_difference(const char *name, const char *other)
{
	size_t at = 0;

	while (name[at] && name[at] == other[at])
		at++;
	if (is_in_word(name[at]) || is_in_word(other[at]))
		while (at && is_in_word(name[at - 1]))
			at--;

	const char *ours = last_word_of_path(name + at), *theirs = last_word_of_path(other + at);

	/* Between "std::vector" and "double", "std" says little. */
	if (word_length(ours) != word_length(theirs) ||
	    strncmp(ours, theirs, word_length(ours)) != 0)
		at = (size_t)(ours - name);
	while (name[at] && !is_in_word(name[at]))
		at++;
	return at;
}

static int compare_offsets(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* NULL if there are none. */
static char *join_words(const char *name, address_list *starts)
{
	char *joined = NULL;

	vec_sort(starts, compare_offsets);
	vec_each(start, starts) {
		const char *word = name + *start;
		int length = 0;

		while (is_in_word(word[length]) &&
		       (length < MAX_WORD_LENGTH || (word[length] & 0xc0) == 0x80))
			length++;
		if (!length || (start > starts->items && start[-1] == *start))
			continue;

		char *longer = string_format("%s%s%.*s", joined ? joined : "", joined ? "," : "",
					     length, word);

		free(joined);
		joined = longer;
	}
	return joined;
}

/* Whether two texts are the same, or would be once their middles were cut out to fit. */
static bool look_alike(const char *a, const char *b, int width)
{
	size_t a_length = strlen(a), b_length = strlen(b), room = (size_t)MAX(width, 1);
	size_t head = (size_t)FITTED_HEAD(MAX(width, 0)), tail = room - head - 1;

	if (a_length <= room || b_length <= room)
		return strcmp(a, b) == 0;
	return strncmp(a, b, head) == 0 && strcmp(a + a_length - tail, b + b_length - tail) == 0;
}

char *name_set_tell_apart(const struct name_set *set, const struct canvas *canvas, const char *name,
			  int width)
{
	if (canvas_measure(canvas, name) <= width)
		return NULL;

	char *shortest = names_shorten(canvas, name, 0),
	     *shown = names_shorten(canvas, name, width);
	address_list starts = { 0 };

	vec_each(rival, &set->names) {
		if (!look_alike(rival->shortest, shortest, width) ||
		    strcmp(rival->whole, name) == 0)
			continue;

		char *other = names_shorten(canvas, rival->whole, width);

		if (look_alike(other, shown, width) || strcmp(shown, shortest) == 0)
			vec_push(&starts, first_difference(name, rival->whole));
		free(other);
	}

	char *words = join_words(name, &starts);

	vec_free(&starts);
	free(shown);
	free(shortest);
	return words;
}
