/*
 * Numbers and describes all that intervals refer to, each thing once, and tells what becomes of it.
 * It is the only way in which the analysis adds to the open interval.
 */
#ifndef ANALYSIS_DESCRIBER_H
#define ANALYSIS_DESCRIBER_H

#include "binary/module_store.h"
#include "binary/pattern.h"
#include "model/interval.h"

/* Both must outlive it. The patterns are those of --own. */
struct describer *describer_create(const struct module_store *modules, const pattern_list *own);
void describer_destroy(struct describer *describer);
/* Moves all that is new to the end of the interval's lists. */
void describer_hand_over(struct describer *describer, struct interval *interval);

uint32_t describer_module_number(struct describer *describer, const struct module *module);

/* `function` is NULL for the code that lies in none of the module's functions. */
typedef bool interpreter_test(const struct function *function);
/* From now on, scripts' frames stand in for these functions of the module. */
void describer_add_interpreter(struct describer *describer, const struct module *module,
			       interpreter_test *test);
bool describer_is_interpreter(const struct describer *describer, uint32_t id);

bool describer_knows(const struct describer *describer, uint32_t id);
/* Adds a description, or a newer one. It is valid until the next is added. */
struct function_info *describer_add_function(struct describer *describer, uint32_t id);
void describer_add_groups(struct describer *describer, const string_list *names);
/* Returns the ID of a new row for one of a function's argument values. */
uint32_t describer_add_split(struct describer *describer, uint32_t function, const char *label);
uint32_t describer_count_splits(const struct describer *describer);

/* Whoever has a function's description keeps this beside it. All zeroes at first. */
struct name_ticket {
	uint32_t id;
	uint32_t revision;
};

/*
 * The ID of a function that is in no file, such as a script's, or of a runtime's row. It has one
 * however often it is compiled and in however many processes, until it is retired. The description
 * is borrowed, and its text may be as the target gave it. Ask at each sighting: when new functions
 * come too fast, each must earn its ID (model/admission.h), and until then gets NO_FUNCTION.
 */
uint32_t describer_name(struct describer *describer, const struct function_info *info,
			struct name_ticket *ticket);
/* What tells such a function from all others. For any thread. */
uint64_t describer_key(const struct function_info *info);
/* Describes it again, with the groups and the phase that the description has. */
void describer_redescribe(struct describer *describer, const struct function_info *info);
/* The ID that the ticket has had from that, if it still holds; otherwise NO_FUNCTION. */
uint32_t describer_recall(const struct describer *describer, struct name_ticket ticket);
bool describer_is_short_of_names(const struct describer *describer);
bool describer_needs_room(const struct describer *describer);
/* Retires the functions from describer_name() that are not in the set. */
void describer_retire(struct describer *describer, const struct map *functions);
void describer_pass_time(struct describer *describer, uint64_t ns);

/* Returns the location of a new function of the kernel. */
uint32_t describer_add_kernel_function(struct describer *describer, const char *name);
/* A new location or chain gets a number, which is returned. */
uint32_t describer_add_location(struct describer *describer, struct code_location location);
uint32_t describer_add_chain(struct describer *describer, struct call_chain chain);

/* Takes its reason. */
void describer_tell_change(struct describer *describer, struct function_change change);
void describer_tell_split(struct describer *describer, struct split_change change);

#endif
