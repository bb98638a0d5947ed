/* Opens a module: reads its segments and tables, and builds its list of functions from them. */
#include "binary/module.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "binary/debug_file.h"
#include "binary/dynamic.h"
#include "binary/eh_frame.h"
#include "binary/symbols.h"

#define ADDRESS_LIMIT ((uint64_t)1 << 57)

static void warn(const struct module *module, const struct module_options *options,
		 const char *problem)
{
	vec_push(options->warnings, string_format("%s: %s", module->path, problem));
}

static void read_segments(struct module *module, uint64_t file_size)
{
	GElf_Phdr header;

	for (int i = 0; i < MODULE_MAX_SEGMENTS && gelf_getphdr(module->elf, i, &header); i++) {
		if (header.p_type != PT_LOAD || header.p_vaddr >= ADDRESS_LIMIT ||
		    header.p_offset >= file_size)
			continue;
		vec_push(&module->segments,
			 { .address = header.p_vaddr,
			   .offset = header.p_offset,
			   .size = MIN(header.p_filesz, file_size - header.p_offset),
			   .executable = header.p_flags & PF_X,
			   .writable = header.p_flags & PF_W });
	}
}

static void read_debug_symbols(struct module *module, struct symbol_table *table)
{
	Elf *elf = elf_file_open(module->debug_fd);

	if (elf)
		symbols_read(module, elf, table);
	elf_end(elf);
}

static void read_all_symbols(struct module *module, const struct module_options *options,
			     struct symbol_table *table)
{
	/* A handle of its own, so that the raw tables are freed afterwards. */
	Elf *elf = elf_file_open(module->fd);
	bool is_sound = !elf || symbols_read(module, elf, table);

	if (!module->has_symbol_table)
		is_sound &= symbols_read_exported(module, table);
	if (!is_sound)
		warn(module, options,
		     "its symbol table is damaged, so some functions have no name");
	elf_end(elf);

	/* `strip --strip-debug` leaves the symbols, but not the lines or .debug_frame. */
	if (!module->in_memory &&
	    (!module->has_symbol_table ||
	     !elf_file_section(module->elf, ".debug_info", &(GElf_Shdr){ 0 })))
		module->debug_fd = debug_file_find(module, options);
	if (module->debug_fd >= 0 && !module->has_symbol_table)
		read_debug_symbols(module, table);
	if (module->has_symbol_table)
		return;

	byte_list image = { 0 };

	if (debug_file_unpack_embedded(module->elf, &image)) {
		elf = elf_file_open_memory(image.items, image.count);
		if (elf)
			symbols_read(module, elf, table);
		elf_end(elf);
	}
	vec_free(&image);
}

static void read_debug_frame(struct module *module, const struct module_options *options,
			     struct symbol_table *table)
{
	if (!debug_frame_open(&module->debug_frame, module->fd) && module->debug_fd >= 0)
		debug_frame_open(&module->debug_frame, module->debug_fd);
	if (!eh_frame_read_debug(module, table))
		warn(module, options,
		     "its .debug_frame is damaged, so some call paths are incomplete");
}

static void recognise_runtimes(struct module *module)
{
	each_runtime(runtime, module->known_runtimes)
		if (runtime->recognise)
			runtime->recognise(module);
}

static void read_functions(struct module *module, const struct module_options *options)
{
	struct symbol_table table = { 0 };
	size_t sections = 0;
	GElf_Ehdr header;

	gelf_getehdr(module->elf, &header);
	module->entry = header.e_entry;
	if (header.e_shnum && (elf_getshdrnum(module->elf, &sections) != 0 || !sections))
		warn(module, options,
		     "its section table is cut off, so only its exported functions have names");
	if (!eh_frame_read(module, &table))
		warn(module, options,
		     "its .eh_frame is damaged, so some call paths are incomplete");

	const char *damage = NULL;

	each_runtime(runtime, module->known_runtimes)
		if (runtime->add_functions && !damage && !module->runtime_table.size)
			damage = runtime->add_functions(module, &table);
	if (damage)
		warn(module, options, damage);
	read_all_symbols(module, options, &table);
	/* A .debug_frame would pass managed functions off as plain ones. */
	if (!damage && !module->runtime_table.size)
		read_debug_frame(module, options, &table);
	symbols_build_functions(module, &table);
	/* Symbols may give their bounds, but calls cannot be followed on a stack that moves. */
	vec_each(function, &module->functions)
		if (damage && !(function->flags & (FUNCTION_HAS_FRAME_INFO | FUNCTION_IS_STUBS)))
			function->flags |= FUNCTION_MAY_BE_MANAGED;
	symbols_name_functions(module, &table);
	vec_assign(&module->variables, table.variables.items, table.variables.count);
	recognise_runtimes(module);
	symbols_free(&table);
}

static bool has_elf_magic(int fd)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

struct module *module_open(int fd, const char *path, const struct module_options *options)
{
	struct module *module = NEW(struct module);
	struct stat status;

	module->fd = fd;
	module->debug_fd = -1;
	module->path = string_copy(path);
	module->name = text_file_name(module->path);
	module->known_runtimes = options->runtimes;
	module->in_memory = path[0] == '[';
	pthread_mutex_init(&module->lock, NULL);
	pthread_mutex_init(&module->cfi_lock, NULL);
	module->elf = elf_file_open(fd);
	if (module->elf && fstat(fd, &status) == 0)
		read_segments(module, (uint64_t)status.st_size);
	if (!module->segments.count) {
		/* JIT compilers map files of bare code, which is no cause for a warning. */
		if (has_elf_magic(fd))
			warn(module, options,
			     "not a sound " ARCH_NAME " ELF file, so its code has no names");
		module_close(module);
		return NULL;
	}
	elf_file_build_id(module->elf, module->build_id);
	dynamic_read(module);
	read_functions(module, options);
	return module;
}

static void free_aliases(struct alias *alias)
{
	for (struct alias *next; alias; alias = next) {
		next = alias->next;
		free(alias);
	}
}

void module_close(struct module *module)
{
	if (module->cfi)
		dwarf_cfi_end(module->cfi);
	debug_frame_close(&module->debug_frame);
	elf_end(module->elf);
	close(module->fd);
	if (module->debug_fd >= 0)
		close(module->debug_fd);
	pthread_mutex_destroy(&module->lock);
	pthread_mutex_destroy(&module->cfi_lock);
	string_list_free(&module->string_tables);
	vec_free(&module->names);
	vec_each(function, &module->functions)
		free_aliases(function->aliases);
	vec_free(&module->functions);
	vec_free(&module->segments);
	vec_free(&module->variables);
	free(module->runtime_notes);
	free(module->file_note);
	free(module->debug_file_note);
	free(module->path);
	free(module);
}

static void add_debug_frame(struct module *module, int fd)
{
	struct debug_frame frame;

	if (module->runtime_table.size || !debug_frame_open(&frame, fd))
		return;
	pthread_mutex_lock(&module->cfi_lock);
	debug_frame_close(&module->debug_frame);
	module->debug_frame = frame;
	pthread_mutex_unlock(&module->cfi_lock);
}

void module_add_debug_file(struct module *module, int fd)
{
	struct symbol_table table = { 0 };

	add_debug_frame(module, fd);
	pthread_mutex_lock(&module->lock);
	if (module->debug_fd >= 0)
		close(module->debug_fd);
	module->debug_fd = fd;
	read_debug_symbols(module, &table);
	symbols_name_functions(module, &table);
	pthread_mutex_unlock(&module->lock);
	recognise_runtimes(module);
	module->revision++;
	symbols_free(&table);
}
