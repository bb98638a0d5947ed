#include "binary/source_cache.h"

#include <dwarf.h>
#include <string.h>

#include "base/files.h"
#include "base/map.h"
#include "base/text.h"
#include "binary/debug_file.h"

struct answer {
	char *file;
	uint32_t line;
};

struct module_answers {
	struct map by_offset; /* to struct answer */
	bool has_no_lines;
};

struct source_cache {
	pthread_mutex_t lock;
	char *root;
	const string_list *debug_dirs;
	struct map modules; /* by number, to struct module_answers */
};

/* An address whose line is wanted. */
struct question {
	uint64_t address;
	struct answer *answer;
};

typedef VEC(struct question) question_list;

static struct module *open_in(const struct source_cache *cache, const char *root,
			      const struct module_info *info)
{
	string_list warnings = { 0 };
	const struct module_options options = { .root = root,
						.debug_dirs = cache->debug_dirs,
						.warnings = &warnings };
	int fd = open_regular_file_in(root, info->path);
	struct module *module = fd >= 0 ? module_open(fd, info->path, &options) : NULL;
	GElf_Shdr header;

	if (module && strcmp(module->build_id, info->build_id) != 0) {
		module_close(module);
		module = NULL;
	}
	if (module && module->debug_fd < 0 &&
	    !elf_file_section(module->elf, ".debug_line", &header))
		module->debug_fd = debug_file_find(module, &options);
	string_list_free(&warnings);
	return module;
}

static uint64_t address_of(const struct module *module, uint64_t offset)
{
	vec_each(segment, &module->segments)
		if (segment->executable && offset - segment->offset < segment->size)
			return offset - segment->offset + segment->address;
	return 0;
}

static int compare_addresses(const void *first, const void *second)
{
	return COMPARE(((const struct question *)first)->address,
		       ((const struct question *)second)->address);
}

static const struct question *first_from(const question_list *questions, uint64_t address)
{
	size_t low = 0, high = questions->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (questions->items[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return questions->items + low;
}

/* The first row at a function's start is its own. Later ones can be of code inlined there. */
static Dwarf_Line *find_line(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Lines *lines;
	size_t low = 0, count;

	if (dwarf_getsrclines(unit, &lines, &count) != 0)
		return NULL;
	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;
		Dwarf_Addr found = 0;
		bool is_end = false;

		dwarf_lineaddr(dwarf_onesrcline(lines, middle), &found);
		dwarf_lineendsequence(dwarf_onesrcline(lines, middle), &is_end);
		if (found < address || (found == address && is_end))
			low = middle + 1;
		else
			high = middle;
	}

	Dwarf_Line *line = dwarf_onesrcline(lines, low);
	Dwarf_Addr found = 0;

	return dwarf_lineaddr(line, &found) == 0 && found == address
		       ? line
		       : dwarf_getsrc_die(unit, address);
}

static void answer_from(Dwarf_Die *unit, const struct question *question)
{
	Dwarf_Line *line = find_line(unit, question->address);
	const char *file = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
	Dwarf_Attribute attribute;
	int number;

	if (question->answer->file || !file || dwarf_lineno(line, &number) != 0)
		return;

	const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
	char *path = *file != '/' && folder && *folder == '/' ? string_format("%s/%s", folder, file)
							      : string_copy(file);

	*question->answer = (struct answer){ text_clean(path), (uint32_t)number };
	free(path);
}

static void search_units(Dwarf *dwarf, const question_list *questions)
{
	const struct question *end = questions->items + questions->count;
	Dwarf_Addr base, low, high;
	size_t header_size;
	Dwarf_Off next;
	Dwarf_Die unit;

	for (Dwarf_Off at = 0; !dwarf_nextcu(dwarf, at, &next, &header_size, NULL, NULL, NULL);
	     at = next) {
		if (!dwarf_offdie(dwarf, at + header_size, &unit))
			continue;
		for (ptrdiff_t range = 0;
		     (range = dwarf_ranges(&unit, range, &base, &low, &high)) > 0;)
			for (const struct question *question = first_from(questions, low);
			     low && question < end && question->address < high; question++)
				answer_from(&unit, question);
	}
}

/* The questions hold offsets at first. False if the module has no lines at all. */
static bool read_lines(const struct source_cache *cache, const struct module_info *info,
		       question_list *questions)
{
	struct module *module = cache->root ? open_in(cache, cache->root, info) : NULL;

	if (!module)
		module = open_in(cache, "/", info);
	if (!module)
		return false;

	Elf *elf = elf_file_open(module->debug_fd >= 0 ? module->debug_fd : module->fd);
	Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;

	vec_each(question, questions)
		question->address = address_of(module, question->address);
	vec_sort(questions, compare_addresses);
	if (dwarf) {
		/* Otherwise libdw would open whatever path .gnu_debugaltlink names. */
		dwarf_setalt(dwarf, dwarf);
		search_units(dwarf, questions);
		dwarf_end(dwarf);
	}
	elf_end(elf);
	module_close(module);
	return dwarf != NULL;
}

static void *find_or_add(struct map *map, uint64_t key, size_t size)
{
	if (!map_get_pointer(map, key))
		map_put_pointer(map, key, memory_zeroed(1, size));
	return map_get_pointer(map, key);
}

static void find(void *context, const struct module_info *module, struct source_place *places,
		 size_t count)
{
	struct source_cache *cache = context;
	question_list questions = { 0 };

	if (!module->path || !module->build_id)
		return;
	pthread_mutex_lock(&cache->lock);

	struct module_answers *known = find_or_add(&cache->modules, module->number, sizeof(*known));

	for (size_t i = 0; i < count && !known->has_no_lines; i++)
		if (!map_get_pointer(&known->by_offset, places[i].offset))
			vec_push(&questions, { places[i].offset,
					       find_or_add(&known->by_offset, places[i].offset,
							   sizeof(struct answer)) });
	if (questions.count)
		known->has_no_lines = !read_lines(cache, module, &questions);
	for (size_t i = 0; i < count; i++) {
		const struct answer *answer = map_get_pointer(&known->by_offset, places[i].offset);

		if (answer)
			places[i] = (struct source_place){ places[i].offset, answer->file,
							   answer->line };
	}
	pthread_mutex_unlock(&cache->lock);
	vec_free(&questions);
}

struct source_finder source_cache_create(pid_t pid, const string_list *debug_dirs)
{
	struct source_cache *cache = NEW(struct source_cache);

	pthread_mutex_init(&cache->lock, NULL);
	cache->root = pid ? string_format("/proc/%d/root", pid) : NULL;
	cache->debug_dirs = debug_dirs;
	return (struct source_finder){ find, cache };
}

void source_cache_destroy(struct source_finder finder)
{
	struct source_cache *cache = finder.context;

	if (!cache)
		return;
	map_each(entry, &cache->modules) {
		struct module_answers *known = entry->pointer;

		map_each(answer, &known->by_offset)
			free(((struct answer *)answer->pointer)->file);
		map_free_values(&known->by_offset);
	}
	map_free_values(&cache->modules);
	pthread_mutex_destroy(&cache->lock);
	free(cache->root);
	free(cache);
}
