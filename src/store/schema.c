#include "store/schema.h"

#include <string.h>

#include "base/text.h"

enum column_type {
	U32,
	U64,
	FLAG,
	TEXT,
	OPTIONAL_TEXT,
	ROW_KIND,
	CHANGE_KIND,
	HISTOGRAM
};

struct column {
	const char *name;
	enum column_type type;
	size_t offset;
};

struct stored_table {
	const char *name;
	const char *number; /* the first column */
	struct column columns[16];
};

#define RUN(field) offsetof(struct run_info, field)
#define FUNCTION(field) offsetof(struct function_info, field)
#define INTERVAL(field) offsetof(struct interval, field)
#define CHANGE(field) offsetof(struct function_change, field)
#define TIME(field) offsetof(struct time_row, field)
#define CALLS(field) offsetof(struct stored_calls, row.field)
#define COUNT(field) offsetof(struct counter_row, field)
#define OVERLAP(field) offsetof(struct concurrency_row, field)
#define SLOW(field) offsetof(struct slow_call, field)
#define CALLEE(field) offsetof(struct stored_callee, field)

static const struct stored_table tables[TABLES] = {
	[TABLE_RUN] = { "run",
			"id",
			{
				{ "pid", U32, RUN(pid) },
				{ "command", TEXT, RUN(command) },
				{ "program", TEXT, RUN(program) },
				{ "host", TEXT, RUN(host) },
				{ "started_unix_ns", U64, RUN(started_unix_ns) },
				{ "slow_ns", U64, RUN(slow_ns) },
				{ "cpu_hz", U64, RUN(cpu_hz) },
				{ "history", U64, RUN(capacity) },
			} },
	[TABLE_COUNTERS] = { "counters",
			     "id",
			     { { "name", TEXT, offsetof(struct stored_name, name) } } },
	[TABLE_PHASES] = { "phases",
			   "id",
			   { { "name", TEXT, offsetof(struct stored_name, name) } } },
	[TABLE_FUNCTIONS] = { "functions",
			      "id",
			      {
				      { "kind", ROW_KIND, FUNCTION(kind) },
				      { "name", TEXT, FUNCTION(name) },
				      { "full_name", OPTIONAL_TEXT, FUNCTION(full_name) },
				      { "module", OPTIONAL_TEXT, FUNCTION(module) },
				      { "symbol", OPTIONAL_TEXT, FUNCTION(symbol) },
				      { "file_offset", U64, FUNCTION(offset) },
				      { "phase", U32, FUNCTION(phase) },
				      { "split_of", U32, FUNCTION(source) },
			      } },
	[TABLE_MEMBERS] = { "members",
			    "id",
			    {
				    { "function", U32, offsetof(struct stored_member, function) },
				    { "operator", U32, offsetof(struct stored_member, group) },
			    } },
	[TABLE_NODES] = { "nodes",
			  "id",
			  {
				  { "parent", U32, offsetof(struct node_info, parent) },
				  { "function", U32, offsetof(struct node_info, function) },
			  } },
	[TABLE_THREADS] = { "threads",
			    "id",
			    {
				    { "tid", U32, offsetof(struct thread_info, tid) },
				    { "name", TEXT, offsetof(struct thread_info, name) },
			    } },
	[TABLE_INTERVALS] = { "intervals",
			      "id",
			      {
				      { "start_ns", U64, INTERVAL(start_ns) },
				      { "length_ns", U64, INTERVAL(length_ns) },
				      { "events", U64, INTERVAL(vitals.events) },
				      { "lost_events", U64, INTERVAL(vitals.lost_events) },
				      { "cpu_ns", U64, INTERVAL(vitals.cpu_ns) },
				      { "overhead_ns", U64, INTERVAL(vitals.overhead_ns) },
				      { "threads", U32, INTERVAL(live_threads) },
			      } },
	[TABLE_CHANGES] = { "changes",
			    "interval",
			    {
				    { "function", U32, CHANGE(function) },
				    { "kind", CHANGE_KIND, CHANGE(kind) },
				    { "time_ns", U64, CHANGE(time) },
				    { "named", FLAG, CHANGE(named) },
				    { "reason", OPTIONAL_TEXT, CHANGE(reason) },
			    } },
	[TABLE_TIMES] = { "times",
			  "interval",
			  {
				  { "node", U32, TIME(node) },
				  { "thread", U32, TIME(thread) },
				  { "cpu_ns", U64, TIME(cpu_ns) },
				  { "wait_ns", U64, TIME(wait_ns) },
			  } },
	[TABLE_CALLS] = { "calls",
			  "interval",
			  {
				  { "node", U32, CALLS(node) },
				  { "thread", U32, CALLS(thread) },
				  { "calls", U64, CALLS(counts.calls) },
				  { "finished", U64, CALLS(counts.finished) },
				  { "unwound", U64, CALLS(counts.unwound) },
				  { "cut", U64, CALLS(counts.cut) },
				  { "slow", U64, CALLS(counts.slow) },
				  { "running", U64, CALLS(counts.running) },
				  { "measured_ns", U64, CALLS(counts.measured_ns) },
				  { "subtracted_ns", U64, CALLS(counts.subtracted_ns) },
				  { "latency_ns", U64, CALLS(counts.latency_ns) },
				  { "min_ns", U64, CALLS(counts.min_ns) },
				  { "max_ns", U64, CALLS(counts.max_ns) },
				  { "histogram", HISTOGRAM, 0 },
			  } },
	[TABLE_COUNTS] = { "counts",
			   "interval",
			   {
				   { "node", U32, COUNT(node) },
				   { "thread", U32, COUNT(thread) },
				   { "counter", U32, COUNT(counter) },
				   { "amount", U64, COUNT(total.sum) },
				   { "errors", U64, COUNT(total.errors) },
			   } },
	[TABLE_CONCURRENCY] = { "concurrency",
				"interval",
				{
					{ "operator", U32, OVERLAP(operator_id) },
					{ "single_calls", U64, OVERLAP(concurrency.calls[0]) },
					{ "single_ns", U64, OVERLAP(concurrency.total_ns[0]) },
					{ "multi_calls", U64, OVERLAP(concurrency.calls[1]) },
					{ "multi_ns", U64, OVERLAP(concurrency.total_ns[1]) },
				} },
	[TABLE_SLOW_CALLS] = { "slow_calls",
			       "interval",
			       {
				       { "node", U32, SLOW(node) },
				       { "function", U32, SLOW(function) },
				       { "tid", U32, SLOW(tid) },
				       { "start_ns", U64, SLOW(start_ns) },
				       { "duration_ns", U64, SLOW(duration_ns) },
				       { "wait_ns", U64, SLOW(wait_ns) },
				       { "subtracted_ns", U64, SLOW(subtracted_ns) },
			       } },
	[TABLE_SLOW_CALLEES] = { "slow_callees",
				 "interval",
				 {
					 { "place", U32, CALLEE(place) },
					 { "function", U32, CALLEE(callee.function) },
					 { "calls", U64, CALLEE(callee.calls) },
					 { "total_ns", U64, CALLEE(callee.total_ns) },
				 } },
};

