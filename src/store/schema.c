#include "store/schema.h"

#include "base/bytes.h"
#include "base/text.h"

#include <string.h>

#define RUN(field, kind) .offset = offsetof(struct run_info, field), .type = COLUMN_##kind

static const struct interval_table run_tables[] = {
	{ "run", DEFINES, 1, .columns = {
		{ "pid", RUN(pid, U32) },
		{ "command", RUN(command, TEXT) },
		{ "program", RUN(program, TEXT) },
		{ "host", RUN(host, TEXT) },
		{ "started_unix_ns", RUN(started_unix_ns, U64) },
		{ "slow_ns", RUN(slow_ns, U64) },
		{ "cpu_hz", RUN(cpu_hz, U64) },
		{ "history", RUN(capacity, U64) },
		{ "lacks_runqueue", RUN(lacks_runqueue, FLAG), .since = 2 },
	} },
	{ "counters", DEFINES, 1, .columns = { { "name", .type = COLUMN_TEXT } } },
	{ "phases", DEFINES, 1, .columns = { { "name", .type = COLUMN_TEXT } } },
	{ "rotation", DEFINES, 2, .columns = { { "file_name", .type = COLUMN_TEXT } } },
};

const struct interval_table *schema_table(int id)
{
	if (id == TABLE_INTERVALS)
		return &interval_head;
	return id < TABLES ? &interval_tables[id] : &run_tables[id - TABLES];
}

static const char *sql_type(enum column_type type)
{
	if (type == COLUMN_HISTOGRAM)
		return "BLOB";
	return type == COLUMN_TEXT || type == COLUMN_NAMED ? "TEXT" : "INTEGER";
}

char *schema_create_statement(const struct interval_table *table, int version)
{
	if (version < table->since)
		return NULL;
	sqlite3_str *text = sqlite3_str_new(NULL);

	sqlite3_str_appendf(text, "CREATE TABLE %s (%s", table->name,
			    table->role == DEFINES ? "id INTEGER PRIMARY KEY" : "interval INTEGER");
	if (table->owner)
		sqlite3_str_appendf(text, ", %s INTEGER", table->owner_column);
	each_column(column, table)
		if (column->since <= version)
			sqlite3_str_appendf(text, ", %s %s", column->name, sql_type(column->type));
	char *statement = string_format("%s)", sqlite3_str_value(text));

	sqlite3_free(sqlite3_str_finish(text));
	return statement;
}

char *schema_insert_statement(const struct interval_table *table)
{
	char marks[3 * ARRAY_SIZE(table->columns)] = "", *end = marks;

	each_column(column, table)
		end = stpcpy(end, ",?");
	return string_format("INSERT OR REPLACE INTO %s VALUES (?%s%s)", table->name,
			     table->owner ? ",?" : "", marks);
}

static void bind_column(sqlite3_stmt *statement, int index, const struct table_column *column,
			const void *field, const struct interval *interval)
{
	const struct packed_histogram *histogram = field;
	char *const *text = field;

	if (column->type == COLUMN_FLAG)
		sqlite3_bind_int(statement, index, *(const bool *)field);
	else if (column->type == COLUMN_NAMED)
		sqlite3_bind_text(statement, index, column->names[*(const uint32_t *)field], -1,
				  NULL);
	else if (column->type < COLUMN_U64)
		sqlite3_bind_int64(statement, index, *(const uint32_t *)field);
	else if (column->type < COLUMN_HISTOGRAM)
		sqlite3_bind_int64(statement, index,
				   (int64_t)MIN(*(const uint64_t *)field, (uint64_t)INT64_MAX));
	else if (column->type == COLUMN_HISTOGRAM)
		sqlite3_bind_blob(statement, index,
				  histogram->size ? interval->histograms.items + histogram->at
						  : NULL,
				  (int)histogram->size, NULL);
	else
		sqlite3_bind_text(statement, index,
				  *text || !column->names ? *text : *column->names, -1, NULL);
}

void schema_bind(sqlite3_stmt *statement, const struct interval_table *table, struct row_keys keys,
		 const void *row, const struct interval *interval)
{
	int index = 1;

	sqlite3_bind_int64(statement, index++, (int64_t)keys.number);
	if (table->owner)
		sqlite3_bind_int64(statement, index++, (int64_t)keys.owner);
	each_column(column, table)
		bind_column(statement, index++, column, column_in(column, row), interval);
}

static bool read_integer(sqlite3_stmt *statement, int index, enum column_type type, void *field)
{
	bool is_integer = sqlite3_column_type(statement, index) == SQLITE_INTEGER;
	int64_t value = sqlite3_column_int64(statement, index);

	if (type == COLUMN_FLAG)
		*(bool *)field = value;
	else if (type < COLUMN_U64)
		*(uint32_t *)field = (uint32_t)value;
	else
		*(uint64_t *)field = (uint64_t)value;
	return is_integer && value >= 0 && (type >= COLUMN_U64 || value <= INT32_MAX);
}

static bool read_text(const char *text, const struct table_column *column, void *field)
{
	if (!text)
		return column->rule == MAY_BE_NONE;
	if (column->type == COLUMN_TEXT) {
		if (!column->names || strcmp(text, *column->names) != 0)
			*(char **)field = text_clean(text);
		return true;
	}
	for (uint32_t i = 0; column->names[i]; i++) {
		*(uint32_t *)field = i;
		if (strcmp(text, column->names[i]) == 0)
			return true;
	}
	return false;
}

static bool read_column(sqlite3_stmt *statement, int index, const struct table_column *column,
			void *field, struct interval *interval)
{
	if (column->type == COLUMN_TEXT || column->type == COLUMN_NAMED)
		return read_text((const char *)sqlite3_column_text(statement, index), column,
				 field);
	if (column->type != COLUMN_HISTOGRAM)
		return read_integer(statement, index, column->type, field);
	const void *bytes = sqlite3_column_blob(statement, index);
	struct packed_histogram *histogram = field;

	histogram->at = (uint32_t)interval->histograms.count;
	histogram->size = (uint32_t)sqlite3_column_bytes(statement, index);
	bytes_append(&interval->histograms, bytes, histogram->size);
	return true;
}

bool schema_read(sqlite3_stmt *statement, const struct interval_table *table, int version,
		 void *row, struct interval *interval)
{
	int index = table->owner ? 2 : 1;

	each_column(column, table)
		if (column->since <= version &&
		    !read_column(statement, index++, column, column_in(column, row), interval))
			return false;
	return true;
}
