/*
 * Rust links its libraries into the program, so only a function's crate tells whose it is. A crate
 * from a registry shows in the paths of the source files that its panics would name.
 */
#include "runtimes/runtime.h"

#include "base/text.h"
#include "binary/module.h"

#include <ctype.h>
#include <stdio.h>

#define MOST_SEARCHED_BYTES (64 << 20)
#define MOST_LISTED_BYTES 65536
#define LONGEST_CRATE_NAME 64
#define STANDARD_CRATES " std core alloc hashbrown compiler_builtins panic_unwind addr2line gimli "

extern const struct runtime rust_runtime;

static bool has_crate(const char *crates, const char *name, size_t length)
{
	char word[LONGEST_CRATE_NAME + 3];

	snprintf(word, sizeof(word), " %.*s ", (int)length, name);
	return strstr(crates, word);
}

/* The folder is NAME-VERSION, and code has underscores for the dashes in the name. */
static void add_crate(char **crates, const char *folder)
{
	char name[LONGEST_CRATE_NAME];

	for (size_t i = 0; i < sizeof(name) && folder[i] && folder[i] != '/'; i++) {
		char *before = *crates;

		name[i] = (char)(folder[i] == '-' ? '_' : folder[i]);
		if (folder[i] != '-' || !isdigit((unsigned char)folder[i + 1]) ||
		    folder[i + 1 + strspn(folder + i + 1, "0123456789")] != '.' ||
		    has_crate(before, name, i))
			continue;
		*crates = string_format("%s%.*s ", before, (int)i, name);
		free(before);
	}
}

/* Cargo unpacks into registry/src/HOST/FOLDER, and Debian into registry/FOLDER. */
static char *list_library_crates(const struct module *module)
{
	static const char registry[] = "/registry/", sources[] = "src/";
	char *crates = string_copy(STANDARD_CRATES);
	GElf_Shdr header;

	if (!elf_file_section(module->elf, ".rodata", &header))
		return crates;
	size_t size = MIN(header.sh_size, MOST_SEARCHED_BYTES);
	char *bytes = memory_zeroed(size + 1, 1);
	const char *end = module_read(module, header.sh_addr, bytes, size) ? bytes + size : bytes;

	for (const char *at = bytes;
	     strlen(crates) < MOST_LISTED_BYTES &&
	     (at = memmem(at, (size_t)(end - at), registry, strlen(registry)));) {
		at += strlen(registry);
		const char *host_end =
			text_starts_with(at, sources) ? strchr(at + strlen(sources), '/') : NULL;

		add_crate(&crates, host_end ? host_end + 1 : at);
	}
	free(bytes);
	return crates;
}

static void recognise(struct module *module)
{
	if (!module->dynamic.is_program || module->runtime_notes ||
	    !module_find_global(module, "rust_eh_personality"))
		return;
	module->runtime_notes = list_library_crates(module);
	module_add_runtime(module, &rust_runtime);
}

/* A path that starts with no crate is a primitive type's, or a type parameter's. */
static bool starts_with_own_crate(const struct module *module, const char *path)
{
	size_t length = strcspn(path, ":<> ,;");

	return path[length] == ':' && !has_crate(module->runtime_notes, path, length);
}

/* "<Type as Trait>::method" is the user's if either of the two is. */
static bool is_own(const struct module *module, const char *name)
{
	const char *trait = name[0] == '<' ? strstr(name, " as ") : NULL;

	name += strspn(name, "<&*[(");
	name += text_starts_with(name, "mut ") ? strlen("mut ") : 0;
	return starts_with_own_crate(module, name) ||
	       (trait && starts_with_own_crate(module, trait + strlen(" as ")));
}

const struct runtime rust_runtime = { .recognise = recognise, .is_own = is_own };
