#include "process/live_code.h"

#include <unistd.h>

#include "process/maps.h"

#define BLOCK_SIZE 16384
#define PATCHED_PAGES 2 /* the most that a hook makes writable, when it straddles a boundary */

enum mapping_history {
	MAPPING_IS_UNTOUCHED = 1,
	MAPPING_WAS_WRITABLE,
};

/* Bytes of a module that must equal its file, or else one byte that must be a breakpoint. */
struct check {
	const struct module *module;
	uint64_t address;
	uint32_t size;
	bool wants_breakpoint;
};

void live_code_forget(struct live_code *code)
{
	free(code->maps);
	code->maps = NULL;
	code->last_found = (struct mapping){ 0 };
	map_free(&code->fresh_histories);
}

void live_code_free(struct live_code *code)
{
	live_code_forget(code);
	map_free(&code->histories);
	vec_free(&code->regions);
}

static struct mapping find_mapping(struct live_code *code, uint64_t address)
{
	if (!code->maps)
		code->maps = process_read_file(code->process, "maps");
	if (address - code->last_found.start >= code->last_found.end - code->last_found.start)
		code->last_found = maps_find(code->maps, address);
	return code->last_found;
}

bool code_is_patched(const uint8_t *live, const uint8_t *stored, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (live[i] != stored[i] && live[i] != ARCH_BREAKPOINT_BYTE)
			return true;
	return false;
}

static bool is_whole_segment(const struct region *region)
{
	uint64_t page = (uint64_t)getpagesize();

	vec_each(segment, &region->module->segments)
		if (segment->executable &&
		    region->start == region->bias + segment->address / page * page &&
		    region->end == region->bias + (segment->address + segment->size + page - 1) /
							  page * page)
			return true;
	return false;
}

/*
 * Asking the kernel is dear, so it is asked only about a mapping that mprotect() may have split
 * off. A program with hardly any code is patched whole, but comes first in the kernel's list.
 */
static bool was_writable(struct live_code *code, const struct region *region)
{
	bool is_whole = is_whole_segment(region);
	struct map *histories = is_whole ? &code->fresh_histories : &code->histories;
	uint64_t key = region->start * 31 + region->end;

	if (is_whole && !(region->module->is_main &&
			  region->end - region->start <= PATCHED_PAGES * (uint64_t)getpagesize()))
		return false;
	if (!map_get(histories, key))
		map_put(histories, key,
			process_mapping_was_writable(code->process, region->start)
				? MAPPING_WAS_WRITABLE
				: MAPPING_IS_UNTOUCHED);
	return map_get(histories, key) == MAPPING_WAS_WRITABLE;
}

enum code_fault live_code_check_page(struct live_code *code, const struct module *module,
				     uint64_t address)
{
	vec_each(region, &code->regions) {
		if (region->module != module || region->is_copy)
			continue;

		const struct mapping mapping = find_mapping(code, address + region->bias);
		struct region present = *region;

		present.start = mapping.start;
		present.end = mapping.end;
		if (mapping.inode == region->inode && was_writable(code, &present))
			return mapping.writable ? CODE_WRITABLE : CODE_WAS_WRITABLE;
	}
	return CODE_SOUND;
}

static enum code_fault check_memory(const struct live_code *code, const struct check *check,
				    uint64_t bias)
{
	uint8_t live[BLOCK_SIZE], stored[BLOCK_SIZE];

	for (uint64_t done = 0, size; done < check->size; done += size) {
		size = MIN(check->size - done, BLOCK_SIZE);
		if (process_read(code->process, check->address + done + bias, live, size) != size)
			return CODE_UNREADABLE;
		if (check->wants_breakpoint)
			return live[0] == ARCH_BREAKPOINT_BYTE ? CODE_SOUND : CODE_NO_BREAKPOINT;
		if (!module_read(check->module, check->address + done, stored, size))
			return CODE_FILE_CHANGED;
		if (code_is_patched(live, stored, size))
			return CODE_PATCHED;
	}
	return CODE_SOUND;
}

