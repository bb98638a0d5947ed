#include "store/store.h"

#include <errno.h>
#include <string.h>

#include "base/bytes.h"
#include "base/text.h"
#include "store/check.h"
#include "store/files.h"
#include "store/schema.h"

#define MAX_VALUE_SIZE (1 << 20)
#define BUSY_TIMEOUT_MS 10000

struct cursor {
	sqlite3_stmt *statement;
	bool has_row;
};

struct loader {
	sqlite3 *database;
	int version;
	struct cursor cursors[STORED_TABLES];
	struct observer observer;	       /* for format 1 */
	VEC(struct thread_info) ended_threads; /* in the order of their intervals */
	size_t ends_told;
	struct checker checker;
	interval_visitor *visit; /* may be NULL */
	void *context;
	struct part part;
	uint64_t length_ns;  /* of the whole recording */
	int status;	     /* the first SQLite error */
	const char *problem; /* or the first fault found, in a few words */
};

static bool is_sound(const struct loader *loader)
{
	return loader->status == SQLITE_OK && !loader->problem;
}

static void require(struct loader *loader, bool condition, const char *problem)
{
	if (!condition && is_sound(loader))
		loader->problem = problem;
}

static void step(struct loader *loader, struct cursor *cursor)
{
	int status = is_sound(loader) ? sqlite3_step(cursor->statement) : SQLITE_DONE;

	cursor->has_row = status == SQLITE_ROW;
	if (status != SQLITE_ROW && status != SQLITE_DONE)
		loader->status = status;
}

/* Frees the text. */
static struct cursor query(struct loader *loader, char *text)
{
	struct cursor cursor = { 0 };

	if (is_sound(loader))
		loader->status =
			sqlite3_prepare_v2(loader->database, text, -1, &cursor.statement, NULL);
	free(text);
	step(loader, &cursor);
	return cursor;
}

static int64_t number_of(const struct cursor *cursor)
{
	return cursor->has_row ? sqlite3_column_int64(cursor->statement, 0) : -1;
}

static int64_t query_number(struct loader *loader, char *text)
{
	struct cursor cursor = query(loader, text);
	int64_t number = number_of(&cursor);

	sqlite3_finalize(cursor.statement);
	return number;
}

/* A view or a generated column in a table's place could run any query for any time. */
static void open_table(struct loader *loader, int table)
{
	char *expected = schema_create_statement(schema_table(table), loader->version);
	const char *name = schema_table(table)->name;

	if (!expected)
		return;
	require(loader,
		query_number(loader, string_format("SELECT count(*) FROM sqlite_master WHERE type "
						   "= 'table' AND name = '%s' AND sql = '%s'",
						   name, expected)) == 1,
		"a table is missing or altered");
	free(expected);
	loader->cursors[table] =
		query(loader, string_format("SELECT * FROM %s ORDER BY rowid", name));
}

/* Fills a zeroed row from the one that the table is at, and moves on. */
static void take_row(struct loader *loader, int table, void *row, struct interval *interval)
{
	struct cursor *cursor = &loader->cursors[table];

	require(loader,
		schema_read(cursor->statement, schema_table(table), loader->version, row, interval),
		"a value is out of range");
	step(loader, cursor);
}

static bool has_row(const struct loader *loader, int table)
{
	return is_sound(loader) && loader->cursors[table].has_row;
}

static void read_names(struct loader *loader, int table, string_list *names)
{
	while (has_row(loader, table)) {
		vec_push(names, NULL);
		take_row(loader, table, vec_last(names), NULL);
	}
}

static void read_run(struct loader *loader, struct run_info *run)
{
	require(loader, has_row(loader, TABLE_RUN), "it does not describe its run");
	if (is_sound(loader))
		take_row(loader, TABLE_RUN, run, NULL);
	read_names(loader, TABLE_COUNTERS, &run->counters);
	read_names(loader, TABLE_PHASES, &run->phases);
	run->lacks_evidence = loader->version <= 2;
	if (loader->version == 1)
		run->lacks_runqueue = run->lacks_ledger = true;
}

static int compare_numbers(const void *first, const void *second)
{
	return COMPARE(*row_number(first), *row_number(second));
}

/* NULL if there is none. Definitions have been read in the order of their numbers. */
static void *find_owner(const struct interval_table *owner, const struct interval *interval,
			int64_t key)
{
	const raw_list *rows = table_rows(owner, interval);

	if (key < 0 || key > INT32_MAX || !rows->count)
		return NULL;
	if (owner->role == DEFINES)
		return bsearch(&(uint32_t){ (uint32_t)key }, rows->items, rows->count,
			       owner->row_size, compare_numbers);
	return (size_t)key < rows->count ? rows->items + (size_t)key * owner->row_size : NULL;
}

