/*
 * The figures that a row can be shown and sorted by. One table serves the screen, the text
 * report and --sort, so a new column is one entry in measures.c.
 */
#ifndef VIEW_MEASURES_MEASURES_H
#define VIEW_MEASURES_MEASURES_H

#include "base/units.h"
#include "view/profile.h"

/* What a figure is worked out from. */
struct cell {
	const struct profile *profile;
	const struct table *table;
	const struct row *row;
	uint32_t counter;
};

enum measure_style {
	STYLE_TIME,
	STYLE_COUNT,
	STYLE_RATE,
	STYLE_PERCENT,
	STYLE_AMOUNT,
	STYLE_FLOW,
	/* STYLE_TIME_CHANGE and STYLE_PERCENT_CHANGE sort by size, whatever the sign. */
	STYLE_TIME_CHANGE,
	STYLE_PERCENT_CHANGE,
	STYLE_PERCENT_SPREAD,
	STYLE_NAME
};

/* Where a measure is shown unless the user chooses otherwise. */
enum measure_use {
	IN_TREE = 1 << 0,
	IN_OPERATORS = 1 << 1,
	IN_TEXT_TREE = 1 << 2,
	IN_TEXT_OPERATORS = 1 << 3,
	ONLY_OPERATORS = 1 << 4, /* it has no value in a tree */
	ONLY_DIFF = 1 << 5,
	REPEATS_ORDER = 1 << 6, /* sorting by it gives the order of the one before it */
	IN_STALL = 1 << 7,
	ONLY_TEAMS = 1 << 8,
	ONLY_REPEATS = 1 << 9,
};

struct measure {
	const char *key; /* for --sort; of a counter's measure, what follows the counter's name */
	const char *heading; /* of a counter's measure, what follows the counter's name */
	const char *about;
	enum measure_style style;
	unsigned uses;
	int rank; /* a narrow screen drops the highest ranks first */
	double (*value)(const struct cell *cell);		    /* NAN if there is none */
	const char *(*mark)(const struct cell *cell, double value); /* see marks.h; may be NULL */
};

/* A measure, and for a counter's measures which counter. */
struct field {
	const struct measure *measure;
	uint32_t counter;
};

typedef VEC(struct field) field_list;

/* Every field of a run, in the order of the screen. The name is the last. */
void fields_list(const string_list *counters, field_list *fields);
/* Only those that mean something for this history. */
void fields_of_history(const struct history *history, field_list *fields);
/* Ignores case. The measure is NULL if there is no such key. */
struct field fields_find(const string_list *counters, const char *key);
bool field_equal(struct field a, struct field b);
bool field_is_counter(struct field field);
/* Whether no row of this profile has a value for it that is worth a column. */
bool field_is_moot(struct field field, const struct profile *profile);
struct short_text field_key(struct field field, const string_list *counters);
struct short_text field_heading(struct field field, const string_list *counters);
/* Room for the heading and for any usual value. */
int field_width(struct field field, const string_list *counters, enum time_unit unit);

/* "-" if there is no value, "~" before an estimate, and ">" or "<" before a bound. */
struct short_text field_text(struct field field, struct cell cell, enum time_unit unit);

/* What a row is sorted by: never negative, and NAN if it has no value. Not for the name. */
double field_weight(struct field field, const struct cell *cell);

struct short_text counter_rate_text(const char *counter, double per_second);

struct ordering {
	struct field field;
	bool inverted; /* figures fall and names rise unless this is set */
};

/* Replaces total time with self time: by total, the top operators would just be main's chain. */
struct ordering ordering_for_operators(struct ordering ordering);

/* A row's children in order, sorted on first use. Idle threads come last in any order. */
const uint32_t *table_sorted_children(const struct profile *profile, struct table *table,
				      uint32_t row, struct ordering ordering);

/* One sentence on why a row has the figures that it has, or lacks them. The caller frees it. */
char *row_explain(const struct row *row, const struct profile *profile);

#endif
