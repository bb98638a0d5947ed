/*
 * A gzipped pprof profile. The format is a few nested protobuf messages of integers and strings,
 * which take less code to write directly than a protobuf library takes to set up.
 */
#include "report/report.h"

#include <string.h>
#include <zlib.h>

#include "base/bytes.h"

#define GZIP_WINDOW (15 + 16)

/* Field numbers, from profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_DEFAULT_TYPE = 14,
};
enum {
	ID = 1,
	LINE_FUNCTION = 1
};
enum {
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE = 2,
	SAMPLE_LABEL = 3
};
enum {
	MAPPING_FILE = 5,
	MAPPING_HAS_FUNCTIONS = 7,
	LOCATION_MAPPING = 2,
	LOCATION_LINE = 4
};
enum {
	FUNCTION_NAME = 2,
	FUNCTION_SYMBOL = 3,
	FUNCTION_FILE = 4
};

struct encoder {
	const struct profile *source;
	const struct table *tree;
	byte_list profile;
	byte_list common_labels;
	uint64_t strings;
	struct map functions;	 /* those written */
	struct map thread_names; /* by tid, to a string's index */
	uint64_t thread_key;
};

static void put_number(byte_list *out, uint64_t field, uint64_t value)
{
	bytes_put_varint(out, field << 3);
	bytes_put_varint(out, value);
}

static void put_bytes(byte_list *out, uint64_t field, const void *bytes, size_t size)
{
	bytes_put_varint(out, field << 3 | 2);
	bytes_put_varint(out, size);
	bytes_append(out, bytes, size);
}

/* Frees the message. */
static void put_message(byte_list *out, uint64_t field, byte_list *message)
{
	put_bytes(out, field, message->items, message->count);
	vec_free(message);
}

static uint64_t add_string(struct encoder *encoder, const char *text)
{
	put_bytes(&encoder->profile, PROFILE_STRING, text, strlen(text));
	return encoder->strings++;
}

/* A value type and a label are both two string indexes, in fields 1 and 2. */
static void put_pair(byte_list *out, uint64_t field, uint64_t first, uint64_t second)
{
	byte_list pair = { 0 };

	put_number(&pair, 1, first);
	put_number(&pair, 2, second);
	put_message(out, field, &pair);
}

/* A function and its one location share the function's ID. */
static void add_function(struct encoder *encoder, const struct function_info *info)
{
	byte_list message = { 0 }, line = { 0 };

	if (map_get(&encoder->functions, info->id))
		return;
	map_put(&encoder->functions, info->id, 1);
	put_number(&message, ID, info->id);
	put_number(&message, FUNCTION_NAME, add_string(encoder, info->name));
	/* Without a symbol that differs from the name, pprof would shorten the name again. */
	put_number(&message, FUNCTION_SYMBOL,
		   info->symbol && strcmp(info->symbol, info->name) != 0
			   ? add_string(encoder, info->symbol)
			   : 0);
	put_number(&message, FUNCTION_FILE, info->module ? add_string(encoder, info->module) : 0);
	put_message(&encoder->profile, PROFILE_FUNCTION, &message);
	put_number(&line, LINE_FUNCTION, info->id);
	put_number(&message, ID, info->id);
	put_number(&message, LOCATION_MAPPING, 1);
	put_message(&message, LOCATION_LINE, &line);
	put_message(&encoder->profile, PROFILE_LOCATION, &message);
}

static void add_thread(struct encoder *encoder, const struct row *row)
{
	char *name = string_format("%s-%d", row_name(row), row->tid);

	map_put(&encoder->thread_names, (uint64_t)row->tid, add_string(encoder, name));
	free(name);
}

