/* The one list of runtimes, and the questions that are asked of them all. */
#include "runtimes/runtime.h"

#define RUNTIMES(ROW) ROW(go) ROW(rust) ROW(python) ROW(v8) ROW(perf_map) ROW(openmp)

#define DECLARE(folder) extern const struct runtime folder##_runtime;
#define LIST(folder) &folder##_runtime,

RUNTIMES(DECLARE)

const struct runtime *const runtimes[] = { RUNTIMES(LIST) NULL };

const struct runtime *runtime_of_script(const struct function_info *info)
{
	each_runtime(runtime, info->language ? runtimes : NULL)
		if (runtime->language && function_is_in(info, runtime->language))
			return runtime;
	return NULL;
}

bool runtimes_can_trace(const struct function_info *info)
{
	return !info->language ||
	       (runtime_of_script(info) && runtime_of_script(info)->plan_watches);
}

const struct runtime_row *runtime_row_of(const struct function_info *info)
{
	each_runtime(runtime, info->kind == KIND_OTHER ? runtimes : NULL)
		for (const struct runtime_row *row = runtime->rows; row && row->name; row++)
			if (strcmp(row->name, info->name) == 0)
				return row;
	return NULL;
}

bool runtimes_have_in_pool(const struct function_info *info)
{
	each_runtime(runtime, runtimes)
		if (runtime->is_of_pool && runtime->is_of_pool(info->module, info->symbol))
			return true;
	return false;
}