/* All definitions go into the first interval, as they stood at the end. */
static void read_table(struct loader *loader, enum table_id id, int64_t number,
		       struct interval *interval)
{
	const struct interval_table *table = &interval_tables[id];
	const struct cursor *cursor = &loader->cursors[id];

	while (has_row(loader, id) && (table->role == DEFINES || number_of(cursor) == number)) {
		int64_t own = number_of(cursor);
		void *holder = table->owner ? find_owner(table->owner, interval,
							 sqlite3_column_int64(cursor->statement, 1))
					    : interval;

		require(loader, holder, "a row belongs to nothing that it describes");
		if (!holder)
			return;
		void *row = table_add_row(table, holder);

		if (id == TABLE_NODES) {
			require(loader, own == (int64_t)interval->nodes.count,
				"a call path is missing");
		} else if (table->role == DEFINES && !table->owner) {
			require(loader, own > 0 && own <= INT32_MAX, "an ID is out of range");
			*row_number(row) = (uint32_t)own;
		}
		take_row(loader, id, row, interval);
	}
}

static int compare_ends(const void *first, const void *second)
{
	const struct thread_info *a = first, *b = second;

	return COMPARE(a->ended_in, b->ended_in);
}

/* Each thread is introduced as alive. Its end waits for the interval that told of it in the run. */
static void put_off_ends(struct loader *loader, struct interval *interval)
{
	vec_each(thread, &interval->threads) {
		if (!thread->ended_ns)
			continue;
		vec_push(&loader->ended_threads, *thread);
		thread->name = string_copy_if_any(thread->name);
		thread->ended_ns = 0;
	}
	vec_sort(&loader->ended_threads, compare_ends);
}

static void tell_ends(struct loader *loader, uint64_t number, struct interval *interval)
{
	for (; loader->ends_told < loader->ended_threads.count; loader->ends_told++) {
		struct thread_info *thread = &loader->ended_threads.items[loader->ends_told];

		if (thread->ended_in != number)
			break;
		vec_push(&interval->threads, *thread);
		thread->name = NULL;
	}
}

static void read_rows(struct loader *loader, int64_t number, struct interval *interval)
{
	take_row(loader, TABLE_INTERVALS, interval, NULL);
	for (int table = 0; table < TABLES; table++)
		read_table(loader, table, number, interval);
	if (!number)
		put_off_ends(loader, interval);
	tell_ends(loader, (uint64_t)number, interval);
	if (loader->version == 1 && is_sound(loader))
		observer_fill(&loader->observer, interval);
}

/* Takes the interval. Those before the part still define what the part refers to. */
static void add_if_wanted(struct history *history, struct interval *interval,
			  struct part_bounds bounds)
{
	uint64_t middle = interval->start_ns + interval->length_ns / 2;

	if (middle >= bounds.to_ns) {
		interval_destroy(interval);
		return;
	}
	history_add(history, interval);
	if (middle < bounds.from_ns)
		history_reset(history);
}

static void read_intervals(struct loader *loader, struct history *history)
{
	struct part_bounds bounds =
		part_resolve(&loader->part, history->run.started_unix_ns, loader->length_ns);
	int64_t expected = 0;

	while (has_row(loader, TABLE_INTERVALS)) {
		struct interval *interval = NEW(struct interval);
		int64_t number = number_of(&loader->cursors[TABLE_INTERVALS]);

		require(loader, number == expected++ && number < (int64_t)history->room,
			"an interval is missing");
		read_rows(loader, number, interval);
		if (is_sound(loader))
			loader->problem = check_interval(&loader->checker, &history->run, interval);
		if (is_sound(loader) && loader->visit)
			loader->visit(loader->context, interval);
		if (is_sound(loader))
			add_if_wanted(history, interval, bounds);
		else
			interval_destroy(interval);
	}
	for (int table = 0; table < TABLES; table++)
		require(loader, interval_tables[table].role == DEFINES || !has_row(loader, table),
			"some rows belong to no interval");
	require(loader, loader->ends_told == loader->ended_threads.count,
		"a thread ends in no interval");
}

/* SQLite notices missing pages, but reads zeroes for the missing part of one. */
static void check_length(struct loader *loader)
{
	int64_t page_size = query_number(loader, string_copy("PRAGMA page_size"));
	sqlite3_file *file = NULL;
	sqlite3_int64 size = 0;

	if (!is_sound(loader))
		return;
	sqlite3_file_control(loader->database, "main", SQLITE_FCNTL_FILE_POINTER, &file);
	loader->status = file->pMethods->xFileSize(file, &size);
	require(loader, page_size > 0 && size % page_size == 0, "its end is cut off");
}

static struct history *read_history(struct loader *loader, uint64_t capacity)
{
	struct run_info run = { 0 };

