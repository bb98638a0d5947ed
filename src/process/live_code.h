/*
 * Compares the code that a process runs with the file that it came from. Probes are planned from
 * the file, and the kernel runs the file's copy of a probed instruction, so a probe in code that
 * differs would corrupt it. The kernel also reports success when it has planted nothing.
 */
#ifndef PROCESS_LIVE_CODE_H
#define PROCESS_LIVE_CODE_H

#include "base/map.h"
#include "process/copiers.h"

enum code_fault {
	CODE_SOUND,
	CODE_UNLOADED, /* the regions are out of date, so nothing is known */
	CODE_FILE_CHANGED,
	CODE_MOVED,
	CODE_UNREADABLE,
	CODE_PATCHED,
	CODE_WAS_WRITABLE,
	CODE_COPIED,
	CODE_TRANSLATED,
	CODE_OWN_BREAKPOINT,
	CODE_WRITABLE,
	CODE_SHARED,
	CODE_NO_BREAKPOINT,
};

/* All zeroes but for the process is empty. */
struct live_code {
	const struct process *process;
	region_list regions;
	enum copier copier;
	char *maps; /* read only when it is needed, and kept until live_code_forget() */
	struct mapping last_found;
	struct map histories;	    /* enum mapping_history, by a mapping's bounds */
	struct map fresh_histories; /* those that hold only until live_code_forget() */
};

void live_code_forget(struct live_code *code);
void live_code_free(struct live_code *code);

/* Every copy of these bytes in the process must equal the file, but for breakpoints. */
enum code_fault live_code_compare(struct live_code *code, const struct module *module,
				  uint64_t address, uint32_t size);
/* Every copy of this instruction must have a breakpoint. */
enum code_fault live_code_check_breakpoint(struct live_code *code, const struct module *module,
					   uint64_t address);
/*
 * Whether an instruction's page is or has been writable, which is how a program patches its code.
 * Unlike live_code_compare(), it goes by the mappings as they are, and not by the regions.
 */
enum code_fault live_code_check_page(struct live_code *code, const struct module *module,
				     uint64_t address);

/* Whether a process's bytes differ from the file's in anything but breakpoints. */
bool code_is_patched(const uint8_t *live, const uint8_t *stored, size_t size);
/* Why a function with this fault cannot be traced, as static text. NULL for CODE_SOUND. */
const char *code_fault_explain(enum code_fault fault);

#endif