static enum code_fault check_region(struct live_code *code, const struct check *check,
				    const struct region *region)
{
	if (!check->wants_breakpoint && region->file_stamp != module_file_stamp(check->module))
		return CODE_FILE_CHANGED;
	if (check_memory(code, check, region->bias) == CODE_SOUND)
		return CODE_SOUND;

	uint64_t address = check->address + region->bias;
	struct mapping mapping = find_mapping(code, address);

	if (!mapping_holds(&mapping, address, region->inode,
			   module_offset(check->module, check->address)))
		return CODE_UNLOADED;

	/* Look again, in case the library was away at the first look, and has come back. */
	enum code_fault fault = check_memory(code, check, region->bias);

	if (fault == CODE_UNREADABLE && mapping.readable)
		return CODE_UNLOADED;
	if (fault == CODE_NO_BREAKPOINT && (mapping.shared || mapping.writable))
		return mapping.shared ? CODE_SHARED : CODE_WRITABLE;
	return fault;
}

/* For code that equals its file now. */
static enum code_fault foresee_fault(struct live_code *code, const struct region *region)
{
	if (code->copier == COPIER_TRANSLATOR)
		return CODE_TRANSLATED;
	if (code->copier == COPIER_HUGE_PAGES && region->module->is_main)
		return CODE_COPIED;
	if (!was_writable(code, region))
		return CODE_SOUND;
	return find_mapping(code, region->start).writable ? CODE_WRITABLE : CODE_WAS_WRITABLE;
}

static enum code_fault check_copies(struct live_code *code, const struct check *check)
{
	enum code_fault fault = CODE_UNLOADED;

	vec_each(region, &code->regions) {
		uint64_t address = check->address + region->bias;

		if (region->module != check->module)
			continue;
		if (region->is_copy || address < region->start || address >= region->end) {
			fault = fault == CODE_UNLOADED ? CODE_MOVED : fault;
			continue;
		}
		fault = check_region(code, check, region);
		if (fault == CODE_SOUND && !check->wants_breakpoint)
			fault = foresee_fault(code, region);
		if (fault != CODE_SOUND)
			break;
	}
	return fault;
}

enum code_fault live_code_compare(struct live_code *code, const struct module *module,
				  uint64_t address, uint32_t size)
{
	return check_copies(code, &(struct check){ module, address, size, false });
}

enum code_fault live_code_check_breakpoint(struct live_code *code, const struct module *module,
					   uint64_t address)
{
	return check_copies(code, &(struct check){ module, address, 1, true });
}

const char *code_fault_explain(enum code_fault fault)
{
	static const char *const texts[] = {
		[CODE_UNLOADED] = "its module is no longer loaded",
		[CODE_FILE_CHANGED] = "its file has been written since it was loaded",
		[CODE_MOVED] = "the program does not run it from its file, as probes need",
		[CODE_UNREADABLE] = "its code cannot be read, to compare it with the file",
		[CODE_PATCHED] = "the program has patched its code, which a probe would corrupt",
		[CODE_WAS_WRITABLE] =
			"the program has patched code in its page, and may do so again",
		[CODE_COPIED] =
			("the program copies its code to huge pages, where a probe would kill "
			 "it; turn that option off to trace it"),
		[CODE_TRANSLATED] =
			("a tool such as Valgrind runs a copy of its code, where a probe "
			 "would kill it; run it without that tool to trace it"),
		[CODE_OWN_BREAKPOINT] = "it has a breakpoint that may be the program's own",
		[CODE_WRITABLE] = "its code is writable, and the kernel plants no probe there",
		[CODE_SHARED] = "its code is in a shared mapping, where the kernel plants no probe",
		[CODE_NO_BREAKPOINT] = ("the kernel's breakpoint is missing from its code, as in "
					"hugetlb pages, or after the program has restored them"),
	};

	return texts[fault];
}
