/*
 * Everything that the analysis asks of a module's code or tables. Each tap answers from the file or
 * from an outline, and has the answer taped if an outline is being written.
 */
#include <err.h>
#include <string.h>

#include "base/text.h"
#include "binary/dynamic.h"
#include "outline.h"
#include "tap.h"

TAPPED(arch_call_before);
TAPPED(arch_is_signal_return);
TAPPED(arch_is_thunk);
TAPPED(arch_list_references);
TAPPED(arch_relays_system_call);
TAPPED(arch_returns_from);
TAPPED(dynamic_find_slot);
TAPPED(dynamic_import_name);
TAPPED(frame_rule_derive);
TAPPED(frame_rule_find);
TAPPED(frame_rule_of_inline_thunk);
TAPPED(frame_table_is_hollow);
TAPPED(module_find_global);
TAPPED(module_find_variable);
TAPPED(module_read);
TAPPED(plan_function);

#define ASK(module, address, detail) \
	outline_ask((struct question){ __func__, module, address, detail })

/* The whole of a tap whose answer is one field of struct taped_fact. */
#define ANSWER(field, real_call, module, address, detail)    \
	struct asking asking = ASK(module, address, detail); \
                                                             \
	if (asking.needs_file)                               \
		asking.fact.field = real_call;               \
	outline_answer(&asking);                             \
	return asking.fact.field

static uint32_t number_of(const struct module *module, const struct function *function)
{
	return function ? module_function_index(module, function) + 1 : 0;
}

/* For a question that fills the caller's buffer if its answer is yes. */
static bool answer_with_bytes(struct asking *asking, void *to, size_t size)
{
	if (asking->needs_file && asking->fact.is_so) {
		asking->bytes = to;
		asking->size = size;
	} else if (asking->size) {
		memcpy(to, asking->bytes, MIN(size, asking->size));
	}
	outline_answer(asking);
	return asking->fact.is_so;
}

struct frame_rule tapped_frame_rule_find(struct module *module, uint64_t address)
{
	ANSWER(rule, real_frame_rule_find(module, address), module, address, 0);
}

struct frame_rule tapped_frame_rule_derive(const struct module *module, uint64_t address,
					   bool after_call)
{
	ANSWER(rule, real_frame_rule_derive(module, address, after_call), module, address,
	       after_call);
}

struct frame_rule tapped_frame_rule_of_inline_thunk(const struct module *module, uint64_t address)
{
	ANSWER(rule, real_frame_rule_of_inline_thunk(module, address), module, address, 0);
}

bool tapped_frame_table_is_hollow(struct module *module, const struct function *function)
{
	ANSWER(is_so, real_frame_table_is_hollow(module, function), module, function->start, 0);
}

bool tapped_arch_returns_from(const struct module *module, uint64_t return_address,
			      const struct function *function)
{
	ANSWER(is_so, real_arch_returns_from(module, return_address, function), module,
	       return_address, number_of(module, function));
}

bool tapped_arch_is_signal_return(const struct module *module, uint64_t address,
				  bool is_return_address)
{
	ANSWER(is_so, real_arch_is_signal_return(module, address, is_return_address), module,
	       address, is_return_address);
}

bool tapped_arch_is_thunk(const struct module *module, const struct function *function)
{
	ANSWER(is_so, real_arch_is_thunk(module, function), module, function->start, 0);
}

bool tapped_arch_relays_system_call(const struct module *module, const struct function *function)
{
	ANSWER(is_so, real_arch_relays_system_call(module, function), module, function->start, 0);
}

struct call_site tapped_arch_call_before(const struct module *module, uint64_t return_address)
{
	struct asking asking = ASK(module, return_address, 0);
	struct call_site *site = &asking.fact.site;

	if (asking.needs_file) {
		*site = real_arch_call_before(module, return_address);
		asking.fact.function = number_of(module, site->callee);
		site->callee = NULL;
	}
	outline_answer(&asking);
	site->callee = outline_function(&asking);
	return *site;
}

const struct function *tapped_module_find_global(struct module *module, const char *symbol)
{
	struct asking asking = ASK(module, 0, text_hash(symbol, strlen(symbol), 0));

	if (asking.needs_file)
		asking.fact.function = number_of(module, real_module_find_global(module, symbol));
	outline_answer(&asking);
	return outline_function(&asking);
}

uint64_t tapped_module_find_variable(const struct module *module, const char *symbol)
{
	ANSWER(address, real_module_find_variable(module, symbol), module, 0,
	       text_hash(symbol, strlen(symbol), 0));
}

/* The analysis itself reads only constants, such as a string that is an argument. */
bool tapped_module_read(const struct module *module, uint64_t address, void *to, size_t size)
{
	struct asking asking = ASK(module, address, size);

	if (asking.is_heard && module_function_at(module, address))
		errx(1,
		     "the analysis reads code of %s, which a fixture must not hold; tap the "
		     "function that reads it in tests/replay/questions.c",
		     module->name);
	if (asking.needs_file)
		asking.fact.is_so = real_module_read(module, address, to, size);
	return answer_with_bytes(&asking, to, size);
}

bool tapped_dynamic_find_slot(const struct module *module, uint64_t address, Elf64_Rela *relocation)
{
	struct asking asking = ASK(module, address, 0);

	if (asking.needs_file)
		asking.fact.is_so = real_dynamic_find_slot(module, address, relocation);
	return answer_with_bytes(&asking, relocation, sizeof(*relocation));
}

bool tapped_dynamic_import_name(const struct module *module, const Elf64_Rela *relocation,
				char name[MAX_IMPORT_LENGTH])
{
	struct asking asking = ASK(module, relocation->r_offset, relocation->r_info);
	size_t size = MAX_IMPORT_LENGTH;

	if (asking.needs_file && real_dynamic_import_name(module, relocation, name)) {
		asking.fact.is_so = true;
		size = strlen(name) + 1;
	}
	return answer_with_bytes(&asking, name, size);
}

bool tapped_arch_list_references(const struct module *module, reference_list *references)
{
	struct asking asking = ASK(module, 0, 0);
	reference_list found = { 0 };

	if (asking.needs_file) {
		asking.fact.is_so = real_arch_list_references(module, &found);
		asking.bytes = found.items;
		asking.size = found.count * sizeof(*found.items);
	}
	outline_answer(&asking);
	for (size_t i = 0; i < asking.size / sizeof(*found.items); i++)
		vec_push(references, ((const struct reference *)asking.bytes)[i]);
	vec_free(&found);
	return asking.fact.is_so;
}

/* The analysis asks for a plan only to learn where a function's tail calls lead. */
void tapped_plan_function(struct plan *plan, struct module *module, const struct function *function,
			  const struct plan_options *options)
{
	struct asking asking = ASK(module, function->start, 0);
	struct taped_fact *fact = &asking.fact;

	if (asking.needs_file) {
		real_plan_function(plan, module, function, options);
		fact->refusal = plan->refusal;
		fact->why_untimed = plan->why_untimed;
		vec_each(site, &plan->exits)
			fact->is_so |= site->exit == EXIT_CUT;
		asking.bytes = plan->borrowed.items;
		asking.size = plan->borrowed.count * sizeof(*plan->borrowed.items);
	} else {
		*plan = (struct plan){ .refusal = fact->refusal, .why_untimed = fact->why_untimed };
		if (fact->is_so)
			vec_push(&plan->exits, { .exit = EXIT_CUT });
		vec_assign(&plan->borrowed, (const uint32_t *)asking.bytes,
			   asking.size / sizeof(*plan->borrowed.items));
	}
	outline_answer(&asking);
}
