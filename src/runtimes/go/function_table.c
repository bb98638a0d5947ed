#include "runtimes/go/function_table.h"

#include <string.h>

#include "base/text.h"
#include "runtimes/go/moduledata.h"

/* Byte offsets in a function's record: `_func` in Go's runtime/runtime2.go. */
enum {
	RECORD_START = 0,
	RECORD_NAME = 4,
	RECORD_FRAME_SIZES = 16,
	RECORD_FLAG_1_18 = 37,
	RECORD_FLAG_1_20 = 41,
};

enum {
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2
};

static bool is_among(const char *name, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

/* Of the functions that set the stack pointer, these come back to the same goroutine. */
static bool visits_system_stack(const char *name)
{
	static const char *const names[] = { "runtime.systemstack",	 "runtime.asmcgocall",
					     "runtime.nanotime1",	 "runtime.vgetrandom1",
					     "runtime.walltime",	 "time.now",
					     "runtime.callCgoSigaction", "runtime.callCgoMmap",
					     "runtime.callCgoMunmap" };

	return is_among(name, names, ARRAY_SIZE(names));
}

/*
 * The runtime's functions that end by jumping into a goroutine. Nothing shows that such a call is
 * over, so its time would go on beside the goroutine's. Go's tables do not mark them.
 */
static bool resumes_goroutine(const char *name)
{
	static const char *const names[] = {
		"coroswitch_m",	  "execute",	 "exitsyscall0",
		"exitsyscallNoP", "goexit0",	 "gopreempt_m",
		"goschedImpl",	  "gosched_m",	 "goschedguarded_m",
		"goyield_m",	  "mstart1",	 "newstack",
		"park_m",	  "preemptPark", "recovery",
		"schedule",	  "sigreturn",	 "sigreturn__sigaction",
	};
	const char *prefix = "runtime.";

	return text_starts_with(name, prefix) &&
	       is_among(name + strlen(prefix), names, ARRAY_SIZE(names));
}

/* Adds a function. Returns its name, or NULL if its record is at odds with the index. */
static const char *read_function(const struct module *module, struct reader *reader,
				 const struct go_layout *layout, uint64_t index,
				 struct symbol_table *table)
{
	uint64_t flag_offset = layout->magic == GO_MAGIC_1_18 ? RECORD_FLAG_1_18 : RECORD_FLAG_1_20;
	uint64_t start = reader_integer_at(reader, layout->functions + index * 8, 4);
	uint64_t record = layout->functions + reader_integer(reader, 4);
	uint64_t end = reader_integer(reader, 4);
	uint64_t own_start = reader_integer_at(reader, record + RECORD_START, 4);
	uint64_t name = layout->names + reader_integer_at(reader, record + RECORD_NAME, 4);
	uint64_t sizes = reader_integer_at(reader, record + RECORD_FRAME_SIZES, 4);
	uint64_t flag = reader_integer_at(reader, record + flag_offset, 1);
	struct symbol symbol = {
		.start = layout->text + start,
		.size = end - start,
		.name = reader_string_at(reader, name),
		.flags = FUNCTION_IS_MANAGED,
		.frame_sizes = (uint32_t)(layout->values + sizes),
	};

	if (reader->failed || !symbol.name || own_start != start || end < start)
		return NULL;
	/* It sets the top of the system stack to its own frame, so its caller is never copied. */
	if (strcmp(symbol.name, "runtime.mstart0") == 0)
		flag |= FLAG_TOP_FRAME;
	/* Go's own tracebacks end at its signal handler, which returns as any other does. */
	if (strcmp(symbol.name, "runtime.sigtramp") == 0)
		flag &= ~(uint64_t)FLAG_TOP_FRAME;
	if (flag & (FLAG_TOP_FRAME | FLAG_WRITES_SP))
		symbol.flags |= visits_system_stack(symbol.name) ? FUNCTION_VISITS_SYSTEM_STACK
								 : FUNCTION_IS_STACK_ROOT;
	if (resumes_goroutine(symbol.name))
		symbol.flags |= FUNCTION_RESUMES_FIBER;
	/* Entries without frame sizes stand for C code that was linked in. */
	if (sizes)
		symbols_add(module, table, symbol);
	return symbol.name;
}

/* Adds all of the functions or none. */
static bool read_functions(const struct module *module, struct reader reader,
			   const struct go_layout *layout, struct symbol_table *table)
{
	size_t count_before = table->symbols.count;
	uint64_t name_bytes = 0;

	for (uint64_t i = 0; i < layout->function_count; i++) {
		const char *name = read_function(module, &reader, layout, i, table);

		/* Functions that all shared one huge name would take quadratic time. */
		name_bytes += name ? strlen(name) : 0;
		if (!name || name_bytes > layout->size) {
			table->symbols.count = count_before;
			return false;
		}
	}
	return true;
}

static bool read_table(struct module *module, struct symbol_table *table)
{
	struct go_layout layout;
	uint8_t last;

	if (!go_moduledata_find(module, &layout) ||
	    !module_read(module, layout.address + layout.size - 1, &last, 1))
		return false;

	uint8_t *bytes = memory_resize(NULL, layout.size, 1);
	const struct reader reader = { .bytes = bytes, .size = layout.size };

	if (!module_read(module, layout.address, bytes, layout.size) ||
	    !read_functions(module, reader, &layout, table)) {
		free(bytes);
		return false;
	}
	module->runtime_table = reader;
	vec_push(&module->string_tables, (char *)bytes);
	return true;
}

/* Which of them a file has depends on Go's version, the linker and the build's options. */
static bool has_go_sections(const struct module *module)
{
	static const char *const names[] = { ".noptrdata", ".go.buildinfo", ".note.go.buildid",
					     ".gopclntab", ".go.module" };
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (elf_file_section(module->elf, names[i], &header))
			return true;
	return false;
}

bool go_table_read(struct module *module, struct symbol_table *table)
{
	GElf_Shdr header;

	if (has_go_sections(module))
		return read_table(module, table);
	/* Without a section table, only a search tells whether it is Go. */
	if (!elf_file_section(module->elf, ".text", &header))
		read_table(module, table);
	return true;
}

int64_t go_table_frame_size(const struct module *module, const struct function *function,
			    uint64_t address)
{
	struct reader reader = module->runtime_table;
	uint64_t end = function->start;
	uint32_t size = UINT32_MAX; /* the table starts from -1 */

	/* Pairs of a zigzag-coded change in size and the number of bytes that it holds for. */
	for (reader.at = function->frame_sizes; end <= address;) {
		uint32_t change = (uint32_t)reader_varint(&reader);
		uint32_t length = (uint32_t)reader_varint(&reader);

		if (reader.failed || !change || !length)
			return -1;
		size += change & 1 ? ~(change >> 1) : change >> 1;
		end += length;
	}
	return (int32_t)size < 0 ? -1 : (int64_t)size;
}