static const char *const change_kind_names[] = {
	[CHANGE_TRACED] = "traced",   [CHANGE_PARKED] = "parked", [CHANGE_DROPPED] = "dropped",
	[CHANGE_SKIPPED] = "skipped", [CHANGE_LOSS] = "loss",	  NULL,
};

const char *schema_table_name(enum table_id table)
{
	return tables[table].name;
}

static const char *sql_type(enum column_type type)
{
	if (type == HISTOGRAM)
		return "BLOB";
	return type <= FLAG ? "INTEGER" : "TEXT";
}

static char *extend(char *text, const char *first, const char *second)
{
	char *longer = string_format("%s%s%s", text, first, second);

	free(text);
	return longer;
}

char *schema_create_statement(enum table_id table)
{
	char *text = string_format("CREATE TABLE %s (%s INTEGER%s", tables[table].name,
				   tables[table].number,
				   table < FIRST_INTERVAL_TABLE ? " PRIMARY KEY" : "");

	for (const struct column *column = tables[table].columns; column->name; column++)
		text = extend(extend(text, ", ", column->name), " ", sql_type(column->type));
	return extend(text, ")", "");
}

char *schema_insert_statement(enum table_id table)
{
	char *text = string_format("INSERT OR REPLACE INTO %s VALUES (?", tables[table].name);

	for (const struct column *column = tables[table].columns; column->name; column++)
		text = extend(text, ", ?", "");
	return extend(text, ")", "");
}

