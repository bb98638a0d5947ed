/* Text from a target or a user: maps lines, symbols, times and specifications. */
#include "fuzz.h"

#include <string.h>

#include "analysis/selection.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/names.h"
#include "model/sql.h"
#include "process/maps.h"
#include "ui/widgets/names.h"

static void tell_from_its_halves(const char *name)
{
	const struct canvas canvas = { .is_utf8 = true };
	size_t half = strlen(name) / 2;
	char *start = string_format("%.*s", (int)half, name);
	struct name_set set = { 0 };

	name_set_add(&set, &canvas, start);
	name_set_add(&set, &canvas, name + half);
	free(name_set_tell_apart(&set, &canvas, name, 20));
	free(name_set_tell_apart(&set, &canvas, start, 20));
	name_set_free(&set);
	free(start);
}

static void check_clean(const char *text)
{
	char *clean = text_clean(text), *again = text_clean(clean);

	for (const char *at = clean; *at; at++)
		if ((uint8_t)*at < ' ')
			abort();
	if (strcmp(clean, again) != 0)
		abort();
	tell_from_its_halves(clean);
	free(clean);
	free(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = memcpy(memory_zeroed(size + 1, 1), data, size), *name = names_plain(text);
	struct selection selection = { 0 };
	struct mapping mapping;
	struct error error;
	uint64_t ns;

	check_clean(name);
	units_parse_duration(text, &ns);
	for (enum rule_kind kind = RULE_FUNCTION; kind <= RULE_SPLIT; kind++)
		selection_add(&selection, kind, text, &error);
	vec_each(pattern, &selection.patterns)
		pattern_matches_module(pattern, "libc-2.36.so", false);
	if (maps_parse_line(text, &mapping) && mapping.start >= mapping.end)
		abort();
	sql_remove_literals(text);
	if (strlen(text) > size)
		abort();
	selection_free(&selection);
	free(name);
	free(text);
	return 0;
}
