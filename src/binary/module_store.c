#include "binary/module_store.h"

#include <unistd.h>

#include "base/system/files.h"
#include "binary/module_files.h"
#include "model/stack.h"

#define MAX_FUNCTION_ID (1U << 30)

struct module_store {
	struct map files; /* to struct stored_file */
	const struct runtime *const *runtimes;
	uint32_t next_id;
	/* Only ever appended to, so that readers need no lock. */
	struct module *modules[MAX_MODULES];
	_Atomic size_t count;
};

struct module_store *module_store_create(const struct runtime *const *known)
{
	struct module_store *store = NEW(struct module_store);

	store->runtimes = known;
	store->next_id = FIRST_FUNCTION_ID;
	return store;
}

void module_store_destroy(struct module_store *store)
{
	if (!store)
		return;
	for (size_t i = 0; i < store->count; i++)
		module_close(store->modules[i]);
	map_free_values(&store->files);
	free(store);
}

uint64_t module_file_stamp(const struct module *module)
{
	uint64_t stamp = module ? file_stamp(module->fd) : 0;
	const struct file_note *note = module ? module->file_note : NULL;

	return stamp || !note ? stamp : file_note_stamp(note);
}

static uint64_t hash_key(struct file_key key)
{
	return map_mix(key.inode) + key.device;
}

const struct stored_file *module_store_find_file(const struct module_store *store,
						 struct file_key key)
{
	const struct stored_file *file = map_get_pointer(&store->files, hash_key(key));

	if (!file || (file->module && file->module->is_let_go))
		return NULL;
	return file->stamp == module_file_stamp(file->module) ? file : NULL;
}

static struct module *add_module(struct module_store *store, int fd, const char *path,
				 const struct module_options *options)
{
	if (store->count == MAX_MODULES || store->next_id >= MAX_FUNCTION_ID) {
		vec_push(options->warnings,
			 string_format(
				 "%s is past the limit of %d modules, so its code has no names",
				 path, MAX_MODULES));
		close(fd);
		return NULL;
	}

	struct module_options with_runtimes = *options;

	with_runtimes.runtimes = store->runtimes;
	struct module *module = module_open(fd, path, &with_runtimes);

	if (module) {
		module->first_id = store->next_id;
		store->next_id += (uint32_t)module->functions.count + 1;
		store->modules[store->count] = module;
		store->count++;
	}
	return module;
}

const struct stored_file *module_store_add_file(struct module_store *store, struct file_key key,
						int fd, const char *path,
						const struct module_options *options)
{
	struct stored_file *file = map_get_pointer(&store->files, hash_key(key));

	if (file && file->module && fd >= 0 && file->stamp == file_stamp(fd) &&
	    module_take_back(file->module, fd))
		return file;
	free(file);
	file = NEW(struct stored_file);
	file->module = fd >= 0 ? add_module(store, fd, path, options) : NULL;
	file->stamp = module_file_stamp(file->module);
	map_put_pointer(&store->files, hash_key(key), file);
	return file;
}

void module_store_list_unused(const struct module_store *store, const struct map *used,
			      module_list *unused)
{
	for (size_t i = 0; i < store->count; i++) {
		struct module *module = store->modules[i];

		if (!module->is_let_go && !module->in_memory && !map_get(used, (uintptr_t)module))
			vec_push(unused, module);
	}
}

size_t module_store_count(const struct module_store *store)
{
	return store->count;
}

struct module *module_store_at(const struct module_store *store, size_t index)
{
	return store->modules[index];
}

struct module *module_store_find_id(const struct module_store *store, uint32_t id,
				    const struct function **function)
{
	size_t low = 0, high = store->count;

	*function = NULL;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		struct module *module = store->modules[middle];

		if (id < module->first_id) {
			high = middle;
		} else if (id - module->first_id > module->functions.count) {
			low = middle + 1;
		} else {
			if (id - module->first_id < module->functions.count)
				*function = &module->functions.items[id - module->first_id];
			return module;
		}
	}
	return NULL;
}
