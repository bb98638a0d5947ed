/* A call's arguments as BPF sent them, and what they point to where BPF could not read that. */
#ifndef ANALYSIS_TRACING_ARGUMENTS_H
#define ANALYSIS_TRACING_ARGUMENTS_H

#include "analysis/inputs.h"
#include "bpf/records.h"
#include "model/value.h"
#include "process/space.h"

/* With room for the dots that end one which was cut off. */
#define SPLIT_LABEL_SIZE (ARGUMENT_TEXT_SIZE + 3)

struct argument_source {
	const struct arguments_record *record;
	const struct effects *effects;
	const region_list *regions;
};

struct call_arguments arguments_read(const struct argument_source *source);
/* The terms of a split's value, with commas between. False if one cannot be read. */
bool arguments_label(const struct argument_source *source, const struct call_arguments *arguments,
		     const struct value *value, char label[SPLIT_LABEL_SIZE]);

#endif