static const char *const *names_of(enum column_type type)
{
	return type == ROW_KIND ? row_kind_names : change_kind_names;
}

static void bind_column(sqlite3_stmt *statement, int index, enum column_type type,
			const void *field)
{
	const struct stored_calls *calls = field;

	if (type == U32)
		sqlite3_bind_int64(statement, index, *(const uint32_t *)field);
	else if (type == U64)
		sqlite3_bind_int64(statement, index,
				   (int64_t)MIN(*(const uint64_t *)field, (uint64_t)INT64_MAX));
	else if (type == FLAG)
		sqlite3_bind_int(statement, index, *(const bool *)field);
	else if (type == HISTOGRAM)
		sqlite3_bind_blob(statement, index, calls->histogram,
				  (int)calls->row.histogram_size, NULL);
	else if (type == TEXT || type == OPTIONAL_TEXT)
		sqlite3_bind_text(statement, index, *(char *const *)field, -1, NULL);
	else
		sqlite3_bind_text(statement, index, names_of(type)[*(const uint32_t *)field], -1,
				  NULL);
}

void schema_bind(sqlite3_stmt *statement, enum table_id table, uint64_t number, const void *row)
{
	int index = 1;

	sqlite3_bind_int64(statement, index, (int64_t)number);
	for (const struct column *column = tables[table].columns; column->name; column++)
		bind_column(statement, ++index, column->type, (const char *)row + column->offset);
}

static bool read_integer(sqlite3_stmt *statement, int index, enum column_type type, void *field)
{
	bool is_integer = sqlite3_column_type(statement, index) == SQLITE_INTEGER;
	int64_t value = sqlite3_column_int64(statement, index);

	if (type == U64)
		*(uint64_t *)field = (uint64_t)value;
	else if (type == U32)
		*(uint32_t *)field = (uint32_t)value;
	else
		*(bool *)field = value;
	return is_integer && value >= 0 && (type == U64 || value <= INT32_MAX);
}

static bool read_column(sqlite3_stmt *statement, int index, enum column_type type, void *field)
{
	if (type <= FLAG)
		return read_integer(statement, index, type, field);
	if (type == HISTOGRAM) {
		struct stored_calls *calls = field;

		calls->histogram = sqlite3_column_blob(statement, index);
		calls->row.histogram_size = (uint32_t)sqlite3_column_bytes(statement, index);
		return true;
	}

	const char *text = (const char *)sqlite3_column_text(statement, index);

	if (!text)
		return type == OPTIONAL_TEXT;
	if (type == TEXT || type == OPTIONAL_TEXT) {
		*(char **)field = text_clean(text);
		return true;
	}
	for (uint32_t i = 0; names_of(type)[i]; i++) {
		*(uint32_t *)field = i;
		if (strcmp(text, names_of(type)[i]) == 0)
			return true;
	}
	return false;
}

const char *schema_read(sqlite3_stmt *statement, enum table_id table, void *row)
{
	const struct column *columns = tables[table].columns;

	for (int i = 0; columns[i].name; i++) {
		if (read_column(statement, i + 1, columns[i].type, (char *)row + columns[i].offset))
			continue;
		for (int j = 0; j < i; j++) {
			char **text = (char **)((char *)row + columns[j].offset);

			if (columns[j].type == TEXT || columns[j].type == OPTIONAL_TEXT) {
				free(*text);
				*text = NULL;
			}
		}
		return columns[i].name;
	}
	return NULL;
}
