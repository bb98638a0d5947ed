/* What the parts of src/analysis/scripts share. Private to them. */
#ifndef ANALYSIS_SCRIPTS_WATCHED_H
#define ANALYSIS_SCRIPTS_WATCHED_H

#include "analysis/scripts/call_routes.h"
#include "analysis/scripts/code_index.h"
#include "analysis/scripts/watching.h"

/* A function's registers, in all processes. */
struct armed_watch {
	uint32_t tag;	/* 0 while it is off */
	uint32_t slots; /* a bit for each */
	bool is_lasting;
	enum watch_kind kind;
	bool awaits;
	bool must_renew;
	bool is_doubted;
	struct map places; /* see place_of() */
	const char *why_untimed;
	/* From the results of its orders. */
	size_t awaited;
	size_t threads;
	enum watch_outcome outcome;
	uint64_t began; /* both are by the records' clock */
	uint64_t armed_at;
	uint64_t from; /* the latter, in the run */
};

/* One that a rule matches, or that has had a turn. */
struct script_function {
	struct traced traced;
	struct armed_watch watch;
	bool lacks_code; /* so it waits for some to be loaded */
	bool has_failed; /* to get its last watch, and the user has been told why */
	bool has_awaited;
	bool is_unfit; /* for WATCH_AWAIT */
	uint64_t renewable_at;
	/* What the intervals were last told. */
	bool was_told;
	struct function_change told;
	/* Of all its calls so far. */
	uint64_t calls;
	uint64_t late_calls; /* whose ends were not seen in time */
	uint64_t sampled_ns;
	uint64_t slowed_ns; /* of that, what copies of memory have lost to the watch */
};

struct script_call {
	struct script_function *function;
	uint32_t pid;
	uint64_t frame;
	uint64_t caller;   /* the frame that has made it, if it cannot be suspended */
	uint32_t position; /* of that frame */
	uint32_t place;	   /* as its record had it */
	uint64_t began;
	uint64_t task; /* 0 unless it can be suspended */
	size_t index;  /* among those */
	double weight; /* of its suspended time; 0 if an awaiting call's has that */
	uint32_t anchored[SCRIPT_WATCHES]; /* the tags of the turns that count their calls in it */
	bool awaits;
	bool is_loose;
	bool seems_over;
};

struct script_process {
	uint32_t pid;
	struct runtime_state runtime;
	struct code_index index;
	bool wants_search;
	uint64_t search_wanted_at;
	uint64_t search_at;
	bool is_searching;
	/* Its open calls. */
	struct map by_frame;
	struct map by_caller;
};

struct known_function {
	uint64_t key;
	bool is_own;
	bool is_anonymous; /* as a lambda is, whose caller's figures tell most of its own */
};

struct watching {
	struct watching_parts parts;
	struct turns *turns;
	struct map processes;
	struct map known;     /* by ID: all that have been named */
	struct map functions; /* by ID */
	VEC(struct script_function *) on;
	size_t named; /* functions */
	uint32_t last_tag;
	uint64_t next_search;
	bool has_warned_of_values;
	/* These are script_calls.c's. */
	VEC(struct script_call *) suspendable;
	size_t next_polled;
	uint64_t polled_at;
	struct map switches; /* by tid: its count of them, plus one */
	struct call_routes routes;
	frame_list room;
	frame_list entered;
};

struct script_function *script_functions_find(struct watching *watching, uint32_t id);
/* The one whose watch has this tag, or NULL if that is over. */
struct script_function *script_functions_on(const struct watching *watching, uint32_t tag);
/* NULL unless its calls are only counted. */
const char *script_function_why_untimed(const struct script_function *function);
/* The reason is static text, or NULL. It does nothing if the intervals know already. */
void script_functions_tell(struct watching *watching, struct script_function *function,
			   enum change_kind kind, const char *reason);
/* Calls may have been missed. Only a lasting watch claims to see all, so only it is marked. */
void script_functions_mark_lossy(struct watching *watching, const struct script_function *function);
/* Does that, and has a lasting watch set up anew. A turn's evidence is doubted. */
void script_functions_doubt(struct watching *watching, struct script_function *function);
/* Applies the rules that match a function which has just been named. */
void script_functions_match(struct watching *watching, const struct function_info *info);

/* Forgets the open calls of a function, or for NULL of all, in one process. */
void script_calls_forget(struct watching *watching, struct script_process *process,
			 const struct script_function *function);

#endif
