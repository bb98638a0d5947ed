/*
 * The tables of an interval, each described once. Freeing, copying and packing an interval,
 * writing, reading and checking a recording, and cutting one into files all follow from these
 * descriptions. So a new table needs a list in struct interval, a name here, an entry in tables.c,
 * and its lines in proftop(5).
 *
 * Released recordings must always open, and queries on them must keep working. So a new format
 * only adds tables, and columns at the end. A new column of an old table must not share its name
 * with one in another old table, or a join of the two would become ambiguous.
 */
#ifndef MODEL_TABLES_H
#define MODEL_TABLES_H

#include "model/interval.h"

enum table_id {
	TABLE_PROCESSES,
	TABLE_MODULES,
	TABLE_FUNCTIONS,
	TABLE_MEMBERS,
	TABLE_ALIASES,
	TABLE_LOCATIONS,
	TABLE_CHAINS,
	TABLE_NODES,
	TABLE_THREADS,
	TABLE_CHANGES,
	TABLE_OBSERVATIONS,
	TABLE_SPLIT_CHANGES,
	TABLE_RETIRED,
	TABLE_TIMES,
	TABLE_PROCESS_TIMES,
	TABLE_LINE_TIMES,
	TABLE_CALLS,
	TABLE_ESTIMATES,
	TABLE_EVIDENCE,
	TABLE_COUNTS,
	TABLE_CONCURRENCY,
	TABLE_SLOW_CALLS,
	TABLE_SLOW_CALLEES,
	TABLE_STALLS,
	TABLE_STALL_TIMES,
	TABLE_BLOCKERS,
	TABLE_WAITS,
	TABLE_WAKERS,
	TABLE_DEADLOCKS,
	TABLES,
};

enum table_role {
	DEFINES,  /* a row says what a number stands for, from this interval on */
	TELLS,	  /* a row is an event, which the history notes and does not keep */
	MEASURES, /* a row has figures, which the history keeps */
};

/* In the order of their fields' sizes. */
enum column_type {
	COLUMN_FLAG,
	COLUMN_U32,
	COLUMN_NAMED,	  /* an enum, which a recording has by name */
	COLUMN_REFERENCE, /* the number of a row in a table that DEFINES */
	COLUMN_U64,
	COLUMN_DURATION,
	COLUMN_MOMENT,	  /* counted from the start of the run */
	COLUMN_HISTOGRAM, /* a struct packed_histogram */
	COLUMN_TEXT,
};

/* What a reference or a text must be in a sound recording. */
enum column_rule {
	MUST_EXIST,
	MAY_BE_NONE,	/* 0, or NULL */
	MAY_BE_UNKNOWN, /* its readers have a stand-in for any number */
};

struct table_column {
	const char *name;
	size_t offset;
	enum column_type type;
	enum table_id target; /* of a reference */
	enum column_rule rule;
	/* Of an enum, and then NULL. For a text: the one that a recording has in place of NULL. */
	const char *const *names;
	int since; /* the format that added it to an older table */
};

struct interval_table {
	const char *name;
	enum table_role role;
	int since; /* the format that added it */
	size_t list_offset;
	size_t row_size;
	/* If set, its lists are not in the interval, but one in each row of that table. */
	const struct interval_table *owner;
	const char *owner_column;
	struct table_column columns[20];
};

extern const struct interval_table interval_tables[TABLES];
/* What an interval has besides lists. Its one row is the struct interval. */
extern const struct interval_table interval_head;

/* Any VEC, with its items as bytes. */
typedef VEC(char) __attribute__((may_alias)) raw_list;

/* The holder is an interval, or a row of the table's owner. */
static inline raw_list *table_rows(const struct interval_table *table, const void *holder)
{
	return (raw_list *)((char *)holder + table->list_offset);
}

static inline void *column_in(const struct table_column *column, const void *row)
{
	return (char *)row + column->offset;
}

/* The tables whose lists are in the rows of an owner, or for NULL in the interval itself. */
#define each_table(table, of_owner)                                  \
	for (const struct interval_table *(table) = interval_tables; \
	     (table) < interval_tables + TABLES; (table)++)          \
		if ((table)->owner == (of_owner))

#define each_column(column, table) \
	for (const struct table_column *(column) = (table)->columns; (column)->name; (column)++)

/* The body must not add rows to this list. */
#define each_row(row, table, holder)                                                        \
	for (char *(row) = table_rows(table, holder)->items;                                \
	     (row) && (row) < table_rows(table, holder)->items +                            \
				      table_rows(table, holder)->count * (table)->row_size; \
	     (row) += (table)->row_size)

/* Of a row that DEFINES, and has no owner. Nodes have none: they are numbered by their order. */
static inline uint32_t *row_number(const void *row)
{
	return (uint32_t *)row;
}

/* Adds a row of zeroes. */
void *table_add_row(const struct interval_table *table, void *holder);
/* Frees the rows, and leaves the list empty. */
void table_clear(const struct interval_table *table, void *holder);

/* Frees what the row points to. */
void row_release(const struct interval_table *table, void *row);
/* Gives a row that was copied as bytes its own copies of what it points to. */
void row_unshare(const struct interval_table *table, void *row);

typedef void column_visitor(void *context, const struct table_column *column, void *field);
/* Visits every column of a list's rows, and of the rows that they own. */
void table_visit(const struct interval_table *table, void *holder, column_visitor *visit,
		 void *context);
/* Visits each number of one kind in the interval's own rows of figures. */
void interval_visit_references(struct interval *interval, enum table_id target,
			       void (*visit)(void *context, uint32_t *number), void *context);

#endif
