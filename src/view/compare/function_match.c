#include "view/compare/function_match.h"

#include <string.h>

#include "base/text.h"

/* Each try pairs off what the stricter ones have left. */
enum strictness {
	BY_OFFSET,
	BY_SYMBOL,
	BY_STEM, /* the symbol without the suffixes of a compiler's clone */
	BY_NAME, /* for Rust, whose symbols hold a hash that changes with every build */
	STRICTNESSES
};

struct side {
	info_list functions;
	const char *program;
	struct map paired; /* from its IDs to the other side's */
};

struct attempt {
	enum strictness strictness;
	bool ignores_versions; /* of modules */
};

static uint64_t hash_more(const char *text, uint64_t seed)
{
	return text ? text_hash(text, strlen(text), seed) : seed + 1;
}

/* Of a suffix such as ".isra.0" at the start of the text, or 0. Go's names have dots too. */
static size_t clone_suffix_length(const char *text)
{
	static const char *const starts[] = { ".part.",	    ".isra.", ".constprop.",
					      ".lto_priv.", ".llvm.", ".__uniq." };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		size_t length = strlen(starts[i]);

		if (text_starts_with(text, starts[i]) && strspn(text + length, "0123456789"))
			return length + strspn(text + length, "0123456789");
	}
	return 0;
}

static uint64_t hash_stem(const char *text, uint64_t seed)
{
	char *stem = string_copy(text ? text : ""), *to = stem;

	for (const char *at = stem; *at;) {
		size_t skipped = *at == '.' ? clone_suffix_length(at) : 0;

		if (skipped)
			at += skipped;
		else
			*to++ = *at++;
	}

	uint64_t hash = text_hash(stem, (size_t)(to - stem), seed);

	free(stem);
	return hash;
}

/* Any main program is like any other, and libz.so.1.2 is like libz.so.1.3 or libz-5f3a.so. */
static uint64_t hash_module_kind(const char *module, const char *program, uint64_t seed)
{
	if (!module || strcmp(module, program) == 0)
		return seed + !module;
	return text_hash(module, strcspn(module, ".-"), seed);
}

/* As Rust's symbols have, which changes with each build. */
static bool has_build_hash(const char *symbol)
{
	return symbol && (text_starts_with(symbol, "_R") ||
			  (text_starts_with(symbol, "_ZN") && strstr(symbol, "17h")));
}

static uint64_t identity(const struct function_info *info, const struct side *side,
			 struct attempt attempt)
{
	uint64_t hash = attempt.ignores_versions
				? hash_module_kind(info->module, side->program, info->kind)
				: hash_more(info->module, info->kind);

	if (attempt.strictness <= BY_SYMBOL)
		hash = hash_more(info->symbol, hash_more(info->name, hash));
	else if (attempt.strictness == BY_NAME && has_build_hash(info->symbol))
		hash = hash_stem(info->name, hash);
	else /* The symbol keeps C++ overloads apart. */
		hash = hash_stem(info->symbol, hash_stem(info->name, hash));
	return attempt.strictness == BY_OFFSET ? hash ^ info->offset : hash;
}

static int compare_by_offset(const void *first, const void *second)
{
	const struct function_info *a = *(struct function_info *const *)first,
				   *b = *(struct function_info *const *)second;

	return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->id, b->id);
}

static struct side list_side(const struct history *history)
{
	struct side side = { .program = history->run.program };

	map_each(entry, &history->catalog.functions)
		vec_push(&side.functions, &((const struct function_record *)entry->pointer)->info);
	vec_sort(&side.functions, compare_by_offset);
	return side;
}

uint64_t match_next_twin(struct map *seen, uint64_t key)
{
	uint64_t count = map_get(seen, key) + 1;

	map_put(seen, key, count);
	return map_mix(key) + count;
}

static void pair_off(struct side *old, struct side *new, struct attempt attempt)
{
	struct map offered = { 0 }, seen = { 0 };

	vec_each(info, &new->functions)
		if (!map_get(&new->paired, (*info)->id))
			map_put(&offered, match_next_twin(&seen, identity(*info, new, attempt)),
				(*info)->id);
	map_clear(&seen);
	vec_each(info, &old->functions) {
		if (map_get(&old->paired, (*info)->id))
			continue;

		uint64_t id =
			map_get(&offered, match_next_twin(&seen, identity(*info, old, attempt)));

		map_put(&old->paired, (*info)->id, id);
		map_put(&new->paired, id, (*info)->id);
	}
	map_free(&offered);
	map_free(&seen);
}

info_list function_match(const struct history *earlier, const struct history *newer,
			 struct map *pairs)
{
	struct side old = list_side(earlier), new = list_side(newer);
	info_list left = { 0 };

	for (int ignores_versions = 0; ignores_versions < 2; ignores_versions++)
		for (int strictness = 0; strictness < STRICTNESSES; strictness++)
			pair_off(&old, &new, (struct attempt){ strictness, ignores_versions });
	vec_each(info, &old.functions)
		if (!map_get(&old.paired, (*info)->id))
			vec_push(&left, *info);
	*pairs = old.paired;
	map_free(&new.paired);
	vec_free(&old.functions);
	vec_free(&new.functions);
	return left;
}
