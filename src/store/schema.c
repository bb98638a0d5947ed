#include "store/schema.h"

#include <string.h>

#include "base/text.h"

static const char *const change_kind_names[] = {
	[CHANGE_TRACED] = "traced",   [CHANGE_PARKED] = "parked", [CHANGE_DROPPED] = "dropped",
	[CHANGE_SKIPPED] = "skipped", [CHANGE_LOSS] = "loss",	  NULL,
};

/* How many columns follow the first. */
static int width_of(enum table_id table, int version)
{
	int width = 0;

	if (version < SCHEMA_VERSION)
		return stored_tables[table].older_widths[version - 1];
	while (stored_tables[table].columns[width].name)
		width++;
	return width;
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

char *schema_create_statement(enum table_id table, int version)
{
	const struct stored_column *columns = stored_tables[table].columns;
	int width = width_of(table, version);

	if (!width)
		return NULL;

	char *text = string_format("CREATE TABLE %s (%s INTEGER%s", stored_tables[table].name,
				   stored_tables[table].number,
				   table < FIRST_INTERVAL_TABLE ? " PRIMARY KEY" : "");

	for (const struct stored_column *column = columns; column < columns + width; column++)
		text = extend(extend(text, ", ", column->name), " ", sql_type(column->type));
	return extend(text, ")", "");
}

char *schema_insert_statement(enum table_id table)
{
	char *text =
		string_format("INSERT OR REPLACE INTO %s VALUES (?", stored_tables[table].name);

	for (const struct stored_column *column = stored_tables[table].columns; column->name;
	     column++)
		text = extend(text, ", ?", "");
	return extend(text, ")", "");
}

static const char *const *names_of(enum column_type type)
{
	static const char *const *const names[] = { [ROW_KIND] = row_kind_names,
						    [CHANGE_KIND] = change_kind_names,
						    [LANGUAGE] = language_names,
						    [METHOD] = method_names,
						    [EVIDENCE_KIND] = evidence_names };

	return names[type];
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
	for (const struct stored_column *column = stored_tables[table].columns; column->name;
	     column++)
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

const char *schema_read(sqlite3_stmt *statement, enum table_id table, int version, void *row)
{
	const struct stored_column *columns = stored_tables[table].columns;

	for (int i = 0, width = width_of(table, version); i < width; i++) {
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
