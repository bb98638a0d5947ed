#include "binary/names.h"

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
const char *names_clone_suffix(const char *symbol)
{
	static const char *const suffixes[] = { ".part.",     ".isra.", ".constprop.",
						".lto_priv.", ".llvm.", ".__uniq." };

	for (const char *dot = strchr(symbol, '.'); dot; dot = strchr(dot + 1, '.')) {
		for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
			if (dot > symbol && text_starts_with(dot, suffixes[i]) &&
			    strspn(dot + strlen(suffixes[i]), "0123456789"))
				return dot;
		}
	}
	return NULL;
}

char *names_plain(const char *symbol)
{
	const char *suffix = names_clone_suffix(symbol);
	char *base = string_copy(symbol);

	if (suffix)
		base[suffix - symbol] = '\0';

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

	if (!symbol)
		return string_format("%s+0x%" PRIx64, module->name,
				     module_offset(module, function->start));

	const char *suffix = function->is_beside_original ? names_clone_suffix(symbol) : NULL;
	char *plain = names_plain(symbol);

	if (!suffix)
		return plain;

	char *name = string_format("%s%s", plain, suffix);

	free(plain);
	return name;
}
