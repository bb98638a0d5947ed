/* Gives each distinct value of a function's argument a row. */
#ifndef ENGINE_SPLITS_H
#define ENGINE_SPLITS_H

#include "engine/describer.h"
#include "engine/inputs.h"
#include "model/value.h"
#include "process/space.h"

/* One function's. */
struct splits {
	uint32_t function;
	const struct value *value;
	struct map rows; /* a value's hash to its row's ID */
};

/* Returns the ID of a call's row. */
uint32_t splits_find(struct splits *splits, const struct arguments_record *arguments,
		     struct describer *describer, const struct effects *effects,
		     const region_list *regions);

#endif
