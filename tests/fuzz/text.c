/* Text from a target or a user: maps lines, symbols, times and specifications. */
#include "fuzz.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "binary/names.h"
#include "engine/selection.h"
#include "process/maps.h"
#include "ui/labels.h"

static void check_clean(const char *text)
{
	char *clean = text_clean(text), *again = text_clean(clean);

	for (const char *at = clean; *at; at++)
		if ((uint8_t)*at < ' ')
			abort();
	if (strcmp(clean, again) != 0)
		abort();
	free(labels_shorten(clean));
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
	selection_free(&selection);
	free(name);
	free(text);
	return 0;
}
