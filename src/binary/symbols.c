#include "binary/symbols.h"

#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "binary/dynamic.h"
#include "binary/names.h"

#define MAX_SYMBOLS 8000000
#define MAX_FUNCTION_SIZE (1U << 28)
#define MAX_NAME_LENGTH 65536
#define MAX_VARIABLES 100000
#define ANY_FILE UINT32_MAX

void symbols_add(const struct module *module, struct symbol_table *table, struct symbol symbol)
{
	const struct segment *segment = module_code_segment(module, symbol.start);

	if (!segment || table->symbols.count >= MAX_SYMBOLS)
		return;
	symbol.size = MIN(symbol.size, segment->address + segment->size - symbol.start);
	symbol.size = MIN(symbol.size, MAX_FUNCTION_SIZE);
	vec_push(&table->symbols, symbol);
}

static char *keep_strings(struct module *module, struct reader data)
{
	char *strings = memory_resize(NULL, data.size + 1, 1);

	memcpy(strings, data.bytes, data.size);
	strings[data.size] = '\0';
	vec_push(&module->string_tables, strings);
	return strings;
}

/*
 * The length of the owner's name in that of a block that a compiler has split off: "owner.cold",
 * "owner.cold.3", "owner.eh" or "owner.__part.3". 0 for any other name.
 */
static size_t owner_length(const char *name)
{
	static const char *const words[] = { ".cold", ".__part", ".eh" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		const char *suffix = strstr(name, words[i]);
		const char *rest = suffix ? suffix + strlen(words[i]) : NULL;

		if (suffix && !rest[strspn(rest, ".0123456789")])
			return (size_t)(suffix - name);
	}
	return 0;
}

/* A symbol of no type can be data in the code, so only those with telling names count. */
static bool is_function(const Elf64_Sym *entry, const char *name)
{
	int type = ELF64_ST_TYPE(entry->st_info);

	if (entry->st_shndx == SHN_UNDEF)
		return false;
	if (type == STT_NOTYPE)
		return strcmp(name, "_start") == 0 || (entry->st_size && owner_length(name));
	return type == STT_FUNC || type == STT_GNU_IFUNC;
}

static void note_variable(struct symbol_table *table, const Elf64_Sym *entry, const char *name)
{
	if (ELF64_ST_TYPE(entry->st_info) == STT_OBJECT && entry->st_shndx != SHN_UNDEF &&
	    !names_is_mangled(name) && table->variables.count < MAX_VARIABLES)
		vec_push(&table->variables, { name, entry->st_value });
}

static bool read_table(struct module *module, struct reader entries, struct reader string_data,
		       bool is_complete, struct symbol_table *table)
{
	char *strings = keep_strings(module, string_data);
	bool sound = true;
	Elf64_Sym entry;

	for (size_t at = 0; at + sizeof(entry) <= entries.size; at += sizeof(entry)) {
		memcpy(&entry, entries.bytes + at, sizeof(entry));

		int type = ELF64_ST_TYPE(entry.st_info);
		bool local = ELF64_ST_BIND(entry.st_info) == STB_LOCAL;

		table->source_files += type == STT_FILE;
		sound &= entry.st_name < string_data.size;
		if (entry.st_name < string_data.size)
			note_variable(table, &entry, strings + entry.st_name);
		if (entry.st_name >= string_data.size ||
		    !module_code_segment(module, entry.st_value))
			continue;

		char *name = strings + entry.st_name;
		size_t length = strnlen(name, MAX_NAME_LENGTH);
		char *version = memchr(name, '@', length);

		name[version ? (size_t)(version - name) : length] = '\0';
		if (*name && is_function(&entry, name))
			symbols_add(
				module, table,
				(struct symbol){ .start = entry.st_value,
						 .size = entry.st_size,
						 .name = name,
						 .source_file = local ? table->source_files : 0,
						 .indirect = type == STT_GNU_IFUNC,
						 .is_global = !local,
						 .reaches_next = is_complete && !entry.st_size });
	}
	return sound;
}

static struct reader reader_of(const Elf_Data *data)
{
	return (struct reader){ .bytes = data->d_buf, .size = data->d_size };
}

