/* Machine code: whatever the bytes, a plan may name only instructions that are safe to probe. */
#include "fuzz.h"

#include "arch/x86_64/destination.h"
#include "arch/x86_64/thunk.h"

#define BASE 0x1000

static void check_site(const struct planned_site *site, enum site_exit exit)
{
	struct x86_instruction at;
	struct x86_thunk thunk;

	if (!x86_decode_at(site->location.module, site->location.address, &at) || !at.can_probe ||
	    (exit != EXIT_NONE && at.flow == X86_NEXT))
		abort();
	if (exit == EXIT_RETURN && at.flow != X86_RETURN &&
	    !x86_thunk_at(site->location.module, at.flow == X86_CALL ? at.address : at.target,
			  &thunk))
		abort();
}

/* The first byte says where the second function starts, and the second which flags they have. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 4 || !data[0] || data[0] >= size - 2)
		return 0;

	struct function functions[] = {
		{ .start = BASE, .size = data[0] },
		{ .start = BASE + data[0],
		  .size = (uint32_t)size - 2 - data[0],
		  .owner = data[1] & 1 },
	};
	struct segment segment = {
		.address = BASE, .offset = 2, .size = size - 2, .executable = true
	};
	/* Go's table is the shortest way to say that no instruction has a frame. */
	struct module module = { .fd = fuzz_file(data, size),
				 .segments = { &segment, 1, 1 },
				 .functions = { functions, 2, 2 },
				 .runtime_table = { .bytes = (const uint8_t *)"\x02\xff\xff\x03",
						    .size = 4 },
				 .cfi_lock = PTHREAD_MUTEX_INITIALIZER };
	struct plan plan;

	functions[0].flags = functions[1].flags = data[1] & 2 ? FUNCTION_IS_MANAGED : 0;
	plan_function(&plan, &module, functions,
		      &(struct plan_options){ .keeps_arguments = data[1] & 4 });
	if (!plan.refusal)
		check_site(&plan.entry, EXIT_NONE);
	vec_each(site, &plan.exits)
		check_site(site, site->exit);
	plan_free(&plan);
	close(module.fd);
	return 0;
}
