#include "runtimes/python/search.h"

#include "runtimes/python/codes.h"

struct finder {
	const struct code_search *search;
	struct python_memory memory;
	struct python_code_record record;
	uint64_t file; /* the string that the record has. Neighbours mostly share theirs. */
};

static void visit(struct finder *finder, const struct python_code_head *head)
{
	uint64_t file = python_word(head->bytes, finder->memory.build->layout.code_file);

	if (file != finder->file)
		finder->file =
			python_read_text(&finder->memory, file, &finder->record.file) ? file : 0;
	if (!finder->file || !python_read_name(&finder->memory, head, &finder->record))
		return;

	struct python_code *code = python_code_make(&finder->record);
	const struct function_info info = python_code_describe(code);

	if (*info.name && !python_code_is_dummy(code))
		finder->search->visit(finder->search->context, &info, head->address,
				      finder->record.flags & PYTHON_IS_FUNCTION);
	free(code);
}

void python_search(const struct python_build *build, struct python_types types,
		   const struct code_search *search)
{
	struct finder finder = { search,
				 .memory = { build, types, search->read, search->context } };
	struct python_code_head head;
	const uint64_t *words;
	uint64_t address;

	for (size_t size; (size = search->next_block(search->context, &address, &words));) {
		for (size_t i = 0; i < size / sizeof(*words); i++) {
			if (words[i] != types.code || (i && !python_is_alive(words[i - 1])))
				continue;
			head.address = address + i * sizeof(*words) - PYTHON_OBJECT_TYPE;
			if (i && head.address + sizeof(head.bytes) <= address + size)
				memcpy(head.bytes, &words[i - 1], sizeof(head.bytes));
			else if (!python_read_code(&finder.memory, head.address, &head))
				continue;
			visit(&finder, &head);
		}
	}
}
