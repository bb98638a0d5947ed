/* An ELF file: its symbols, dynamic segment and unwind tables, and then plans and unwinding. */
#include "fuzz.h"

#include "arch/arch.h"
#include "arch/x86_64/destination.h"
#include "binary/dynamic.h"
#include "binary/names.h"
#include "unwind/unwinder.h"

#define MAX_FUNCTIONS 40
#define STACK_BYTES 512

static bool is_never_open(const void *context, const struct frame *frame)
{
	(void)context;
	(void)frame;
	return false;
}

/* The stack is full of addresses in the function, so that unwinding keeps using its rules. */
static void unwind_in(struct module *module, const struct function *function)
{
	uint64_t words[STACK_BYTES / 8];
	const struct stack_copy copy = { .ip = function->start + function->size / 2,
					 .sp = 0x7000,
					 .bases = (const uint64_t[BASE_REGISTERS]){ 0x7040 },
					 .bytes = (const uint8_t *)words,
					 .size = sizeof(words) };
	struct region region = { .end = UINT64_MAX, .module = module };
	struct unwinder *unwinder =
		unwinder_create((struct unwinder_host){ .is_open = is_never_open });

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = function->start + i * 7 % function->size;
	unwinder_set_regions(unwinder, &(region_list){ &region, 1, 1 });
	unwinder_sample(unwinder, &copy);
	unwinder_destroy(unwinder);
}

/* Looks the slot's import up, as for a slot that is unbound. */
static struct location read_slot(void *context, struct location slot)
{
	char name[MAX_IMPORT_LENGTH];
	Elf64_Rela relocation;

	(void)context;
	if (!dynamic_find_slot(slot.module, slot.address, &relocation) ||
	    !dynamic_import_name(slot.module, &relocation, name))
		return (struct location){ 0 };

	const struct function *found = module_find_global(slot.module, name);

	return found ? (struct location){ slot.module, found->start } : (struct location){ 0 };
}

static void check_exits_in_callers(struct plan *plan, const struct function *function)
{
	struct x86_instruction at;

	plan_exits_in_callers(plan, function,
			      &(struct plan_options){ .rejects_pointers = function->size % 2 });
	vec_each(site, &plan->exits)
		if ((plan->flags & PLAN_ENDS_IN_CALLERS) &&
		    !(x86_decode_at(site->location.module, site->location.address, &at) &&
		      at.can_probe && at.is_emulated))
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	string_list warnings = { 0 };
	struct module *module = module_open(
		fuzz_file(data, size), "input",
		&(struct module_options){ .warnings = &warnings, .runtimes = runtimes });

	for (size_t i = 0; module && i < MIN(module->functions.count, MAX_FUNCTIONS); i++) {
		const struct function *function = &module->functions.items[i];
		struct plan plan;

		if (module_function_at(module, function->start + function->size - 1) != function)
			abort();
		free(names_of_function(module, function));
		plan_function(
			&plan, module, function,
			&(struct plan_options){ .read_slot = read_slot, .lists_callees = true });
		check_exits_in_callers(&plan, function);
		plan_free(&plan);
		if (i % 8 == size % 8)
			unwind_in(module, function);
	}
	if (module)
		module_close(module);
	string_list_free(&warnings);
	return 0;
}
