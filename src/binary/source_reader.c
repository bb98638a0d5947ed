#include "binary/source_reader.h"

#include <dwarf.h>

#include "base/map.h"
#include "base/text.h"
#include "binary/debug_info.h"

#define MAX_SPANS 4000000 /* in one list */
#define MAX_SCOPES 1024	  /* nested blocks and inlined calls around one instruction */

/* A stretch of the code of a unit or a function. */
struct span {
	uint64_t start;
	uint64_t end;
	Dwarf_Die entry;
};

typedef VEC(struct span) span_list;

struct source_reader {
	struct debug_info *info;
	span_list units;
	struct map functions; /* by the offset of a unit that has been parsed, to a span_list */
	size_t line_rows;
};

/* The linker leaves the code that it has dropped at address 0, or at the very end. */
static void add_spans(span_list *spans, Dwarf_Die *entry)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0;
	     (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0 && spans->count < MAX_SPANS;)
		if (start > 1 && start < end)
			vec_push(spans, { start, end, *entry });
}

/* Of the units that claim one copy of a template, the first is the one that the linker kept. */
static int compare_spans(const void *first, const void *second)
{
	const struct span *a = first, *b = second;

	return a->start != b->start ? COMPARE(a->start, b->start)
				    : COMPARE((uintptr_t)b->entry.addr, (uintptr_t)a->entry.addr);
}

static Dwarf_Die *find_span(const span_list *spans, uint64_t address)
{
	size_t low = 0, high = spans->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (spans->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < spans->items[low - 1].end ? &spans->items[low - 1].entry : NULL;
}

struct source_reader *source_reader_open(struct module *module, const char **obstacle)
{
	struct source_reader reader = { .info = debug_info_open(module, obstacle) };
	Dwarf_Die unit;

	if (!reader.info)
		return NULL;
	/* Not from .debug_aranges, which clang leaves out. */
	for (Dwarf_Off at = 0; debug_info_next_unit(reader.info, &at, &unit);)
		add_spans(&reader.units, &unit);
	vec_sort(&reader.units, compare_spans);
	return memory_copy(&reader, sizeof(reader));
}

void source_reader_close(struct source_reader *reader)
{
	if (!reader)
		return;
	map_each(entry, &reader->functions)
		vec_free((span_list *)entry->pointer);
	map_free_values(&reader->functions);
	vec_free(&reader->units);
	debug_info_close(reader->info);
	free(reader);
}

size_t source_reader_size(const struct source_reader *reader)
{
	return reader->line_rows;
}

static bool add_function(void *spans, Dwarf_Die *entry, Dwarf_Die *function)
{
	(void)function;
	if (dwarf_tag(entry) == DW_TAG_subprogram)
		add_spans(spans, entry);
	return true;
}

static const span_list *parse_unit(struct source_reader *reader, Dwarf_Die *unit)
{
	span_list *functions = map_get_pointer(&reader->functions, dwarf_dieoffset(unit));
	Dwarf_Lines *lines;
	size_t count;

	if (functions)
		return functions;
	functions = NEW(span_list);
	map_put_pointer(&reader->functions, dwarf_dieoffset(unit), functions);
	debug_info_walk(unit, add_function, functions);
	vec_sort(functions, compare_spans);
	if (dwarf_getsrclines(unit, &lines, &count) == 0)
		reader->line_rows += count;
	return functions;
}

static struct source_line make_line(const struct source_reader *reader, Dwarf_Die *unit,
				    const char *file, uint64_t line)
{
	if (!file)
		return (struct source_line){ 0 };

	const char *folder = debug_info_text(reader->info, unit, DW_AT_comp_dir);
	char *path = *file != '/' && folder && *folder == '/' ? string_format("%s/%s", folder, file)
							      : string_copy(file);
	struct source_line made = { text_clean(path), line <= INT32_MAX ? (uint32_t)line : 0 };

	free(path);
	return made;
}

/* The first row at a function's start is its own. Later ones can be of code inlined there. */
static Dwarf_Line *find_first_row(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Lines *lines;
	Dwarf_Addr found = 0;
	size_t low = 0, count;

	if (dwarf_getsrclines(unit, &lines, &count) != 0)
		return NULL;
	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;
		bool is_end = false;

		dwarf_lineaddr(dwarf_onesrcline(lines, middle), &found);
		dwarf_lineendsequence(dwarf_onesrcline(lines, middle), &is_end);
		if (found < address || (found == address && is_end))
			low = middle + 1;
		else
			high = middle;
	}

	Dwarf_Line *row = dwarf_onesrcline(lines, low);

	return dwarf_lineaddr(row, &found) == 0 && found == address ? row : NULL;
}

static struct source_line find_line(const struct source_reader *reader, Dwarf_Die *unit,
				    uint64_t address, bool is_function_start)
{
	Dwarf_Line *row = is_function_start ? find_first_row(unit, address) : NULL;
	int number = 0;

	if (!row)
		row = dwarf_getsrc_die(unit, address);
	if (!row || dwarf_lineno(row, &number) != 0)
		return (struct source_line){ 0 };
	return make_line(reader, unit, dwarf_linesrc(row, NULL, NULL), (uint64_t)number);
}

/* A file is a number in the table of the unit that holds the attribute. */
static struct source_line read_line(const struct source_reader *reader, Dwarf_Die *entry,
				    unsigned file_attribute, unsigned line_attribute)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line = 0;
	Dwarf_Files *files;
	Dwarf_Die unit;

	if (debug_info_attribute(reader->info, entry, line_attribute, &attribute))
		dwarf_formudata(&attribute, &line);
	if (!debug_info_attribute(reader->info, entry, file_attribute, &attribute) ||
	    dwarf_formudata(&attribute, &file) != 0 ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, NULL) != 0)
		return (struct source_line){ 0 };
	return make_line(reader, &unit, dwarf_filesrc(files, file, NULL, NULL), line);
}

/* Moves to the block or the inlined call in the scope that holds the address, if there is one. */
static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
	Dwarf_Die child;

	for (int status = dwarf_child(scope, &child); status == 0;
	     status = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
		    dwarf_haspc(&child, address) > 0) {
			*scope = child;
			return true;
		}
	}
	return false;
}

/* The last frame is the function's. False if it has ended at a call that it cannot follow. */
static bool add_inlined_calls(const struct source_reader *reader, Dwarf_Die scope, uint64_t address,
			      source_frame_list *frames)
{
	for (size_t scopes = 0, depth = 0; scopes < MAX_SCOPES && enter_scope(&scope, address);
	     scopes++) {
		if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
			continue;
		vec_last(frames)->at = read_line(reader, &scope, DW_AT_call_file, DW_AT_call_line);

		char *name =
			++depth < MAX_INLINE_DEPTH ? debug_info_name(reader->info, &scope) : NULL;

		if (!name)
			return false;
		vec_push(frames, { .inlined_name = text_clean(name),
				   .inlined_from = read_line(reader, &scope, DW_AT_decl_file,
							     DW_AT_decl_line) });
		free(name);
	}
	return true;
}

void source_reader_find(struct source_reader *reader, uint64_t address, bool is_function_start,
			source_frame_list *frames)
{
	Dwarf_Die *unit = find_span(&reader->units, address);

	if (!unit)
		return;

	const Dwarf_Die *function = find_span(parse_unit(reader, unit), address);

	vec_push(frames, { 0 });
	if (!function || is_function_start || add_inlined_calls(reader, *function, address, frames))
		vec_last(frames)->at = find_line(reader, unit, address, is_function_start);
}
