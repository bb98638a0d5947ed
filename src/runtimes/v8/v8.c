/* V8, which runs JavaScript in Node.js and Chrome. Its generated code is named by its perf map. */
#include "runtimes/runtime.h"

#include "base/text.h"
#include "binary/module.h"

static void recognise(struct module *module)
{
	vec_each(function, &module->functions) {
		const char *symbol = function->symbol;

		if (symbol && symbol[0] == 'B' && text_starts_with(symbol, "Builtins_")) {
			function->flags |= FUNCTION_IS_COPIED;
			module->is_library = true;
		}
	}
}

const struct runtime v8_runtime = { .recognise = recognise };
