#include "binary/names.h"

#include <inttypes.h>
#include <setjmp.h>
#include <string.h>

#include <libiberty/demangle.h>

#include "base/text.h"

/* Back references let a short symbol expand to gigabytes. */
#define MAX_DEMANGLED_LENGTH 32768
/* The library's own limit, which it keeps because it works on the stack. */
#define SHORT_SYMBOL_LENGTH 1024
#define MAX_SYMBOL_LENGTH 16384

struct demangling {
	const char *symbol;
	int options;
	bool has_succeeded;
	char text[MAX_DEMANGLED_LENGTH];
	size_t length;
	jmp_buf too_long;
};

static void append(const char *piece, size_t length, void *context)
{
	struct demangling *job = context;

	if (length >= sizeof(job->text) - job->length)
		longjmp(job->too_long, 1);
	memcpy(job->text + job->length, piece, length);
	job->length += length;
}

static bool try_demanglers(struct demangling *job, int cpp_options)
{
	if (setjmp(job->too_long))
		return false;
	/* Rust's older symbols are valid C++ symbols too, so Rust goes first. */
	job->length = 0;
	if (rust_demangle_callback(job->symbol, job->options, append, job))
		return true;
	job->length = 0;
	return cplus_demangle_v3_callback(job->symbol, job->options | cpp_options, append, job);
}

static void *run_without_limit(void *context)
{
	struct demangling *job = context;

	job->has_succeeded = try_demanglers(job, DMGL_NO_RECURSE_LIMIT);
	return NULL;
}

/*
 * The library's tables grow with the square of a hostile symbol's length, and its recursion with
 * the length. So a long symbol gets a thread whose stack has room for that, and is hardly touched.
 */
static bool try_on_large_stack(struct demangling *job, size_t length)
{
	pthread_attr_t attributes;
	pthread_t thread;

	job->has_succeeded = false;
	pthread_attr_init(&attributes);
	if (pthread_attr_setstacksize(&attributes,
				      (4 << 20) + 1024 * length + 4 * length * length) == 0 &&
	    pthread_create(&thread, &attributes, run_without_limit, job) == 0)
		pthread_join(thread, NULL);
	pthread_attr_destroy(&attributes);
	return job->has_succeeded;
}

bool names_is_mangled(const char *name)
{
	return text_starts_with(name, "_Z") || text_starts_with(name, "_R");
}

static char *demangle(const char *symbol, int options)
{
	size_t length = names_is_mangled(symbol) ? strlen(symbol) : 0;
	struct demangling job;

	job.symbol = symbol;
	job.options = options;
	if (!length || length > MAX_SYMBOL_LENGTH ||
	    !(length <= SHORT_SYMBOL_LENGTH ? try_demanglers(&job, 0)
					    : try_on_large_stack(&job, length)))
		return string_copy(symbol);
	job.text[job.length] = '\0';
	return string_copy(job.text);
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

/* A C++ coroutine is compiled into several functions, which demangle to one name. */
static const char *find_coroutine_suffix(const char *symbol)
{
	static const char *const suffixes[] = { ".actor", ".resume", ".destroy", ".cleanup" };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes) && names_is_mangled(symbol); i++)
		if (strstr(symbol, suffixes[i]))
			return suffixes[i];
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

	if (!suffix && !strchr(plain, '.'))
		suffix = find_coroutine_suffix(symbol);
	if (!suffix)
		return plain;

	char *name = string_format("%s%s", plain, suffix);

	free(plain);
	return name;
}
