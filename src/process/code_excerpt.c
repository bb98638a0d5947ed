#include "process/code_excerpt.h"

#include "process/live_code.h"
#include "process/maps.h"

struct code_excerpt code_excerpt_take(const struct module *module, uint64_t address)
{
	const struct function *function = module_function_at(module, address);
	uint64_t before = function ? address - function->start : 0;
	uint64_t after = function ? function->size - before : 1;
	struct code_excerpt excerpt = { .offset = module_offset(module, address),
					.before = (uint8_t)MIN(before, EXCERPT_REACH) };

	excerpt.size = (uint8_t)(excerpt.before + MIN(after, EXCERPT_REACH));
	if (!module_read(module, address - excerpt.before, excerpt.bytes, excerpt.size))
		excerpt.size = excerpt.before = 0;
	return excerpt;
}

bool code_excerpt_is_mapped(const struct code_excerpt *excerpt, const struct process *process,
			    struct file_place place)
{
	uint64_t address = place.base + excerpt->offset;
	char *listing = process_read_file(process, "maps");
	const struct mapping mapping = maps_find(listing, address);

	free(listing);
	return mapping_holds(&mapping, address, place.inode, excerpt->offset);
}

static enum excerpt_state compare_bytes(const struct code_excerpt *excerpt,
					const struct process *process, struct file_place place)
{
	uint8_t live[sizeof(excerpt->bytes)];
	uint64_t start = place.base + excerpt->offset - excerpt->before;

	if (!excerpt->size || process_read(process, start, live, excerpt->size) != excerpt->size)
		return EXCERPT_GONE;
	if (code_is_patched(live, excerpt->bytes, excerpt->size))
		return EXCERPT_PATCHED;
	return live[excerpt->before] == ARCH_BREAKPOINT_BYTE ? EXCERPT_BREAKPOINT : EXCERPT_INTACT;
}

enum excerpt_state code_excerpt_compare(const struct code_excerpt *excerpt,
					const struct process *process, struct file_place place)
{
	enum excerpt_state state = compare_bytes(excerpt, process, place);

	/* Reading the mappings is dear, and a breakpoint there is hardly a coincidence. */
	return state == EXCERPT_PATCHED && !code_excerpt_is_mapped(excerpt, process, place)
		       ? EXCERPT_GONE
		       : state;
}
