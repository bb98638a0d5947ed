/*
 * A runtime is whatever makes a program more than plain native code: an interpreter, a JIT
 * compiler, a scheduler with stacks of its own, a thread pool. All that proftop knows of one is in
 * its folder, behind a struct runtime that has a row in table.c. A part that must run in the kernel
 * is in bpf/runtimes. No other code names a runtime, and `make lint-layout` sees to that.
 *
 * Every member may be NULL. Whatever is read from a target is untrusted, and can change meanwhile.
 */
#ifndef RUNTIMES_RUNTIME_H
#define RUNTIMES_RUNTIME_H

#include "model/interval.h"

struct code_search;
struct describer;
struct effects;
struct frame_rule;
struct function;
struct module;
struct module_store;
struct record;
struct region_list;
struct symbol_table;
struct wait_cause;
struct watch_plan;
struct watching;

/* How a runtime's part in the analysis reaches the run. All of it outlives that. */
struct runtime_host {
	struct describer *describer;
	const struct effects *effects;
	const struct module_store *modules;
	struct watching *watching; /* for a runtime whose functions can be watched */
};

/* Where one copy of a script's function has its code. */
struct script_code {
	uint32_t pid;
	uint64_t address;
};

enum suspension {
	CALL_IS_RUNNING, /* or nothing can be told */
	CALL_AWAITS,
	CALL_HAS_YIELDED, /* to its caller, whose own time goes on */
	CALL_IS_OVER,
};

/* A frame in code that no file describes. */
struct generated_frame {
	uint32_t pid;
	uint64_t ip;
	bool after_call; /* the ip is a return address */
};

/* A row in brackets that a runtime adds to stacks. */
struct runtime_row {
	const char *name;
	const char *explanation;
	bool is_spinning; /* its CPU time is that of a pool's thread with nothing to do */
};

struct runtime {
	const char *name;     /* for the `runtime` of its functions' rows */
	const char *language; /* of its scripts, as reports and recordings have it */

	/*
	 * FILES. As each module is read, add_functions() adds the functions of a table of the
	 * runtime's own, and returns a warning if that is damaged. recognise() follows each
	 * arrival of names, and may set the flags of the functions. Either calls
	 * module_add_runtime() if the module holds the runtime.
	 */
	const char *(*add_functions)(struct module *module, struct symbol_table *table);
	void (*recognise)(struct module *module);
	/* For FUNCTION_IS_MANAGED: how many bytes lie between sp and the return address, or -1. */
	int64_t (*frame_size)(const struct module *module, const struct function *function,
			      uint64_t address);
	/* For a function of a program that holds it: whether that is the user's code. */
	bool (*is_own)(const struct module *module, const char *name);
	/* The symbols of its functions that start to unwind a stack, and then NULL. */
	const char *const *throwers;
	/* Words in the names of those that wait for events, though they may look like locks. */
	const char *const *event_waits;
	bool moves_stacks; /* so the BPF programs must look for them, once a module holds it */
	const char *pattern_note; /* for a user whose pattern has matched nothing */

	/* A RUN. These have no clock and do no I/O, but through the host. */
	void *(*create)(const struct runtime_host *host);
	void (*destroy)(void *state);
	/* A process has new code. It has none at its exec and its end. */
	void (*follow)(void *state, uint32_t pid, const struct region_list *regions);
	/* For the records that bpf/runtimes sends. */
	void (*take_record)(void *state, const struct record *record);
	void (*end_thread)(void *state, uint32_t tid);
	/* While a stack is unwound: how to get to this frame's caller. False leaves it to others.
	 */
	bool (*find_rule)(void *state, struct generated_frame frame, struct frame_rule *rule);
	/*
	 * Adds, names and drops frames of the record's stack, which may be empty. An entry's first
	 * frame must stay the first, and an open call's the last. The new frames are valid until
	 * the next call. Names come from describer_name(), which is also told whose code they are.
	 */
	void (*edit_stack)(void *state, const struct record *record, struct stack *stack);
	/* Follows that for a blocked thread, and may replace the cause. */
	void (*explain_wait)(void *state, const struct record *record, struct wait_cause *cause);

	/*
	 * CALLS of scripts' functions; see analysis/scripts/watching.h. search() lists a process's
	 * code, on any thread. plan_watches() names the function whose code lies there now, or
	 * returns NO_FUNCTION, and says where its calls can be seen. find_await() is for a call
	 * that can be suspended, and appends the frames that it waits in, from the innermost to its
	 * own.
	 */
	void (*search)(const struct code_search *search);
	uint32_t (*plan_watches)(void *state, struct script_code code, struct watch_plan *plan);
	enum suspension (*find_await)(void *state, uint32_t pid, uint64_t frame,
				      frame_list *frames);

	/* SHOWING. These work on recordings too, so they go by names alone. */
	const struct runtime_row *rows; /* and then one with no name */
	/* What a script's programmers call the module in this file, or NULL. The caller frees it.
	 */
	char *(*module_of_file)(const char *file);
	/* Whether a native function is a part of its thread pool. Either name may be NULL. */
	bool (*is_of_pool)(const char *module, const char *symbol);
};

/* In the order in which they edit a stack, and then NULL. */
extern const struct runtime *const runtimes[];

#define each_runtime(each, list) \
	for (const struct runtime *const *at_ = (list), *(each); at_ && ((each) = *at_); at_++)

/* The one whose script this is, or NULL. */
const struct runtime *runtime_of_script(const struct function_info *info);
/* Whether it is native, or a script whose calls can be watched. */
bool runtimes_can_trace(const struct function_info *info);
/* NULL unless a runtime has added this row. */
const struct runtime_row *runtime_row_of(const struct function_info *info);
bool runtimes_have_in_pool(const struct function_info *info);

#endif
