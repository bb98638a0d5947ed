#include "target/golang.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* Byte offsets in the table's header and in a function's record. */
enum {
	HEADER_FUNCTION_COUNT = 8,
	HEADER_TEXT_START = 24,
	HEADER_NAMES = 32,
	HEADER_VALUES = 56,
	HEADER_FUNCTIONS = 64,
	RECORD_NAME = 4,
	RECORD_FRAME_SIZES = 16,
	RECORD_FLAG_1_18 = 37,
	RECORD_FLAG_1_20 = 41,
};

enum {
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2
};

struct layout {
	uint64_t text;
	uint64_t names;
	uint64_t values;
	uint64_t functions;
	uint64_t flag_offset;
};

/* The header's field is 0 where the loader relocates it. Go code then starts its section. */
static uint64_t find_text(struct module *module, struct reader *reader)
{
	uint64_t text = reader_integer_at(reader, HEADER_TEXT_START, 8);
	GElf_Shdr header;

	if (!text && elf_file_section(module->elf, ".text", &header))
		text = header.sh_addr;
	return text;
}

static void read_function(struct module *module, struct reader *reader, const struct layout *layout,
			  uint64_t index, struct symbol_table *table)
{
	uint64_t start = reader_integer_at(reader, layout->functions + index * 8, 4);
	uint64_t record = layout->functions + reader_integer(reader, 4);
	uint64_t end = reader_integer(reader, 4);
	uint64_t name = layout->names + reader_integer_at(reader, record + RECORD_NAME, 4);
	uint64_t sizes = reader_integer_at(reader, record + RECORD_FRAME_SIZES, 4);
	uint64_t flag = reader_integer_at(reader, record + layout->flag_offset, 1);
	struct symbol symbol = {
		.start = layout->text + start,
		.size = saturating_sub(end, start),
		.name = reader_string_at(reader, name),
		.flags = FUNCTION_IS_GO,
		.go_frame_sizes = (uint32_t)(layout->values + sizes),
	};

	if (flag & (FLAG_TOP_FRAME | FLAG_WRITES_SP))
		symbol.flags |= FUNCTION_IS_GO_ROOT;
	/* Entries without frame sizes stand for C code that was linked in. */
	if (!reader->failed && sizes && symbol.name)
		symbols_add(module, table, symbol);
}

/*
 * If the table's base were wrong, probes would land inside instructions. The program's entry
 * point is a Go function unless a C linker made the file, and then the header has the base.
 */
static bool base_is_known(const struct module *module, struct reader *reader,
			  const struct layout *layout, uint64_t count)
{
	if (reader_integer_at(reader, HEADER_TEXT_START, 8))
		return true;
	for (uint64_t i = 0; i < count && !reader->failed; i++)
		if (layout->text + reader_integer_at(reader, layout->functions + i * 8, 4) ==
		    module->entry)
			return module->entry != layout->text;
	return false;
}

bool golang_read(struct module *module, struct symbol_table *table)
{
	struct reader reader = elf_file_read(module->elf, ".gopclntab");

	if (!reader.size)
		reader = elf_file_read(module->elf, ".data.rel.ro.gopclntab");
	if (!reader.size)
		return true;

	uint64_t magic = reader_integer(&reader, 4);
	uint64_t count = reader_integer_at(&reader, HEADER_FUNCTION_COUNT, 8);
	struct layout layout = {
		.text = find_text(module, &reader),
		.names = reader_integer_at(&reader, HEADER_NAMES, 8),
		.values = reader_integer_at(&reader, HEADER_VALUES, 8),
		.functions = reader_integer_at(&reader, HEADER_FUNCTIONS, 8),
		.flag_offset = magic == MAGIC_1_18 ? RECORD_FLAG_1_18 : RECORD_FLAG_1_20,
	};

	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
	    !base_is_known(module, &reader, &layout, count))
		return false;
	module->go_table = reader;
	for (uint64_t i = 0; i < count && !reader.failed; i++)
		read_function(module, &reader, &layout, i, table);
	return !reader.failed;
}

int64_t golang_frame_size(const struct module *module, const struct function *function,
			  uint64_t address)
{
	struct reader reader = module->go_table;
	uint64_t end = function->start;
	uint32_t size = UINT32_MAX; /* the table starts from -1 */

	/* Pairs of a zigzag-coded change in size and the number of bytes that it holds for. */
	for (reader.at = function->go_frame_sizes; end <= address;) {
		uint32_t change = (uint32_t)reader_varint(&reader);
		uint32_t length = (uint32_t)reader_varint(&reader);

		if (reader.failed || !change || !length)
			return -1;
		size += change & 1 ? ~(change >> 1) : change >> 1;
		end += length;
	}
	return (int32_t)size < 0 ? -1 : (int64_t)size;
}
