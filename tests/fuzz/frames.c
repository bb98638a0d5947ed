/* Code with no tables: whatever the bytes, its rules are sound, and frames lie in the copy. */
#include "fuzz.h"

#include "arch/arch.h"
#include "unwind/unwinder.h"

#define BASE 0x1000
#define STACK 0x7000
#define STACK_WORDS 32
#define HEADER_SIZE 3

static bool is_never_open(const void *context, const struct frame *frame)
{
	(void)context;
	(void)frame;
	return false;
}

static void check_rule(const struct frame_rule *rule)
{
	if (rule->cfa.base >= FRAME_CFA || rule->saved_count > FRAME_MAX_SAVED)
		abort();
	for (int i = 0; i < rule->saved_count; i++)
		if (rule->saved[i].base > FRAME_CFA || rule->saved[i].holder >= FRAME_CFA)
			abort();
}

/*
 * A function that a sample or a signal has stopped may have popped its return address into a
 * register. Its slot is then below its sp, and is not read.
 */
static void check_stack(const struct stack *stack)
{
	for (size_t i = 1; i < stack->count; i++)
		if (stack->frames[i - 1].function != SIGNAL_HANDLER && stack->frames[i].address &&
		    stack->frames[i].address - STACK >= STACK_WORDS * 8)
			abort();
}

/* The first three bytes give the size of the one known function, the ip, and the stack's words. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size <= HEADER_SIZE || data[0] > size - HEADER_SIZE)
		return 0;

	struct function function = { .start = BASE, .size = data[0] };
	struct segment segment = { .address = BASE,
				   .offset = HEADER_SIZE,
				   .size = size - HEADER_SIZE,
				   .executable = true };
	struct module module = { .fd = fuzz_file(data, size),
				 .segments = { &segment, 1, 1 },
				 .functions = { &function, data[0] != 0, 1 },
				 .first_id = FIRST_FUNCTION_ID,
				 .cfi_lock = PTHREAD_MUTEX_INITIALIZER };
	struct region region = { .start = BASE, .end = BASE + segment.size, .module = &module };
	uint64_t words[STACK_WORDS];
	const struct stack_copy copy = { .ip = BASE + data[1] % segment.size,
					 .sp = STACK,
					 .bases = (const uint64_t[BASE_REGISTERS]){ STACK + 64 },
					 .top = STACK + sizeof(words),
					 .bytes = (const uint8_t *)words,
					 .size = sizeof(words) };
	struct unwinder *unwinder =
		unwinder_create((struct unwinder_host){ .is_open = is_never_open });

	for (int after_call = 0; after_call <= 1; after_call++) {
		struct frame_rule rule = frame_rule_derive(&module, copy.ip, after_call);

		check_rule(&rule);
	}
	for (size_t i = 0; i < STACK_WORDS; i++)
		words[i] = i % 5 == 4 ? STACK + i * 16 : BASE + (data[2] + i / 8) % segment.size;
	unwinder_set_regions(unwinder, &(region_list){ &region, 1, 1 });

	struct stack stack = unwinder_sample(unwinder, &copy);

	check_stack(&stack);
	unwinder_destroy(unwinder);
	close(module.fd);
	return 0;
}
