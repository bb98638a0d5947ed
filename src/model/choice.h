#ifndef MODEL_CHOICE_H
#define MODEL_CHOICE_H

#include "base/memory.h"

/* A function that the user could pick. The list owns the names. */
struct choice {
	uint32_t function;
	char *name;
	char *module;
};

typedef VEC(struct choice) choice_list;

static inline void choice_list_free(choice_list *choices)
{
	vec_each(choice, choices) {
		free(choice->name);
		free(choice->module);
	}
	vec_free(choices);
}

#endif
