/* Reports and exports. Each format is one row of the table in report.c. */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include <stdio.h>

#include "base/error.h"
#include "model/source_finder.h"
#include "view/measures/measures.h"

struct report_options {
	struct window window;
	struct ordering ordering;
	enum time_unit unit;
	enum grouping grouping;
	uint32_t process; /* as in struct profile_options */
	unsigned frames;  /* enum extra_frames */
	enum sizing time;
	struct source_finder sources; /* may be all zeroes */
};

/* What a format's writer works from. Sorting changes the profile's order of rows. */
struct report {
	struct profile *profile;
	const struct report_options *options;
	FILE *out;
};

struct format {
	const char *name;
	const char *endings[4];
	bool groups_idle_threads;
	bool shows_changes;
	bool has_lines;
	unsigned frames; /* the kinds that it always has */
	bool is_binary;
	bool streams_calls; /* a live run writes it as it goes, with every call */
	void (*write)(const struct report *report);
};

struct format_names {
	char text[96];
};

/* Ignores case. NULL if there is none. */
const struct format *format_named(const char *name);
/* By the file's ending; text if that says nothing. */
const struct format *format_of_path(const char *path);
/* False for an ending such as .html, which promises something that is not written. */
bool format_suits_ending(const char *path);
struct format_names format_names(void);

/* Call before report_write(), for the lines and inlined functions that the report needs. */
void report_find_sources(const struct format *format, struct history *history,
			 const struct report_options *options);
/* Write errors are left in the stream. */
void report_write(const struct format *format, const struct history *history,
		  const struct report_options *options, FILE *out);

/* The process that a report is named after: the only one that it shows, or the run's first. */
struct report_subject {
	const char *name;
	int32_t pid;
};

static inline struct report_subject report_subject(const struct profile *profile)
{
	const struct process_figures *only = &profile->processes.only;
	const struct run_info *run = &profile->history->run;

	return only->number ? (struct report_subject){ only->command, only->pid }
			    : (struct report_subject){ run->command, run->pid };
}

/* Calls `visit` for each row, parents first and siblings in order. False skips a row's children. */
typedef bool row_visitor(void *context, const struct row *row, size_t depth);
void report_walk(const struct report *report, struct table *table, row_visitor *visit,
		 void *context);

void report_write_text(const struct report *report);
void report_write_changes(const struct report *report);
void report_write_holdups(const struct report *report);
void report_write_json(const struct report *report);
void report_write_csv(const struct report *report);
void report_write_folded(const struct report *report);
void report_write_svg(const struct report *report);
void report_write_pprof(const struct report *report);
/* With only the CPU time, as a scraper of Go programs expects. */
void report_write_cpu_pprof(const struct report *report);
void report_write_trace(const struct report *report);

#endif
