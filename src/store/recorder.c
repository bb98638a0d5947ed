#include "store/store.h"

#include <errno.h>
#include <string.h>

#include "base/map.h"
#include "base/units.h"
#include "store/files.h"
#include "store/schema.h"

/* Until recorder_wait_with() is called. */
#define BUSY_TIMEOUT_MS 10000

struct recorder {
	char *path;
	sqlite3 *database;
	sqlite3_stmt *inserts[STORED_TABLES];
	uint64_t intervals;
	uint64_t written_ns;	    /* how far the run is in the file */
	uint64_t last_ids[TABLES];  /* of the rows that have no number of their own */
	struct map written[TABLES]; /* by an owner's number: how many of its rows are in the file */
	const struct interval *interval; /* the one being written */
	int status;			 /* the first SQLite error */
};

static void execute(struct recorder *recorder, const char *statement)
{
	if (recorder->status == SQLITE_OK)
		recorder->status = sqlite3_exec(recorder->database, statement, NULL, NULL, NULL);
}

static void insert_with(struct recorder *recorder, int table, struct row_keys keys, const void *row)
{
	if (recorder->status == SQLITE_OK && !recorder->inserts[table]) {
		char *text = schema_insert_statement(schema_table(table));

		recorder->status = sqlite3_prepare_v2(recorder->database, text, -1,
						      &recorder->inserts[table], NULL);
		free(text);
	}
	if (recorder->status != SQLITE_OK)
		return;
	schema_bind(recorder->inserts[table], schema_table(table), keys, row, recorder->interval);
	sqlite3_step(recorder->inserts[table]);
	recorder->status = sqlite3_reset(recorder->inserts[table]);
}

static void insert(struct recorder *recorder, int table, uint64_t number, const void *row)
{
	insert_with(recorder, table, (struct row_keys){ .number = number }, row);
}

void recorder_close(struct recorder *recorder)
{
	if (!recorder)
		return;
	for (int table = 0; table < STORED_TABLES; table++)
		sqlite3_finalize(recorder->inserts[table]);
	sqlite3_close(recorder->database);
	for (int table = 0; table < TABLES; table++)
		map_free(&recorder->written[table]);
	free(recorder->path);
	free(recorder);
}

static void create_tables(struct recorder *recorder)
{
	char *marks = string_format("PRAGMA application_id = %d; PRAGMA user_version = %d",
				    APPLICATION_ID, SCHEMA_VERSION);

	execute(recorder, marks);
	free(marks);
	for (int table = 0; table < STORED_TABLES; table++) {
		char *text = schema_create_statement(schema_table(table), SCHEMA_VERSION);

		execute(recorder, text);
		free(text);
	}
}

int store_write_empty(FILE *out, const struct run_info *run, const char *rotated_name,
		      struct error *error)
{
	struct recorder *recorder = NEW(struct recorder);
	sqlite3_int64 size = 0;

	recorder->status = sqlite3_open(":memory:", &recorder->database);
	create_tables(recorder);
	insert(recorder, TABLE_RUN, 1, run);
	if (rotated_name)
		insert(recorder, TABLE_ROTATION, 1, &rotated_name);
	for (size_t i = 0; i < run->counters.count; i++)
		insert(recorder, TABLE_COUNTERS, i, &run->counters.items[i]);
	for (size_t i = 0; i < run->phases.count; i++)
		insert(recorder, TABLE_PHASES, i + 1, &run->phases.items[i]);

	void *image = recorder->status == SQLITE_OK
			      ? sqlite3_serialize(recorder->database, "main", &size, 0)
			      : NULL;
	int status = image ? 0
			   : error_set(error, EIO,
				       "cannot start a recording (%s); check the SQLite library",
				       sqlite3_errstr(recorder->status));

	if (image)
		fwrite(image, 1, (size_t)size, out);
	sqlite3_free(image);
	recorder_close(recorder);
	return status;
}

struct recorder *recorder_open(const char *path, struct error *error)
{
	struct recorder *recorder = NEW(struct recorder);

	recorder->path = string_copy(path);
	recorder->status = files_open_to_write(path, &recorder->database);
	sqlite3_busy_timeout(recorder->database, BUSY_TIMEOUT_MS);
	/*
	 * A rollback journal keeps the recording in one file that can be copied as it is. Syncing
	 * would make the target's own writes wait for ours, and a kill does no harm without it.
	 */
	execute(recorder, "PRAGMA synchronous = OFF; PRAGMA cache_size = -512");
	if (recorder->status == SQLITE_OK)
		return recorder;
	error_format(error, "cannot record to '%s' (%s); choose another file", path,
		     sqlite3_errstr(recorder->status));
	recorder_close(recorder);
	return NULL;
}

