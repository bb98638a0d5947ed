/*
 * How SQLite gets at a recording's files. Left to itself it trusts whatever lies beside a
 * database: it writes a -journal or -wal file into it, and deletes any file that the journal names
 * as its "super-journal". Each function opens a database as sqlite3_open_v2() does, through a
 * layer that prevents such harm. Private to src/store.
 */
#ifndef STORE_FILES_H
#define STORE_FILES_H

#include <sqlite3.h>

#include "base/memory.h"

/* SQLite would take some file names for URIs, or for ":memory:". The caller frees the result. */
static inline char *files_plain_path(const char *path)
{
	return string_format("%s%s", path[0] == '/' ? "" : "./", path);
}

/* Creates, changes and deletes no file. An unfinished transaction is rolled back in memory. */
int files_open_to_read(const char *path, sqlite3 **database);
/* For a new recording: removes an older one's journals, then touches only it and its own. */
int files_open_to_write(const char *path, sqlite3 **database);

/*
 * The xOpen flag for a journal that may be someone else's. Under its true type, root's SQLite
 * would give it to the database's owner, even when it only reads it.
 */
#define OPEN_FOREIGN_JOURNAL SQLITE_OPEN_SUPER_JOURNAL

#endif