bool symbols_read(struct module *module, Elf *elf, struct symbol_table *table)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(elf, ".symtab", &header);

	if (!section || header.sh_type == SHT_NOBITS)
		return true;

	Elf_Data *entries = elf_file_data(section);
	Elf_Data *strings = elf_file_data(elf_getscn(elf, header.sh_link));

	if (!entries || !strings)
		return false;
	module->has_symbol_table = true;
	return read_table(module, reader_of(entries), reader_of(strings), true, table);
}

bool symbols_read_exported(struct module *module, struct symbol_table *table)
{
	const struct dynamic *dynamic = &module->dynamic;
	struct extent entries = { dynamic->symbols,
				  dynamic_count_symbols(module) * sizeof(Elf64_Sym) };
	byte_list symbols = { 0 }, strings = { 0 };
	bool sound = !entries.size ||
		     (dynamic_read_table(module, entries, &symbols) &&
		      dynamic_read_table(module, dynamic->strings, &strings) &&
		      read_table(module,
				 (struct reader){ .bytes = symbols.items, .size = symbols.count },
				 (struct reader){ .bytes = strings.items, .size = strings.count },
				 false, table));

	vec_free(&symbols);
	vec_free(&strings);
	return sound;
}

/* By address, and at one address the entries with unwind information first. */
static int compare_symbols(const void *first, const void *second)
{
	const struct symbol *a = first, *b = second;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	return a->flags != b->flags ? COMPARE(b->flags, a->flags) : COMPARE(b->size, a->size);
}

