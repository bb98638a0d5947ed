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
	sqlite3_stmt *inserts[TABLES];
	uint64_t intervals;
	uint64_t written_ns; /* how far the run is in the file */
	uint64_t nodes;
	uint64_t members;
	uint64_t aliases;
	struct map groups_written; /* these two by function */
	struct map aliases_written;
	int status; /* the first SQLite error */
};

static void execute(struct recorder *recorder, const char *statement)
{
	if (recorder->status == SQLITE_OK)
		recorder->status = sqlite3_exec(recorder->database, statement, NULL, NULL, NULL);
}

static void insert(struct recorder *recorder, enum table_id table, uint64_t number, const void *row)
{
	if (recorder->status == SQLITE_OK && !recorder->inserts[table]) {
		char *text = schema_insert_statement(table);

		recorder->status = sqlite3_prepare_v2(recorder->database, text, -1,
						      &recorder->inserts[table], NULL);
		free(text);
	}
	if (recorder->status != SQLITE_OK)
		return;
	schema_bind(recorder->inserts[table], table, number, row);
	sqlite3_step(recorder->inserts[table]);
	recorder->status = sqlite3_reset(recorder->inserts[table]);
}

void recorder_close(struct recorder *recorder)
{
	if (!recorder)
		return;
	for (int table = 0; table < TABLES; table++)
		sqlite3_finalize(recorder->inserts[table]);
	sqlite3_close(recorder->database);
	map_free(&recorder->groups_written);
	map_free(&recorder->aliases_written);
	free(recorder->path);
	free(recorder);
}

static void create_tables(struct recorder *recorder)
{
	char *marks = string_format("PRAGMA application_id = %d; PRAGMA user_version = %d",
				    APPLICATION_ID, SCHEMA_VERSION);

	execute(recorder, marks);
	free(marks);
	for (int table = 0; table < TABLES; table++) {
		char *text = schema_create_statement(table, SCHEMA_VERSION);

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
		insert(recorder, TABLE_ROTATION, 1, &(struct stored_name){ (char *)rotated_name });
	for (size_t i = 0; i < run->counters.count; i++)
		insert(recorder, TABLE_COUNTERS, i,
		       &(struct stored_name){ run->counters.items[i] });
	for (size_t i = 0; i < run->phases.count; i++)
		insert(recorder, TABLE_PHASES, i + 1,
		       &(struct stored_name){ run->phases.items[i] });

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

static void add_list(struct recorder *recorder, enum table_id table, uint64_t number,
		     const struct interval *interval)
{
	struct stored_list list = stored_tables[table].list;
	raw_list raw = stored_list_get(interval, list);

	for (size_t i = 0; i < raw.count; i++) {
		const void *item = raw.items + i * list.item_size;

		insert(recorder, table,
		       table < FIRST_INTERVAL_TABLE ? *(const uint32_t *)item : number, item);
	}
}

/* A function can be described again, with more of each. */
static void add_groups_and_aliases(struct recorder *recorder, const struct function_info *info)
{
	for (size_t i = map_get(&recorder->groups_written, info->id); i < info->groups.count; i++)
		insert(recorder, TABLE_MEMBERS, ++recorder->members,
		       &(struct stored_member){ info->id, info->groups.items[i] });
	map_put(&recorder->groups_written, info->id, info->groups.count);
	for (size_t i = map_get(&recorder->aliases_written, info->id); i < info->aliases.count; i++)
		insert(recorder, TABLE_ALIASES, ++recorder->aliases,
		       &(struct stored_alias){ info->id, info->aliases.items[i] });
	map_put(&recorder->aliases_written, info->id, info->aliases.count);
}

static void add_definitions(struct recorder *recorder, uint64_t number,
			    const struct interval *interval)
{
	vec_each(info, &interval->functions)
		add_groups_and_aliases(recorder, info);
	vec_each(node, &interval->nodes)
		insert(recorder, TABLE_NODES, ++recorder->nodes, node);
	vec_each(thread, &interval->threads)
		insert(recorder, TABLE_THREADS, thread->number,
		       &(struct stored_thread){ *thread, thread->ended_ns ? number : 0 });
}

static void add_rows(struct recorder *recorder, uint64_t number, const struct interval *interval)
{
	insert(recorder, TABLE_INTERVALS, number, interval);
	for (int table = 0; table < TABLES; table++)
		if (stored_tables[table].list.item_size)
			add_list(recorder, table, number, interval);
	vec_each(row, &interval->calls)
		insert(recorder, TABLE_CALLS, number,
		       &(struct stored_calls){ *row, row->histogram_size
							     ? interval->histograms.items +
								       row->histogram_at
							     : NULL });
	vec_each(call, &interval->slowest) {
		vec_each(callee, &call->callees)
			insert(recorder, TABLE_SLOW_CALLEES, number,
			       &(struct stored_callee){ (uint32_t)(call - interval->slowest.items),
							*callee });
	}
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
	execute(recorder, "BEGIN");
	add_definitions(recorder, recorder->intervals, interval);
	add_rows(recorder, recorder->intervals++, interval);

	int status = commit(recorder, error);

	recorder->written_ns = interval->start_ns + interval->length_ns;
	return status;
}

int recorder_define(struct recorder *recorder, const struct interval *definitions,
		    struct error *error)
{
	execute(recorder, "BEGIN");
	add_definitions(recorder, recorder->intervals, definitions);
	for (int table = 0; table < FIRST_INTERVAL_TABLE; table++)
		if (stored_tables[table].list.item_size)
			add_list(recorder, table, 0, definitions);
	return commit(recorder, error);
}
