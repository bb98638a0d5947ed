#include "target/names.h"

#include <inttypes.h>
#include <setjmp.h>
#include <string.h>

#include <libiberty/demangle.h>

#include "base/text.h"

/* Back references let a short symbol expand to gigabytes. */
#define MAX_DEMANGLED_LENGTH 32768

struct output {
	char text[MAX_DEMANGLED_LENGTH];
	size_t length;
	jmp_buf too_long;
};

static void append(const char *piece, size_t length, void *context)
{
	struct output *output = context;

	if (length >= sizeof(output->text) - output->length)
		longjmp(output->too_long, 1);
	memcpy(output->text + output->length, piece, length);
	output->length += length;
}

static bool run_demanglers(const char *symbol, int options, struct output *output)
{
	if (setjmp(output->too_long))
		return false;
	/* Rust's older symbols are valid C++ symbols too, so Rust goes first. */
	output->length = 0;
	if (rust_demangle_callback(symbol, options, append, output))
		return true;
	output->length = 0;
	return cplus_demangle_v3_callback(symbol, options, append, output);
}

static char *demangle(const char *symbol, int options)
{
	struct output output;

	if ((!text_starts_with(symbol, "_Z") && !text_starts_with(symbol, "_R")) ||
	    !run_demanglers(symbol, options, &output))
		return string_copy(symbol);
	output.text[output.length] = '\0';
	return string_copy(output.text);
}

/* Go names have dots too, so a clone's suffix must be a known word and then a number. */
static void cut_clone_suffix(char *symbol)
{
	static const char *const suffixes[] = { ".part.",     ".isra.", ".constprop.",
						".lto_priv.", ".llvm.", ".__uniq." };

	for (char *dot = strchr(symbol, '.'); dot; dot = strchr(dot + 1, '.')) {
		for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
			if (dot > symbol && text_starts_with(dot, suffixes[i]) &&
			    strspn(dot + strlen(suffixes[i]), "0123456789")) {
				*dot = '\0';
				return;
			}
		}
	}
}

char *names_plain(const char *symbol)
{
	char *base = string_copy(symbol);

	cut_clone_suffix(base);

	char *name = demangle(base, DMGL_ANSI);

	free(base);
	return name;
}

char *names_full(const char *symbol)
{
	return demangle(symbol, DMGL_ANSI | DMGL_PARAMS);
}

char *names_of_function(const struct module *module, const struct function *function)
{
	const char *symbol = function->symbol;

	if (symbol)
		return names_plain(symbol);
	return string_format("%s+0x%" PRIx64, module->name, module_offset(module, function->start));
}