/* Some linkers give their PLT no unwind information, and nothing gives it a symbol. */
static void add_stubs(const struct module *module, struct symbol_table *table)
{
	static const char *const sections[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (elf_file_section(module->elf, sections[i], &header))
			symbols_add(module, table,
				    (struct symbol){ .start = header.sh_addr,
						     .size = header.sh_size,
						     .flags = FUNCTION_IS_STUBS });
	if (elf_file_section(module->elf, ".text", &header))
		return;

	struct extent stubs = dynamic_find_stubs(module);

	symbols_add(module, table,
		    (struct symbol){ .start = stubs.address,
				     .size = stubs.size,
				     .flags = FUNCTION_IS_STUBS });
}

/* Assembly often gives a function no size. Where every function is listed, the next one ends it. */
static uint64_t size_of(const struct module *module, const struct symbol_table *table,
			const struct symbol *symbol)
{
	const struct segment *segment = module_code_segment(module, symbol->start);
	const struct symbol *next = symbol, *end = table->symbols.items + table->symbols.count;

	if (!symbol->reaches_next)
		return symbol->size;
	while (next < end && next->start == symbol->start)
		next++;
	/* Data can follow the last one. */
	if (next == end || next->start - segment->address > segment->size)
		return 0;
	return MIN(next->start - symbol->start, MAX_FUNCTION_SIZE);
}

void symbols_build_functions(struct module *module, struct symbol_table *table)
{
	add_stubs(module, table);
	vec_sort(&table->symbols, compare_symbols);
	vec_each(symbol, &table->symbols) {
		struct function *last =
			module->functions.count ? vec_last(&module->functions) : NULL;
		uint64_t size = symbol->size, last_end = last ? last->start + last->size : 0;
		uint32_t flags = symbol->flags;

		if (last && symbol->start == last->start) {
			last->flags |= flags;
			continue;
		}
		if (symbol->start >= last_end)
			size = size_of(module, table, symbol);
		if (last && symbol->start < last_end) {
			/* A second way into the same code, as assembly has. */
			if (last->flags && !symbol->flags) {
				flags = last->flags;
				size = last_end - symbol->start;
			}
			flags |= last->flags & FUNCTION_IS_STUBS;
			if (size)
				last->size = (uint32_t)(symbol->start - last->start);
		}
		if (size)
			vec_push(&module->functions, { .start = symbol->start,
						       .size = (uint32_t)size,
						       .flags = flags,
						       .owner = (uint32_t)module->functions.count,
						       .frame_sizes = symbol->frame_sizes });
	}
}

static void push_alias(struct function *function, const char *symbol)
{
	struct alias *alias = NEW(struct alias);

	*alias = (struct alias){ symbol, function->aliases };
	function->aliases = alias;
}

static void add_alias(struct function *function, const char *symbol)
{
	size_t count = 0;

	if (strcmp(function->symbol, symbol) == 0)
		return;
	if (!function->aliases)
		push_alias(function, function->symbol);
	for (const struct alias *alias = function->aliases; alias; alias = alias->next)
		if (++count > MAX_ALIASES || strcmp(alias->symbol, symbol) == 0)
			return;
	push_alias(function, symbol);
}

/* "write" is better than "__libc_write", and "free" than "cfree". */
void symbols_offer_name(struct function *function, const char *symbol)
{
	const char *present = function->symbol;

	if (present) {
		add_alias(function, symbol);

		int order = COMPARE(strspn(symbol, "_"), strspn(present, "_"));

		if (!order)
			order = COMPARE(strlen(symbol), strlen(present));
		if ((order ? order : strcmp(symbol, present)) >= 0)
			return;
	}
	function->symbol = symbol;
}

static struct function *function_of(struct module *module, const struct symbol *symbol)
{
	const struct function *found =
		symbol->name ? module_function_at(module, symbol->start) : NULL;

	if (!found || found->start != symbol->start)
		return NULL;
	return &module->functions.items[module_function_index(module, found)];
}

static void join_part(const struct module *module, struct function *part, struct function *owner)
{
	uint32_t index = module_function_index(module, part);

	if (part == owner || part->owner != index || part->next_part ||
	    owner->owner != module_function_index(module, owner))
		return;
	part->owner = owner->owner;
	part->next_part = owner->next_part;
	owner->next_part = index + 1;
}

/* Joins cold parts to their functions, and finds the clones whose original exists too. */
static void relate_functions(struct module *module, const struct symbol_table *table)
{
	struct map owners = { 0 };

	vec_each(symbol, &table->symbols) {
		struct function *function = function_of(module, symbol);

		if (!function || owner_length(symbol->name))
			continue;
		map_put_pointer(&owners,
				text_hash(symbol->name, strlen(symbol->name), symbol->source_file),
				function);
		/* The linker lists a hidden function as a local of no particular file. */
		map_put_pointer(&owners, text_hash(symbol->name, strlen(symbol->name), ANY_FILE),
				function);
	}
	vec_each(symbol, &table->symbols) {
		size_t length = symbol->name ? owner_length(symbol->name) : 0;
		struct function *part = length ? function_of(module, symbol) : NULL;
		const uint32_t scopes[] = { symbol->source_file, 0, ANY_FILE };
		struct function *owner = NULL;

		for (size_t i = 0; part && !owner && i < ARRAY_SIZE(scopes); i++)
			owner = map_get_pointer(&owners,
						text_hash(symbol->name, length, scopes[i]));
		if (owner)
			join_part(module, part, owner);

		const char *suffix = symbol->name ? names_clone_suffix(symbol->name) : NULL;
		struct function *clone = suffix ? function_of(module, symbol) : NULL;

		if (clone)
			clone->is_beside_original = map_get(
				&owners,
				text_hash(symbol->name, (size_t)(suffix - symbol->name), ANY_FILE));
	}
	map_free(&owners);
}

static void name_main(struct module *module)
{
	uint8_t code[ARCH_START_CODE_SIZE];

	if (!module->entry || !module_read(module, module->entry, code, sizeof(code)))
		return;
	const struct symbol symbol = { .name = "main",
				       .start = arch_find_main(code, module->entry) };
	struct function *function = function_of(module, &symbol);

	if (function && !function->symbol) {
		function->symbol = symbol.name;
		vec_push(&module->names, { .symbol = symbol.name, .function = function->owner });
	}
}

void symbols_name_functions(struct module *module, struct symbol_table *table)
{
	bool any_suffix = false;

	vec_each(symbol, &table->symbols) {
		struct function *function = function_of(module, symbol);

		/* A runtime's own table has the names that its programmers know. */
		if (!function || ((function->flags & ~symbol->flags) & FUNCTION_IS_MANAGED))
			continue;
		any_suffix |= !(function->flags & FUNCTION_IS_MANAGED) && strchr(symbol->name, '.');
		symbols_offer_name(function, symbol->name);
		vec_push(&module->names, { .symbol = symbol->name,
					   .function = module_function_index(module, function),
					   .unresolved = symbol->indirect,
					   .is_global = symbol->is_global });
	}
	if (any_suffix)
		relate_functions(module, table);
	name_main(module);
}

void symbols_free(struct symbol_table *table)
{
	vec_free(&table->symbols);
	vec_free(&table->variables);
}
