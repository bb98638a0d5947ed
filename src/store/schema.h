/*
 * The recording's tables. Each is described once, and creating, writing, reading and checking it
 * all follow from that. proftop(5) documents them. Private to src/store.
 *
 * Released recordings must always open. To change a table, raise SCHEMA_VERSION and keep reading
 * the old one.
 */
#ifndef STORE_SCHEMA_H
#define STORE_SCHEMA_H

#include <sqlite3.h>

#include "history/history.h"

#define SCHEMA_VERSION 1
#define APPLICATION_ID 0x70746f70 /* "ptop" */

/* The tables from FIRST_INTERVAL_TABLE on start with the number of their interval. */
enum table_id {
	TABLE_RUN,
	TABLE_COUNTERS,
	TABLE_PHASES,
	TABLE_FUNCTIONS,
	TABLE_MEMBERS,
	TABLE_NODES,
	TABLE_THREADS,
	TABLE_INTERVALS,
	TABLE_CHANGES,
	TABLE_TIMES,
	TABLE_CALLS,
	TABLE_COUNTS,
	TABLE_CONCURRENCY,
	TABLE_SLOW_CALLS,
	TABLE_SLOW_CALLEES,
	TABLES,
	FIRST_INTERVAL_TABLE = TABLE_CHANGES,
};

/* Rows that have no struct of their own in an interval. */
struct stored_name {
	char *name;
};

struct stored_member {
	uint32_t function;
	uint32_t group;
};

struct stored_calls {
	struct call_row row;
	const uint8_t *histogram; /* row.histogram_size bytes */
};

struct stored_callee {
	uint32_t place; /* of its call among the interval's slow calls */
	struct callee callee;
};

/* The caller frees these. */
char *schema_create_statement(enum table_id table);
char *schema_insert_statement(enum table_id table);
const char *schema_table_name(enum table_id table);

/* `number` is the first column: the row's own number, or its interval's. */
void schema_bind(sqlite3_stmt *statement, enum table_id table, uint64_t number, const void *row);
/*
 * Fills a zeroed row, with safe text that the caller owns and a histogram that lasts until the
 * next step. Returns the name of a column that holds nonsense, with nothing left to free, or NULL.
 */
const char *schema_read(sqlite3_stmt *statement, enum table_id table, void *row);

#endif
