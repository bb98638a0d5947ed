/* An ELF file's debug information: lines and inlined calls, as a report would ask for them. */
#include "fuzz.h"

#include "binary/inlined_calls.h"
#include "binary/source_reader.h"

#define MAX_FUNCTIONS 20
#define PLACES_PER_FUNCTION 8

static bool always(void *context)
{
	(void)context;
	return true;
}

static void read_sources(struct module *module)
{
	const char *obstacle;
	struct source_reader *reader = source_reader_open(module, &obstacle);
	source_frame_list frames = { 0 };

	for (size_t i = 0; reader && i < MIN(module->functions.count, MAX_FUNCTIONS); i++) {
		const struct function *function = &module->functions.items[i];

		for (uint64_t place = 0; place < PLACES_PER_FUNCTION; place++) {
			source_reader_find(reader,
					   function->start +
						   function->size * place / PLACES_PER_FUNCTION,
					   !place, &frames);
			if (frames.count > MAX_INLINE_DEPTH)
				abort();
			source_frames_clear(&frames);
		}
	}
	vec_free(&frames);
	source_reader_close(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	string_list warnings = { 0 };
	struct module_store *store = module_store_create(runtimes);
	struct module *module =
		module_store_add_file(store, (struct file_key){ 1, 1 }, fuzz_file(data, size),
				      "input", &(struct module_options){ .warnings = &warnings })
			->module;

	if (module)
		read_sources(module);
	free(inlined_calls_explain(store, &(struct pattern){ .text = "*r", .glob = "*r" }, always,
				   NULL));
	module_store_destroy(store);
	string_list_free(&warnings);
	return 0;
}
