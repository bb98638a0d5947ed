/*
 * OpenMP, as GCC, LLVM and Intel have it. Its library does next to nothing but wait, so a sample
 * that falls in one gets the frame [OpenMP spinning], which tells that time from work.
 */
#include "analysis/describer.h"
#include "base/text.h"
#include "bpf/records.h"

enum role {
	ROLE_WORK = 1,
	ROLE_RUNTIME,
	ROLE_YIELD,
};

struct openmp {
	const struct runtime_host *host;
	struct map roles; /* by function */
	frame_list frames;
};

static const struct runtime_row rows[] = {
	{ "[OpenMP spinning]",
	  "CPU time in an OpenMP runtime, which is nearly all spinning: at a barrier, or between "
	  "parallel regions.",
	  .is_spinning = true },
	{ 0 },
};

/* A shared library is often stripped, and a static one has no file of its own. */
static bool is_of_pool(const char *module, const char *symbol)
{
	return (module &&
		(text_starts_with(module, "libgomp") || text_starts_with(module, "libomp") ||
		 text_starts_with(module, "libiomp"))) ||
	       (symbol && (text_starts_with(symbol, "GOMP_") || text_starts_with(symbol, "gomp_") ||
			   text_starts_with(symbol, "__kmp")));
}

static void *create(const struct runtime_host *host)
{
	return memory_copy(&(struct openmp){ .host = host }, sizeof(struct openmp));
}

static void destroy(void *state)
{
	struct openmp *openmp = state;

	map_free(&openmp->roles);
	vec_free(&openmp->frames);
	free(openmp);
}

static enum role role_of(struct openmp *openmp, uint32_t id)
{
	enum role role = id < FIRST_GROUP_ID ? (enum role)map_get(&openmp->roles, id) : ROLE_WORK;

	if (role)
		return role;
	const struct function *function;
	const struct module *module = module_store_find_id(openmp->host->modules, id, &function);
	const char *symbol = function ? function->symbol : NULL;

	role = ROLE_WORK;
	if (module && is_of_pool(module->name, symbol))
		role = ROLE_RUNTIME;
	else if (symbol && text_ends_with(symbol, "sched_yield"))
		role = ROLE_YIELD;
	map_cache(&openmp->roles, id, role);
	return role;
}

static void edit_stack(void *state, const struct record *record, struct stack *stack)
{
	struct openmp *openmp = state;

	if (record->kind != RECORD_RUNNING || !stack->count)
		return;
	size_t inner = stack->count > 1 && role_of(openmp, stack->frames[0].function) == ROLE_YIELD;

	if (role_of(openmp, stack->frames[inner].function) != ROLE_RUNTIME)
		return;
	const struct function_info spinning = { .kind = KIND_OTHER, .name = (char *)rows->name };

	openmp->frames.count = 0;
	vec_push(&openmp->frames, { .function = describer_name(openmp->host->describer, &spinning,
							       &(struct name_ticket){ 0 }) });
	for (size_t i = 0; i < stack->count; i++)
		vec_push(&openmp->frames, stack->frames[i]);
	stack->frames = openmp->frames.items;
	stack->count++;
}

const struct runtime openmp_runtime = { .create = create,
					.destroy = destroy,
					.edit_stack = edit_stack,
					.rows = rows,
					.is_of_pool = is_of_pool };
