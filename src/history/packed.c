/* One walk over the tables serves both directions, so that the two cannot disagree. */
#include "history/packed.h"

#include "base/bytes.h"

#include <string.h>

struct coder {
	const uint8_t *in; /* NULL when packing */
	byte_list out;
};

/* Writes the value, or reads one in its place. */
static inline uint64_t code(struct coder *coder, uint64_t value)
{
	if (!coder->in) {
		bytes_put_varint(&coder->out, value);
		return value;
	}
	value = *coder->in & 0x7f;
	for (unsigned shift = 7; *coder->in++ & 0x80; shift += 7)
		value |= (uint64_t)(*coder->in & 0x7f) << shift;
	return value;
}

/* It writes to the field only when unpacking. */
#define CODE(coder, field)                                                 \
	((coder)->in ? (void)((field) = (__typeof__(field))code(coder, 0)) \
		     : (void)code(coder, (uint64_t)(field)))

/* When unpacking, returns where the bytes are. */
static const void *code_bytes(struct coder *coder, const void *bytes, size_t *size)
{
	CODE(coder, *size);
	if (!coder->in) {
		bytes_append(&coder->out, bytes, *size);
		return NULL;
	}
	coder->in += *size;
	return coder->in - *size;
}

static void code_text(struct coder *coder, char **text)
{
	size_t size = !coder->in && *text ? strlen(*text) + 1 : 0;
	const void *bytes = code_bytes(coder, *text, &size);

	if (coder->in)
		*text = size ? memory_copy(bytes, size) : NULL;
}

static inline void code_columns(struct coder *coder, const struct interval_table *table, void *row)
{
	each_column(column, table) {
		void *field = column_in(column, row);

		if (column->type == COLUMN_FLAG) {
			CODE(coder, *(bool *)field);
		} else if (column->type < COLUMN_U64) {
			CODE(coder, *(uint32_t *)field);
		} else if (column->type < COLUMN_HISTOGRAM) {
			CODE(coder, *(uint64_t *)field);
		} else if (column->type == COLUMN_HISTOGRAM) {
			CODE(coder, ((struct packed_histogram *)field)->at);
			CODE(coder, ((struct packed_histogram *)field)->size);
		} else {
			code_text(coder, field);
		}
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): into the lists that a row owns */
static void code_table(struct coder *coder, const struct interval_table *table, void *holder)
{
	size_t count = code(coder, table_rows(table, holder)->count);

	if (coder->in)
		table_clear(table, holder);
	while (table_rows(table, holder)->count < count)
		table_add_row(table, holder);
	each_row(row, table, holder)
		code_columns(coder, table, row);
	each_table(part, table)
		each_row(row, table, holder)
			code_table(coder, part, row);
}

static void code_measures(struct coder *coder, enum table_id id, struct interval *interval)
{
	size_t size = interval->histograms.count;

	code_table(coder, &interval_tables[id], interval);
	const void *bytes =
		id == TABLE_CALLS ? code_bytes(coder, interval->histograms.items, &size) : NULL;

	if (bytes) {
		interval->histograms.count = 0;
		bytes_append(&interval->histograms, bytes, size);
	}
}

struct packed_interval *interval_pack(const struct interval *interval)
{
	struct packed_interval head = { .start_ns = interval->start_ns,
					.length_ns = interval->length_ns };
	struct interval untimed = { .vitals = interval->vitals,
				    .live_threads = interval->live_threads };
	struct coder coder = { 0 };

	code_columns(&coder, &interval_head, &untimed);
	each_table(table, NULL) {
		if (table->role != MEASURES)
			continue;
		head.tables_at[table - interval_tables] = (uint32_t)coder.out.count;
		code_measures(&coder, table - interval_tables, (struct interval *)interval);
	}
	head.size = coder.out.count;
	struct packed_interval *packed = memory_resize(NULL, 1, sizeof(head) + head.size);

	*packed = head;
	memcpy(packed->bytes, coder.out.items, head.size);
	vec_free(&coder.out);
	return packed;
}

void interval_unpack_table(const struct packed_interval *packed, enum table_id table,
			   struct interval *into)
{
	into->start_ns = packed->start_ns;
	into->length_ns = packed->length_ns;
	code_measures(&(struct coder){ .in = packed->bytes + packed->tables_at[table] }, table,
		      into);
}

void interval_unpack(const struct packed_interval *packed, struct interval *into)
{
	code_columns(&(struct coder){ .in = packed->bytes }, &interval_head, into);
	each_table(table, NULL)
		if (table->role == MEASURES)
			interval_unpack_table(packed, table - interval_tables, into);
}
