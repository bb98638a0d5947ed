/*
 * What a tape holds. A run is a series of turns: one input or step, and then the answers to what
 * the analysis asked while it was busy with that.
 *
 * This is the only description that is kept by hand. The compiler describes the fields.
 */
#ifndef REPLAY_ITEMS_H
#define REPLAY_ITEMS_H

#include "analysis/analysis.h"
#include "bpf/runtimes/python/records.h"
#include "history/history.h"

/* A tape also has an item for each enum input_kind. */
enum item_kind {
	STEP_WORD,	 /* one of proftop's arguments */
	STEP_OPTIONS,	 /* the analysis is created */
	STEP_RUN,	 /* the history is created */
	STEP_MODULE,	 /* a module is read, from the files that are its answers */
	STEP_OUTLINE,	 /* a module is added without its files; see outline.h */
	STEP_DEBUG_FILE, /* a module gets the debug file that is the answer */
	STEP_PROGRAM,	 /* a module turns out to be a program */
	STEP_IFUNCS,	 /* a module's IFUNCs are resolved */
	STEP_CLOSE,	 /* an interval ends, with this count of lost events */

	ANSWER_FILE,
	ANSWER_DEBUG_FILE,
	ANSWER_MEMORY,
	ANSWER_SITE_LOSS,
	ANSWER_WRITTEN_FILE,
	/* These hold for the rest of the run. */
	ANSWER_KERNEL_SYMBOL,
	ANSWER_FUNCTION,
	ANSWER_ALIAS,
	ANSWER_FACT,
};

struct taped_options {
	struct analysis_options options; /* without its pointers */
	bool hides_kernel_symbols;
};

struct taped_module {
	const char *path;
	uint64_t function_count;
};

struct taped_outline {
	const char *path;
	const char *build_id;
	uint64_t function_count;
	struct dynamic dynamic;
	uint32_t runtimes; /* a bit for each row of their table */
	const char *runtime_notes;
	bool is_library;
	uint64_t runtime_table_size;
	bool in_memory;
	struct segment segments[];
};

struct taped_ifuncs {
	struct module *module;
	struct region regions[];
};

struct taped_memory {
	uint64_t address;
	uint8_t bytes[];
};

struct taped_loss {
	uint64_t site;
	uint64_t records;
};

struct taped_reading {
	uint64_t pid;
	struct file_reading reading;
	uint8_t bytes[];
};

struct taped_kernel_symbol {
	uint64_t address;
	const char *name;
};

struct taped_function {
	struct module *module;
	uint32_t index;
	struct function function; /* its aliases follow as items, the last first */
};

struct taped_alias {
	struct module *module;
	uint32_t index;
	const char *symbol;
};

struct question {
	const char *name; /* of the function in questions.c that asks it */
	const struct module *module;
	uint64_t address;
	uint64_t detail; /* any further parameter */
};

/* A question about a module's code or tables, and whichever parts of the answer it has. */
struct taped_fact {
	struct question question;
	bool is_so;
	uint64_t address;
	uint32_t function; /* an index plus one */
	struct frame_rule rule;
	struct call_site site; /* its callee is in `function` */
	const char *refusal;
	const char *why_untimed;
	uint8_t bytes[];
};

/*
 * Each member has an item's name, and points to the type of its data. An item with no data needs
 * no member. A `char *` is taped as its text and a `struct module *` as which module it is; any
 * other pointer must be NULL.
 */
struct item_types {
	struct beginning *INPUT_BEGIN;
	struct record *INPUT_RECORD;
	struct drained *INPUT_DRAINED;
	uint64_t *INPUT_TICK;
	struct costs *INPUT_COSTS;
	struct hindrances *INPUT_HINDRANCES;
	struct process_layout *INPUT_LAYOUT;
	struct process_title *INPUT_TITLE;
	struct join_result *INPUT_JOINED;
	struct burst_order *INPUT_BURST_BEGINS;
	struct burst_result *INPUT_BURST_ENDS;
	uint32_t *INPUT_RENAMED;
	struct found_codes *INPUT_CODES;
	struct watch_result *INPUT_WATCH_BEGINS;
	struct site (*INPUT_SITES)[];
	struct function_match (*INPUT_MATCHES)[];
	struct attach_result (*INPUT_RESULTS)[];
	struct request (*INPUT_REQUESTS)[];

	/* The kinds of record that have more than plain bytes after their struct record. */
	struct arguments_record *RECORD_ARGUMENTS;
	struct kernel_stack_record *RECORD_KERNEL_STACK;
	struct python_frames_record *RECORD_SCRIPT_FRAMES;
	struct python_code_record *RECORD_SCRIPT_NAME;
	struct stack_extras *STACK_EXTRAS;
	struct hinted_copy *HINTED_COPY;

	const char **STEP_WORD;
	struct taped_options *STEP_OPTIONS;
	struct run_info *STEP_RUN;
	struct taped_module *STEP_MODULE;
	struct taped_outline *STEP_OUTLINE;
	struct module **STEP_DEBUG_FILE;
	struct module **STEP_PROGRAM;
	struct taped_ifuncs *STEP_IFUNCS;
	uint64_t *STEP_CLOSE;

	uint8_t (*ANSWER_FILE)[];
	uint8_t (*ANSWER_DEBUG_FILE)[];
	struct taped_memory *ANSWER_MEMORY;
	struct taped_loss *ANSWER_SITE_LOSS;
	struct taped_reading *ANSWER_WRITTEN_FILE;
	struct taped_kernel_symbol *ANSWER_KERNEL_SYMBOL;
	struct taped_function *ANSWER_FUNCTION;
	struct taped_alias *ANSWER_ALIAS;
	struct taped_fact *ANSWER_FACT;
};

/* Integer fields that hold an enumerator, or a set of flags. Each is named STRUCT__FIELD. */
struct enum_fields {
	enum record_kind record__kind;
	enum record_activity record__activity;
	enum record_mark record__marks;
	enum record_kind python_frames_record__stack_kind;
	enum plan_flag attach_result__flags;
	enum function_flag function__flags;
	enum frame_kind frame_rule__kind;
	/* These two are no fields. They give the items their names. */
	enum input_kind input_kind;
	enum item_kind item_kind;
};

#endif
