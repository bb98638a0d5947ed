/* SQL for the tables of tables.h, and their rows to and from SQLite. Private to src/store. */
#ifndef STORE_SCHEMA_H
#define STORE_SCHEMA_H

#include <sqlite3.h>

#include "store/tables.h"

/* The caller frees these. The first is NULL if that format has no such table. */
char *schema_create_statement(enum table_id table, int version);
char *schema_insert_statement(enum table_id table);

/* `number` is the first column: the row's own number, or its interval's. */
void schema_bind(sqlite3_stmt *statement, enum table_id table, uint64_t number, const void *row);
/*
 * Fills a zeroed row, with safe text that the caller owns and a histogram that lasts until the
 * next step. What an older format lacks stays zero. Returns the name of a column that holds
 * nonsense, with nothing left to free, or NULL.
 */
const char *schema_read(sqlite3_stmt *statement, enum table_id table, int version, void *row);

#endif
