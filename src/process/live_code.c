#include "process/live_code.h"

#include <string.h>

#include "process/maps.h"

#define BREAKPOINT 0xcc
#define BLOCK_SIZE 16384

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
}

void live_code_free(struct live_code *code)
{
	live_code_forget(code);
	vec_free(&code->regions);
}

/* The mapping that holds an address now, without its path. All zeroes if there is none. */
static struct mapping find_mapping(struct live_code *code, uint64_t address)
{
	struct mapping mapping;
	char line[128]; /* enough for the numbers */

	if (!code->maps)
		code->maps = process_read_file(code->process, "maps");
	for (const char *at = code->maps; at && *at;) {
		size_t length = strcspn(at, "\n");

		*(char *)mempcpy(line, at, MIN(length, sizeof(line) - 1)) = '\0';
		if (maps_parse_line(line, &mapping) && mapping.start <= address &&
		    address < mapping.end) {
			mapping.path = NULL;
			return mapping;
		}
		at += length + (at[length] != '\0');
	}
	return (struct mapping){ 0 };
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
			return live[0] == BREAKPOINT ? CODE_SOUND : CODE_NO_BREAKPOINT;
		if (!module_read(check->module, check->address + done, stored, size))
			return CODE_FILE_CHANGED;
		for (size_t i = 0; i < size; i++)
			if (live[i] != stored[i] && live[i] != BREAKPOINT)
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

	if (mapping.inode != region->inode || mapping.offset + (address - mapping.start) !=
						      module_offset(check->module, check->address))
		return CODE_UNLOADED;

	/* Look again, in case the library was away at the first look, and has come back. */
	enum code_fault fault = check_memory(code, check, region->bias);

	if (fault == CODE_UNREADABLE && mapping.readable)
		return CODE_UNLOADED;
	if (fault == CODE_NO_BREAKPOINT && (mapping.shared || mapping.writable))
		return mapping.shared ? CODE_SHARED : CODE_WRITABLE;
	return fault;
}

static enum code_fault check_copies(struct live_code *code, const struct check *check)
{
	enum code_fault fault = CODE_UNLOADED;

	vec_each(region, &code->regions) {
		uint64_t address = check->address + region->bias;

		if (region->module != check->module)
			continue;
		if (address < region->start || address >= region->end) {
			fault = fault == CODE_UNLOADED ? CODE_MOVED : fault;
			continue;
		}
		fault = check_region(code, check, region);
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
		[CODE_OWN_BREAKPOINT] = "it has a breakpoint that may be the program's own",
		[CODE_WRITABLE] = "its code is writable, and the kernel plants no probe there",
		[CODE_SHARED] = "its code is in a shared mapping, where the kernel plants no probe",
		[CODE_NO_BREAKPOINT] = ("the kernel's breakpoint is missing from its code, as in "
					"hugetlb pages, or after the program has restored them"),
	};

	return texts[fault];
}
