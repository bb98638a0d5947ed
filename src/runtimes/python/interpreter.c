#include "runtimes/python/interpreter.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"

/* Before 3.11 no variable has the version, so go by functions that each release added. */
static uint32_t find_older_version(struct module *module)
{
	static const struct {
		const char *function;
		uint32_t version;
	} additions[] = {
		{ "PyIter_Send", PYTHON_VERSION(3, 10) },
		{ "PyFrame_GetBack", PYTHON_VERSION(3, 9) },
		{ "PyConfig_Clear", PYTHON_VERSION(3, 8) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(additions); i++)
		if (module_find_global(module, additions[i].function))
			return additions[i].version;
	return 0;
}

void python_runtime_find(struct module *module, uint64_t runtime, uint64_t version)
{
	struct python_runtime *python = &module->python;
	const struct function *evaluator = module_find_global(
		module, runtime ? "_PyEval_EvalFrameDefault" : "PyEval_EvalFrameEx");

	if (!evaluator)
		return;
	*python = (struct python_runtime){
		.address = runtime,
		.evaluator = module_function_index(module, evaluator),
		.is_present = true,
		.is_embedded = fnmatch("*python[0-9]*", module->name, 0) != 0 &&
			       strcmp(module->name, "python") != 0,
	};
	if (version && module_read(module, version, &python->version, sizeof(python->version)))
		python->version &= PYTHON_VERSION(255, 255);
	else if (!version)
		python->version = find_older_version(module);
}

bool python_runtime_owns(const struct module *module, uint32_t id)
{
	uint32_t index = id - module->first_id;

	if (index > module->functions.count)
		return false;
	if (!module->python.is_embedded)
		return true;

	/* Only their names tell the interpreter's functions from the program's own. */
	const char *symbol =
		index < module->functions.count ? module->functions.items[index].symbol : NULL;

	return symbol && (text_starts_with(symbol, "Py") || text_starts_with(symbol, "_Py"));
}
