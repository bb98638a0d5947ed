/*
 * What a module has at an address. The readers of its tables use this while the module is still
 * being opened, so it depends on none of them.
 */
#include "binary/module.h"

#include <string.h>
#include <unistd.h>

const struct function *module_function_at(const struct module *module, uint64_t address)
{
	size_t low = 0, high = module->functions.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct function *function = &module->functions.items[middle];

		if (address < function->start)
			high = middle;
		else if (address - function->start >= function->size)
			low = middle + 1;
		else
			return function;
	}
	return NULL;
}

const struct function *module_find_global(struct module *module, const char *symbol)
{
	const struct function *found = NULL;

	pthread_mutex_lock(&module->lock);
	vec_each(name, &module->names)
		if (name->is_global && strcmp(name->symbol, symbol) == 0)
			found = &module->functions.items[name->function];
	pthread_mutex_unlock(&module->lock);
	return found;
}

uint64_t module_find_variable(const struct module *module, const char *symbol)
{
	vec_each(variable, &module->variables)
		if (strcmp(variable->symbol, symbol) == 0)
			return variable->address;
	return 0;
}

bool module_holds(const struct module *module, const struct runtime *runtime)
{
	each_runtime(held, module->runtimes)
		if (held == runtime)
			return true;
	return false;
}

void module_add_runtime(struct module *module, const struct runtime *runtime)
{
	for (size_t i = 0; i < MODULE_MAX_RUNTIMES && !module_holds(module, runtime); i++)
		if (!module->runtimes[i])
			module->runtimes[i] = runtime;
}

const struct segment *module_code_segment(const struct module *module, uint64_t address)
{
	vec_each(segment, &module->segments)
		if (segment->executable && address - segment->address < segment->size)
			return segment;
	return NULL;
}

uint64_t module_offset(const struct module *module, uint64_t address)
{
	const struct segment *segment = module_code_segment(module, address);

	return segment ? address - segment->address + segment->offset : 0;
}

static bool read_file(const struct module *module, off_t offset, void *to, size_t size)
{
	if (pread(module->fd, to, size, offset) == (ssize_t)size)
		return true;

	int fd = file_note_open(module->file_note);
	bool is_read = fd >= 0 && pread(fd, to, size, offset) == (ssize_t)size;

	if (fd >= 0)
		close(fd);
	return is_read;
}

bool module_read(const struct module *module, uint64_t address, void *to, size_t size)
{
	vec_each(segment, &module->segments) {
		uint64_t within = address - segment->address;

		if (within < segment->size && size <= segment->size - within)
			return read_file(module, (off_t)(segment->offset + within), to, size);
	}
	return false;
}
