/*
 * Says where in the code a sample is, more finely than its path does: at which instruction, from
 * which calls, and in which of the kernel's functions. It numbers those, and introduces each to the
 * open interval. It reads no debug information: lines and inlined functions are found later, by
 * whoever wants them.
 */
#ifndef ANALYSIS_LOCATOR_H
#define ANALYSIS_LOCATOR_H

#include "analysis/describer.h"
#include "analysis/inputs.h"
#include "bpf/records.h"
#include "kernel/kernel_symbols.h"
#include "process/space.h"

/* All of it must outlive the locator. */
struct locator_parts {
	struct describer *describer;
	const struct effects *effects;
	const struct kernel_symbols *kernel_symbols; /* may be NULL */
};

struct locator *locator_create(const struct locator_parts *parts);
void locator_destroy(struct locator *locator);

/* Keeps a RECORD_KERNEL_STACK for the sample that follows it. */
void locator_note_kernel_stack(struct locator *locator, const struct record *record);
/* The stack must go on past any open call. */
struct code_place locator_place(struct locator *locator, const struct record *sample,
				const struct stack *stack, const region_list *regions);

#endif
