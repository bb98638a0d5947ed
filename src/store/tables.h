/*
 * The recording's tables. Each is described once, and creating, writing and reading it all follow
 * from that. proftop(5) documents them. Private to src/store.
 *
 * Released recordings must always open, and queries on them must keep working. So a new format
 * only adds tables, and columns at the end. A new column of an old table must not share its name
 * with one in another old table, or a join of the two would become ambiguous.
 */
#ifndef STORE_TABLES_H
#define STORE_TABLES_H

#include "history/history.h"

#define SCHEMA_VERSION 3
#define APPLICATION_ID 0x70746f70 /* "ptop" */

/* The tables from FIRST_INTERVAL_TABLE on start with the number of their interval. */
enum table_id {
	TABLE_RUN,
	TABLE_COUNTERS,
	TABLE_PHASES,
	TABLE_ROTATION,
	TABLE_PROCESSES,
	TABLE_MODULES,
	TABLE_FUNCTIONS,
	TABLE_MEMBERS,
	TABLE_ALIASES,
	TABLE_LOCATIONS,
	TABLE_CHAINS,
	TABLE_NODES,
	TABLE_THREADS,
	TABLE_INTERVALS,
	TABLE_CHANGES,
	TABLE_OBSERVATIONS,
	TABLE_SPLIT_CHANGES,
	TABLE_TIMES,
	TABLE_PROCESS_TIMES,
	TABLE_LINE_TIMES,
	TABLE_CALLS,
	TABLE_ESTIMATES,
	TABLE_EVIDENCE,
	TABLE_COUNTS,
	TABLE_CONCURRENCY,
	TABLE_SLOW_CALLS,
	TABLE_SLOW_CALLEES,
	TABLE_STALLS,
	TABLE_STALL_TIMES,
	TABLE_BLOCKERS,
	TABLES,
	FIRST_INTERVAL_TABLE = TABLE_CHANGES,
};

enum column_type {
	U32,
	U64,
	FLAG,
	TEXT,
	OPTIONAL_TEXT,
	HISTOGRAM,
	/* Enums, which are stored by name. */
	ROW_KIND,
	CHANGE_KIND,
	LANGUAGE,
	METHOD,
	EVIDENCE_KIND,
};

struct stored_column {
	const char *name;
	enum column_type type;
	size_t offset;
};

/* A list in an interval whose items are a table's rows as they are. */
struct stored_list {
	size_t offset;
	size_t item_size; /* 0 if the table has no such list */
};

struct stored_table {
	const char *name;
	/* The first column. In a list of definitions, it is each item's first member. */
	const char *number;
	/* How many of the other columns it had, by format from 1; 0 if it did not exist. */
	int older_widths[SCHEMA_VERSION - 1];
	struct stored_list list;
	struct stored_column columns[20];
};

extern const struct stored_table stored_tables[TABLES];

/* Rows that have no struct of their own in an interval. */
struct stored_name {
	char *name;
};

struct stored_member {
	uint32_t function;
	uint32_t group;
};

struct stored_alias {
	uint32_t function;
	char *name;
};

struct stored_thread {
	struct thread_info info;
	uint64_t ended_in; /* the interval that told of its end; 0 while it is alive */
};

struct stored_calls {
	struct call_row row;
	const uint8_t *histogram; /* row.histogram_size bytes */
};

struct stored_callee {
	uint32_t place; /* of its call among the interval's slow calls */
	struct callee callee;
};

/* Any VEC, with its items as bytes. */
typedef VEC(char) raw_list;

raw_list stored_list_get(const struct interval *interval, struct stored_list list);
/* Adds a copy of the item's bytes. */
void stored_list_append(struct interval *interval, struct stored_list list, const void *item);

#endif
