/* What the analysis, the runtimes and the live run tell each other about scripts' functions. */
#ifndef ANALYSIS_SCRIPTS_WATCH_ORDER_H
#define ANALYSIS_SCRIPTS_WATCH_ORDER_H

#include "bpf/records.h"
#include "model/interval.h"
#include "process/space.h"

/* A search of one process's memory for the code of its scripts. */
struct code_search {
	const region_list *regions;
	void *context;
	/* Gives the next stretch of the heap, or returns 0. The bytes last until the next call. */
	size_t (*next_block)(void *context, uint64_t *address, const uint64_t **words);
	size_t (*read)(void *context, uint64_t address, void *to, size_t size);
	/* The description is raw, and lasts for the call. A module's body is no function. */
	void (*visit)(void *context, const struct function_info *info, uint64_t address,
		      bool is_function);
};

enum code_wish {
	CODE_IS_ONLY_FOUND,
	CODE_IS_OWN,	 /* of a small program, so it is tried even if no sample meets it */
	CODE_IS_MATCHED, /* by one of the user's rules */
	CODE_IS_PICKED,	 /* by the user, just now */
};

struct found_code {
	uint64_t key; /* see describer_key() */
	uint64_t address;
	enum code_wish wish;
};

/* In one piece, so that it can be posted. */
struct found_codes {
	struct process_id id;
	bool is_whole; /* otherwise it only adds to what is known */
	size_t count;
	struct found_code codes[];
};

enum watch_kind {
	WATCH_FRAME, /* of a plain function: it lasts from its frame's making to its going */
	WATCH_BODY,  /* of one that can be suspended: its frame is on the stack at both hits */
	/*
	 * Of such a one that is awaited where it is made. A call is known by the frame that awaits
	 * it, plus one, and its end's place is at most AWAIT_LENGTH past its beginning's.
	 */
	WATCH_AWAIT,
};

#define AWAIT_LENGTH 32

/* How the calls of one copy of a function can be seen. */
struct watch_plan {
	const char *refusal; /* static text, as `why_untimed` is; both may be NULL */
	const char *why_untimed;
	enum watch_kind kind;
	bool awaits; /* so its suspended time is nobody else's */
	size_t count;
	struct script_watch
		watches[SCRIPT_WATCHES]; /* without their tags. The first sees entries. */
	struct script_watch
		awaited; /* if it has an address, it can stand for them as WATCH_AWAIT */
};

/* For all threads of one process. */
struct watch_order {
	uint32_t tag;
	uint32_t pid;
	size_t count;
	uint32_t slots[SCRIPT_WATCHES];
	struct script_watch watches[SCRIPT_WATCHES];
};

enum watch_outcome {
	WATCH_ARMED,
	WATCH_LACKS_REGISTERS, /* something else has them, as gdb's stay taken after it has left */
	WATCH_HAS_TOO_MANY_THREADS,
	WATCH_FAILED,
};

#define MOST_WATCHED_THREADS 1024 /* in all processes */

struct watch_result {
	uint32_t tag;
	uint32_t pid;
	enum watch_outcome outcome;
	uint32_t threads;
	uint64_t began; /* both are by the records' clock */
	uint64_t armed_at;
};

#endif
