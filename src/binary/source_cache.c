#include "binary/source_cache.h"

#include <string.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/system/files.h"
#include "base/text.h"
#include "binary/source_reader.h"

/* Past either, all readers are closed. A row takes about 60 bytes. */
#define MAX_READERS 16
#define MAX_LINE_ROWS 1000000
/* For one module in all. Damaged debug information could otherwise hold up the end of a run. */
#define MAX_READING_TIME MINUTE

struct cached_module {
	struct module *module;	      /* NULL if its file was not found */
	struct source_reader *reader; /* NULL while it is closed */
	const char *obstacle;
	uint32_t revision; /* of the module, when `reader` and `obstacle` were set */
	uint64_t spent_ns;
};

struct source_cache {
	pthread_mutex_t lock;
	const struct module_store *store; /* without one, the cache owns its modules */
	const string_list *debug_dirs;
	struct map modules; /* by the hash of a path and a build ID, to struct cached_module */
	size_t readers;
	size_t line_rows;
};

static struct module *open_module(const struct source_cache *cache, const struct module_info *info)
{
	string_list warnings = { 0 };
	const struct module_options options = { .root = "/",
						.debug_dirs = cache->debug_dirs,
						.warnings = &warnings };
	int fd = info->build_id ? open_regular_file(info->path) : -1;
	struct module *module = fd >= 0 ? module_open(fd, info->path, &options) : NULL;

	string_list_free(&warnings);
	if (!module || strcmp(module->build_id, info->build_id) == 0)
		return module;
	module_close(module);
	return NULL;
}

/* Two builds that have one path and no build ID cannot be told apart, so neither is used. */
static struct module *find_in_store(const struct module_store *store,
				    const struct module_info *info)
{
	struct module *found = NULL;
	size_t count = 0;

	for (size_t i = 0; i < module_store_count(store); i++) {
		struct module *module = module_store_at(store, i);

		if (strcmp(module->build_id, info->build_id ? info->build_id : "") != 0)
			continue;

		char *path = text_clean(module->path);

		if (strcmp(path, info->path) == 0 && !count++)
			found = module;
		free(path);
	}
	return count == 1 || info->build_id ? found : NULL;
}

static struct cached_module *find_module(struct source_cache *cache, const struct module_info *info)
{
	const char *id = info->build_id ? info->build_id : "";
	uint64_t key =
		text_hash(info->path, strlen(info->path), text_hash(id, strlen(id), info->number));
	struct cached_module *cached = map_get_pointer(&cache->modules, key);

	if (cached)
		return cached;
	cached = NEW(struct cached_module);
	cached->module =
		cache->store ? find_in_store(cache->store, info) : open_module(cache, info);
	map_put_pointer(&cache->modules, key, cached);
	return cached;
}

static void close_reader(struct source_cache *cache, struct cached_module *cached)
{
	if (!cached->reader)
		return;
	cache->readers--;
	cache->line_rows = saturating_sub(cache->line_rows, source_reader_size(cached->reader));
	source_reader_close(cached->reader);
	cached->reader = NULL;
}

static void close_readers(struct source_cache *cache)
{
	map_each(entry, &cache->modules)
		close_reader(cache, entry->pointer);
}

/* A download can bring debug information that was not there at the last try. */
static void open_reader(struct source_cache *cache, struct cached_module *cached)
{
	if (cached->reader || (cached->obstacle && cached->revision == cached->module->revision))
		return;
	if (cache->readers >= MAX_READERS)
		close_readers(cache);
	cached->revision = cached->module->revision;
	cached->reader = source_reader_open(cached->module, &cached->obstacle);
	cache->readers += cached->reader != NULL;
}

static uint64_t address_of(const struct module *module, uint64_t offset)
{
	vec_each(segment, &module->segments)
		if (segment->executable && offset - segment->offset < segment->size)
			return offset - segment->offset + segment->address;
	return 0;
}

static const char *find_locked(struct source_cache *cache, struct source_question question,
			       source_frame_list *frames)
{
	struct cached_module *cached =
		question.module->path ? find_module(cache, question.module) : NULL;

	if (!cached || !cached->module)
		return "none were recorded, and that build of the file is not here";
	if (cached->spent_ns > MAX_READING_TIME)
		return "its debug information has taken over a minute to read";
	open_reader(cache, cached);
	if (!cached->reader)
		return cached->obstacle;

	size_t before = source_reader_size(cached->reader);
	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	bool was_full = cache->line_rows > MAX_LINE_ROWS;

	source_reader_find(cached->reader, address_of(cached->module, question.offset),
			   question.is_function_start, frames);
	cached->spent_ns += clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
	cache->line_rows += source_reader_size(cached->reader) - before;
	/* Only on the way to another unit, or one huge unit would be parsed for each question. */
	if (was_full && source_reader_size(cached->reader) > before)
		close_readers(cache);
	return NULL;
}

static const char *find(void *context, struct source_question question, source_frame_list *frames)
{
	struct source_cache *cache = context;

	pthread_mutex_lock(&cache->lock);

	const char *obstacle = find_locked(cache, question, frames);

	pthread_mutex_unlock(&cache->lock);
	return obstacle;
}

static struct source_finder create(const struct module_store *store, const string_list *debug_dirs)
{
	struct source_cache *cache = NEW(struct source_cache);

	pthread_mutex_init(&cache->lock, NULL);
	cache->store = store;
	cache->debug_dirs = debug_dirs;
	return (struct source_finder){ find, cache };
}

struct source_finder source_cache_of_store(const struct module_store *store)
{
	return create(store, NULL);
}

struct source_finder source_cache_of_files(const string_list *debug_dirs)
{
	return create(NULL, debug_dirs);
}

void source_cache_let_go(struct source_finder finder)
{
	struct source_cache *cache = finder.context;

	if (pthread_mutex_trylock(&cache->lock) != 0)
		return;
	map_each(entry, &cache->modules) {
		struct cached_module *cached = entry->pointer;

		if (cached->module && cached->module->is_let_go)
			close_reader(cache, cached);
	}
	pthread_mutex_unlock(&cache->lock);
}

void source_cache_destroy(struct source_finder finder)
{
	struct source_cache *cache = finder.context;

	if (!cache)
		return;
	close_readers(cache);
	map_each(entry, &cache->modules) {
		struct module *module = ((struct cached_module *)entry->pointer)->module;

		if (module && !cache->store)
			module_close(module);
	}
	map_free_values(&cache->modules);
	pthread_mutex_destroy(&cache->lock);
	free(cache);
}