void recorder_wait_with(struct recorder *recorder, int (*wait)(void *context, int tries),
			void *context)
{
	sqlite3_busy_handler(recorder->database, wait, context);
}

bool recorder_has_moved(const struct recorder *recorder)
{
	int has_moved = 0;

	sqlite3_file_control(recorder->database, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
	return has_moved;
}

/* A function can be described again, with more groups and aliases. */
static void add_owned(struct recorder *recorder, const struct interval_table *table,
		      const void *owner, struct row_keys keys)
{
	const raw_list *rows = table_rows(table, owner);
	int id = (int)(table - interval_tables);

	for (size_t i = map_get(&recorder->written[id], keys.owner); i < rows->count; i++) {
		if (table->role == DEFINES)
			keys.number = ++recorder->last_ids[id];
		insert_with(recorder, id, keys, rows->items + i * table->row_size);
	}
	if (table->role == DEFINES)
		map_put(&recorder->written[id], keys.owner, rows->count);
}

static void add_table(struct recorder *recorder, const struct interval_table *table)
{
	int id = (int)(table - interval_tables);
	struct row_keys keys = { .number = recorder->intervals };

	each_row(row, table, recorder->interval) {
		struct thread_info thread;

		if (table->role == DEFINES)
			keys.number = keys.owner =
				id == TABLE_NODES ? ++recorder->last_ids[id] : *row_number(row);
		if (id == TABLE_THREADS) {
			memcpy(&thread, row, sizeof(thread));
			thread.ended_in = thread.ended_ns ? recorder->intervals : 0;
		}
		insert(recorder, id, keys.number, id == TABLE_THREADS ? (void *)&thread : row);
		each_table(part, table)
			add_owned(recorder, part, row, keys);
		keys.owner++;
	}
}

static void add_tables(struct recorder *recorder, const struct interval *interval)
{
	recorder->interval = interval;
	execute(recorder, "BEGIN");
	each_table(table, NULL)
		add_table(recorder, table);
}

struct failure {
	const char *cause;
	const char *remedy;
};

static struct failure explain(const struct recorder *recorder)
{
	const char *cause = sqlite3_errstr(recorder->status);
	int system_error = 0;

	sqlite3_file_control(recorder->database, "main", SQLITE_FCNTL_LAST_ERRNO, &system_error);
	if (recorder_has_moved(recorder))
		return (struct failure){ "its file was renamed or deleted", "leave it in place" };
	switch (recorder->status) {
	case SQLITE_FULL:
		return (struct failure){ cause, "free some space" };
	case SQLITE_BUSY:
		return (struct failure){ "another program has locked it", "end that query" };
	case SQLITE_CANTOPEN:
	case SQLITE_READONLY:
		return (struct failure){
			"its journal cannot be written",
			"keep its folder writable, leave its journal_mode alone,"
		};
	case SQLITE_IOERR:
		return (struct failure){ system_error ? strerror(system_error) : cause,
					 "check the disk, its quota and ulimit -f," };
	default:
		return (struct failure){ cause, "keep other programs from changing it," };
	}
}

static int commit(struct recorder *recorder, struct error *error)
{
	execute(recorder, "COMMIT");
	if (recorder->status == SQLITE_OK)
		return 0;

	struct failure failure = explain(recorder);

	sqlite3_exec(recorder->database, "ROLLBACK", NULL, NULL, NULL);
	return error_set(
		error, EIO,
		"%s: the recording stops at %s (%s); what came before is intact, so %s and "
		"record again",
		recorder->path, units_moment(recorder->written_ns).text, failure.cause,
		failure.remedy);
}

int recorder_add(struct recorder *recorder, const struct interval *interval, struct error *error)
{
	add_tables(recorder, interval);
	insert(recorder, TABLE_INTERVALS, recorder->intervals++, interval);
	int status = commit(recorder, error);

	recorder->written_ns = interval->start_ns + interval->length_ns;
	return status;
}

int recorder_define(struct recorder *recorder, const struct interval *definitions,
		    struct error *error)
{
	add_tables(recorder, definitions);
	return commit(recorder, error);
}
