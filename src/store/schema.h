/* SQL for described tables, and their rows to and from SQLite. Private to src/store. */
#ifndef STORE_SCHEMA_H
#define STORE_SCHEMA_H

#include "history/history.h"
#include "model/tables.h"

#include <sqlite3.h>

#define SCHEMA_VERSION 3
#define APPLICATION_ID 0x70746f70 /* "ptop" */

/* A recording has these besides an interval's. A row of the middle three is one text. */
enum {
	TABLE_RUN = TABLES,
	TABLE_COUNTERS,
	TABLE_PHASES,
	TABLE_ROTATION,
	TABLE_INTERVALS,
	STORED_TABLES,
};

const struct interval_table *schema_table(int id);

/* The caller frees these. The first is NULL if that format has no such table. */
char *schema_create_statement(const struct interval_table *table, int version);
char *schema_insert_statement(const struct interval_table *table);

/* What a stored row has before its described columns. */
struct row_keys {
	uint64_t number; /* its own if its table DEFINES, and otherwise its interval's */
	uint64_t owner;	 /* if its table has one: that row's own number, or its place */
};

/* The interval has the row's histogram, if that has one. */
void schema_bind(sqlite3_stmt *statement, const struct interval_table *table, struct row_keys keys,
		 const void *row, const struct interval *interval);
/*
 * Fills a zeroed row, with safe text. What an older format lacks stays zero. False if a column
 * holds nonsense; the row must be released even so.
 */
bool schema_read(sqlite3_stmt *statement, const struct interval_table *table, int version,
		 void *row, struct interval *interval);

#endif
