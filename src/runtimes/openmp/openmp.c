#include "runtimes/openmp/openmp.h"

#include "model/openmp.h"

enum role {
	ROLE_WORK = 1,
	ROLE_RUNTIME,
	ROLE_YIELD,
};

void spinning_free(struct spinning *spinning)
{
	map_free(&spinning->roles);
	vec_free(&spinning->frames);
}

static enum role role_of(struct spinning *spinning, uint32_t id)
{
	enum role role = (enum role)map_get(&spinning->roles, id);

	if (role)
		return role;

	const struct function *function;
	const struct module *module = module_store_find_id(spinning->modules, id, &function);
	const char *symbol = function ? function->symbol : NULL;

	role = ROLE_WORK;
	if (module && is_openmp_runtime(module->name, symbol))
		role = ROLE_RUNTIME;
	else if (symbol && text_ends_with(symbol, "sched_yield"))
		role = ROLE_YIELD;
	map_put(&spinning->roles, id, role);
	return role;
}

void spinning_mark(struct spinning *spinning, struct stack *stack)
{
	size_t inner =
		stack->count > 1 && role_of(spinning, stack->frames[0].function) == ROLE_YIELD;

	if (!stack->count || role_of(spinning, stack->frames[inner].function) != ROLE_RUNTIME)
		return;
	spinning->frames.count = 0;
	vec_push(&spinning->frames, { .function = OPENMP_SPINNING });
	for (size_t i = 0; i < stack->count; i++)
		vec_push(&spinning->frames, stack->frames[i]);
	stack->frames = spinning->frames.items;
	stack->count++;
}
