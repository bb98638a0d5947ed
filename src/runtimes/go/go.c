/*
 * Go. Its functions are in a table of its own, and run on goroutines' stacks, which move as they
 * grow; bpf/runtimes/go finds those. All its packages are linked into the program, so a function's
 * import path tells whose it is.
 */
#include "base/text.h"
#include "runtimes/go/function_table.h"

#include <string.h>

#define MOST_BUILD_INFORMATION 65536 /* bytes; the main module comes first */

extern const struct runtime go_runtime;

/* The build information has a line "mod", a tab, the main module's path, and another tab. */
static char *find_main_module(const struct module *module)
{
	static const char label[] = "\nmod\t";
	GElf_Shdr header;

	if (!elf_file_section(module->elf, ".go.buildinfo", &header))
		return NULL;
	size_t size = MIN(header.sh_size, MOST_BUILD_INFORMATION);
	char *bytes = memory_zeroed(size + 1, 1), *path = NULL;
	const char *line = module_read(module, header.sh_addr, bytes, size)
				   ? memmem(bytes, size, label, strlen(label))
				   : NULL;

	if (line)
		path = string_format("%.*s", (int)strcspn(line + strlen(label), "\t\n"),
				     line + strlen(label));
	free(bytes);
	return path;
}

static const char *add_functions(struct module *module, struct symbol_table *table)
{
	if (!go_table_read(module, table))
		return "its Go function table is damaged or not that of Go 1.18 to 1.26, so its Go "
		       "functions are not traced; rebuild it with one of those versions";
	if (module->runtime_table.size) {
		module_add_runtime(module, &go_runtime);
		module->runtime_notes = find_main_module(module);
	}
	return NULL;
}

/* The linker writes a dot in a path's last part as %2e, since a dot ends the package's name. */
static bool is_in_module(const char *name, const char *path)
{
	for (; *path; path++) {
		bool is_escaped = *path == '.' && text_starts_with(name, "%2e");

		if (!is_escaped && *name != *path)
			return false;
		name += is_escaped ? strlen("%2e") : 1;
	}
	return *name == '.' || *name == '/';
}

static bool is_own(const struct module *module, const char *name)
{
	return is_in_module(name, "main") ||
	       (module->runtime_notes && is_in_module(name, module->runtime_notes));
}

const struct runtime go_runtime = {
	.name = "go",
	.add_functions = add_functions,
	.frame_size = go_table_frame_size,
	.is_own = is_own,
	.throwers = (const char *const[]){ "runtime.gopanic", "runtime.Goexit", NULL },
	.event_waits = (const char *const[]){ "notesleep", "notetsleep", NULL },
	.moves_stacks = true,
};