static bool add_row(void *context, const struct row *row, size_t depth)
{
	struct encoder *encoder = context;
	const struct row *rows = encoder->tree->rows.items;
	uint64_t cpu_ns = row->cpu_ns, calls = row_counts(row)->calls;
	byte_list sample = { 0 };

	(void)depth;
	if (!row->function) {
		add_thread(encoder, row);
		return true;
	}
	add_function(encoder, &row->function->info);
	for (uint32_t i = 0; i < row->child_count; i++) {
		const struct row *child = &rows[encoder->tree->children[row->first_child + i]];

		cpu_ns -= child->cpu_ns;
		calls = saturating_sub(calls,
				       child->kind == KIND_SPLIT ? row_counts(child)->calls : 0);
	}
	/* The format cannot mark a bound, so a brief trial's count would pass for the whole. */
	if (row_coverage(row, encoder->source) == COVERAGE_LITTLE)
		calls = 0;
	if (!calls && !row->self_ns)
		return true;
	for (const struct row *at = row; at->function; at = &rows[at->parent])
		put_number(&sample, SAMPLE_LOCATION, at->function->info.id);
	put_number(&sample, SAMPLE_VALUE, calls);
	put_number(&sample, SAMPLE_VALUE, cpu_ns);
	put_number(&sample, SAMPLE_VALUE, row->self_ns);
	bytes_append(&sample, encoder->common_labels.items, encoder->common_labels.count);
	if (row->tid)
		put_pair(&sample, SAMPLE_LABEL, encoder->thread_key,
			 map_get(&encoder->thread_names, (uint64_t)row->tid));
	put_message(&encoder->profile, PROFILE_SAMPLE, &sample);
	return true;
}

static void add_label(struct encoder *encoder, const char *key, const char *value)
{
	uint64_t key_index = add_string(encoder, key);

	put_pair(&encoder->common_labels, SAMPLE_LABEL, key_index, add_string(encoder, value));
}

static void add_header(struct encoder *encoder, const struct profile *profile)
{
	enum {
		EMPTY,
		CALLS,
		COUNT,
		CPU,
		WALL,
		NANOSECONDS
	};
	static const char *const words[] = { "", "calls", "count", "cpu", "wall", "nanoseconds" };
	const struct run_info *run = &profile->history->run;
	byte_list *out = &encoder->profile, mapping = { 0 };
	char pid[16];

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		add_string(encoder, words[i]);
	put_pair(out, PROFILE_SAMPLE_TYPE, CALLS, COUNT);
	put_pair(out, PROFILE_SAMPLE_TYPE, CPU, NANOSECONDS);
	put_pair(out, PROFILE_SAMPLE_TYPE, WALL, NANOSECONDS);
	put_pair(out, PROFILE_PERIOD_TYPE, WALL, NANOSECONDS);
	put_number(out, PROFILE_PERIOD, 1);
	put_number(out, PROFILE_DEFAULT_TYPE, WALL);
	put_number(out, PROFILE_TIME, run->started_unix_ns + profile->start_ns);
	put_number(out, PROFILE_DURATION, profile->elapsed_ns);
	put_number(&mapping, ID, 1);
	put_number(&mapping, MAPPING_FILE, add_string(encoder, run->program));
	put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
	put_message(out, PROFILE_MAPPING, &mapping);
	snprintf(pid, sizeof(pid), "%d", run->pid);
	add_label(encoder, "host", run->host);
	add_label(encoder, "process", run->command);
	add_label(encoder, "pid", pid);
	encoder->thread_key = add_string(encoder, "thread");
}

static void write_gzipped(FILE *out, const byte_list *bytes)
{
	z_stream stream = { .next_in = bytes->items, .avail_in = (uInt)bytes->count };
	int status = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
				  MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY);
	uint8_t block[16384];

	while (status == Z_OK) {
		stream.next_out = block;
		stream.avail_out = sizeof(block);
		status = deflate(&stream, Z_FINISH);
		fwrite(block, 1, sizeof(block) - stream.avail_out, out);
	}
	if (status != Z_STREAM_END)
		memory_exhausted();
	deflateEnd(&stream);
}

void report_write_pprof(const struct report *report)
{
	struct encoder encoder = { .source = report->profile, .tree = &report->profile->tree };

	add_header(&encoder, report->profile);
	report_walk(report, &report->profile->tree, add_row, &encoder);
	write_gzipped(report->out, &encoder.profile);
	vec_free(&encoder.profile);
	vec_free(&encoder.common_labels);
	map_free(&encoder.functions);
	map_free(&encoder.thread_names);
}
