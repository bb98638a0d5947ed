/* The command line. One table in options.c drives parsing and --help. */
#ifndef APP_OPTIONS_H
#define APP_OPTIONS_H

#include <stdio.h>

#include "analysis/selection.h"
#include "model/choice.h"
#include "report/report.h"
#include "serve/address.h"
#include "store/part.h"

struct report_file {
	const char *path; /* NULL for standard output */
	const struct format *format;
};

/* Strings point into argv. */
struct options {
	string_list processes;
	process_identity_list picked; /* the same processes, if the picker chose them */
	const char *cgroup;
	char **command;
	struct selection selection;
	string_list debug_dirs;
	double budget; /* a fraction; 0 is off */
	uint64_t delay_ns;
	uint64_t duration_ns; /* 0 is no limit */
	uint64_t iterations;  /* 0 is no limit */
	uint64_t slow_ns;
	uint64_t history;
	const char *sort_key;
	enum time_unit unit;
	enum sizing time;
	const struct format *format;	 /* NULL unless one was named */
	VEC(struct report_file) reports; /* empty only if there is a screen */
	const char *write;
	uint64_t rotate_ns; /* 0 is never */
	uint64_t keep;	    /* 0 is all */
	struct address listen;
	const char *read;
	struct part part;
	const char *diff;
	struct part diff_part;
	const char *per;
	const char *live_option; /* one that was given and needs a process */
	string_list warnings;	 /* these are its own */
	bool wants_calls;	 /* a report needs every single call */
	bool history_is_given;
	enum grouping grouping;
	unsigned frames; /* enum extra_frames */
	bool children;	 /* never with no_children */
	bool no_children;
	bool batch;
	bool list;
	bool help;
	bool version;
};

/* The caller calls options_free() even after a failure. */
int options_parse(struct options *options, int argc, char **argv, struct error *error);
/* The last step of options_parse(): checks them together, and fills in what follows from them. */
int options_check(struct options *options, struct error *error);
void options_free(struct options *options);
void options_print_help(FILE *out);
bool options_have_target(const struct options *options);
bool options_want_screen(const struct options *options);

/* Checks --sort against the run's counters. The report is of the whole run, and has no sources. */
int options_for_reports(const struct options *options, const string_list *counters,
			struct report_options *report, struct error *error);

#endif