	check_length(loader);
	for (int table = 0; table < STORED_TABLES; table++)
		open_table(loader, table);
	read_run(loader, &run);

	int64_t count = query_number(loader, string_copy("SELECT count(*) FROM intervals"));
	int64_t end = query_number(loader,
				   string_copy("SELECT max(start_ns + length_ns) FROM intervals"));

	count = MAX(count, 1);
	loader->length_ns = (uint64_t)MAX(end, 0);
	if (is_sound(loader))
		loader->problem = check_run(&run);
	run.capacity = MIN(MAX(capacity ? capacity : run.capacity, 1), (uint64_t)count);

	struct history *history = history_create(&run, (size_t)count);

	read_intervals(loader, history);
	if (is_sound(loader))
		return history;
	history_destroy(history);
	return NULL;
}

static void open_database(struct loader *loader, const char *path)
{
	loader->status = files_open_to_read(path, &loader->database);
	if (loader->status != SQLITE_OK)
		return;
	sqlite3_busy_timeout(loader->database, BUSY_TIMEOUT_MS);
	sqlite3_db_config(loader->database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(loader->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_db_config(loader->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_limit(loader->database, SQLITE_LIMIT_LENGTH, MAX_VALUE_SIZE);
	loader->status = sqlite3_exec(loader->database,
				      "PRAGMA cell_size_check = ON; PRAGMA query_only = ON; BEGIN",
				      NULL, NULL, NULL);
}

static void explain(const struct loader *loader, const char *path, struct error *error)
{
	if (loader->status == SQLITE_CANTOPEN)
		error_format(
			error,
			"cannot open '%s' with the -journal or -wal file beside it; make that a "
			"plain file that you can read",
			path);
	else if (loader->status == SQLITE_BUSY)
		error_format(error, "'%s' is locked by another program; close that, and try again",
			     path);
	else
		error_format(error,
			     "'%s' is damaged (%s); copy it again from where it was recorded", path,
			     loader->problem ? loader->problem : sqlite3_errstr(loader->status));
}

static void close_loader(struct loader *loader)
{
	for (int table = 0; table < STORED_TABLES; table++)
		sqlite3_finalize(loader->cursors[table].statement);
	sqlite3_close(loader->database);
	vec_each(thread, &loader->ended_threads)
		free(thread->name);
	vec_free(&loader->ended_threads);
	observer_free(&loader->observer);
	checker_free(&loader->checker);
}

bool store_is_rotated_file(const char *path)
{
	struct loader loader = { .version = SCHEMA_VERSION };
	string_list names = { 0 };

	if (!store_is_recording(path))
		return false;
	open_database(&loader, path);
	open_table(&loader, TABLE_ROTATION);

	read_names(&loader, TABLE_ROTATION, &names);
	char *name = text_clean(text_file_name(path));
	bool matches = names.count && is_sound(&loader) && strcmp(names.items[0], name) == 0;

	string_list_free(&names);
	free(name);
	close_loader(&loader);
	return matches;
}

static struct history *load(struct loader *loader, const char *path, uint64_t capacity,
			    struct error *error)
{
	struct history *history = NULL;

	if (!store_is_recording(path)) {
		if (errno)
			error_format(error, "cannot open '%s' (%s); check its name and permissions",
				     path, strerror(errno));
		else
			error_format(error,
				     "'%s' is not a proftop recording; make one with -w FILE",
				     path);
		return NULL;
	}
	open_database(loader, path);

	int64_t version = query_number(loader, string_copy("PRAGMA user_version"));

	require(loader, version >= 1, "it has no format version");
	loader->version = (int)MAX(version, 1);
	if (version > SCHEMA_VERSION)
		error_format(error,
			     "'%s' has format version %d, and this proftop reads up to %d; upgrade "
			     "proftop",
			     path, (int)version, SCHEMA_VERSION);
	else if (!(history = read_history(loader, capacity)))
		explain(loader, path, error);
	close_loader(loader);
	return history;
}

struct history *store_read_each(const char *path, uint64_t capacity, interval_visitor *visit,
				void *context, struct error *error)
{
	return load(&(struct loader){ .visit = visit, .context = context }, path, capacity, error);
}

struct history *store_read_part(const char *path, uint64_t capacity, const struct part *part,
				struct error *error)
{
	struct loader loader = { .part = *part };
	struct history *history = load(&loader, path, capacity, error);
	bool is_whole = part->from.kind == MOMENT_UNSET && part->to.kind == MOMENT_UNSET;

	if (!history || is_whole || history->since_reset.intervals)
		return history;
	part_explain_miss(path, history->run.started_unix_ns, loader.length_ns, error);
	history_destroy(history);
	return NULL;
}

struct history *store_read(const char *path, uint64_t capacity, struct error *error)
{
	return store_read_each(path, capacity, NULL, NULL, error);
}
