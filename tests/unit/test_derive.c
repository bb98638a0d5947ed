/* Frame rules that are worked out from code, against the tables that libdw reads for it. */
#include "tests/unit/support/support.h"

#include <dlfcn.h>
#include <fcntl.h>

#include "arch/x86_64/destination.h"

/* Only one instruction in this many is compared, for the sake of time. */
#define STRIDE 41

struct verdicts {
	size_t agreed;
	size_t differed;
	size_t unknown;
};

static struct module *open_libc(void)
{
	string_list warnings = { 0 };
	Dl_info found;

	assert_true(dladdr(dlsym(RTLD_DEFAULT, "getppid"), &found));

	struct module *module = module_open(open(found.dli_fname, O_RDONLY), found.dli_fname,
					    &(struct module_options){ .warnings = &warnings });

	string_list_free(&warnings);
	assert_non_null(module);
	return module;
}

/* Rules on different registers can both be right, and only a running program could tell. */
static void compare(struct verdicts *verdicts, const struct frame_rule *table,
		    const struct frame_rule *derived)
{
	if (derived->kind == FRAME_UNKNOWN)
		verdicts->unknown++;
	else if (derived->kind != table->kind)
		verdicts->differed++;
	else if (derived->cfa.base == table->cfa.base &&
		 derived->cfa_is_loaded == table->cfa_is_loaded)
		*(derived->cfa.offset == table->cfa.offset ? &verdicts->agreed
							   : &verdicts->differed) += 1;
}

static struct verdicts compare_all(bool knows_bounds)
{
	struct module *module = open_libc(), *bare = open_libc();
	struct verdicts verdicts = { 0 };
	struct x86_instruction at;
	size_t seen = 0;

	if (!knows_bounds)
		bare->functions.count = 0;
	vec_each(function, &module->functions) {
		for (uint64_t address = function->start;
		     address < function->start + function->size &&
		     x86_decode_at(module, address, &at);
		     address += at.length) {
			if (at.is_padding || ++seen % STRIDE)
				continue;

			bool after_call = at.flow == X86_CALL;
			struct frame_rule table = frame_rule_find(module, address);
			struct frame_rule derived = frame_rule_derive(
				bare, after_call ? address + at.length : address, after_call);

			if (table.kind == FRAME_ORDINARY)
				compare(&verdicts, &table, &derived);
		}
	}
	bare->functions.count = module->functions.count; /* so that their names are freed */
	module_close(bare);
	module_close(module);
	print_message("%zu agree, %zu differ, %zu have no rule\n", verdicts.agreed,
		      verdicts.differed, verdicts.unknown);
	return verdicts;
}

/* A few must differ: some of glibc's assembly has tables that are wrong. */
TEST(the_code_of_libc_gives_the_rules_of_its_tables)
{
	struct verdicts verdicts = compare_all(true);

	assert_true(verdicts.agreed > 3000);
	assert_true(verdicts.differed * 500 < verdicts.agreed);
	assert_true(verdicts.unknown * 100 < verdicts.agreed);
}

TEST(it_does_so_even_without_the_bounds_of_functions)
{
	struct verdicts verdicts = compare_all(false);

	assert_true(verdicts.agreed > 3000);
	assert_true(verdicts.differed * 200 < verdicts.agreed);
	assert_true(verdicts.unknown * 50 < verdicts.agreed);
}
