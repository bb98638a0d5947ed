/*
 * A gzipped pprof profile. The format is a few nested protobuf messages of integers and strings,
 * which take less code to write directly than a protobuf library takes to set up.
 */
#include "report/report.h"

#include <string.h>
#include <zlib.h>

#include "base/bytes.h"
#include "base/text.h"

#define GZIP_WINDOW (15 + 16)
/*
 * Processes load a file at different addresses, so each file gets a made-up place of this size. An
 * address is that place plus the offset in the file. pprof would join two mappings that touch.
 */
#define MAPPING_SIZE ((uint64_t)1 << 36)
#define MAPPING_START(id) (2 * MAPPING_SIZE * (id))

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
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2
};
enum {
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE = 2,
	SAMPLE_LABEL = 3
};
enum {
	MAPPING_MEMORY_START = 2,
	MAPPING_MEMORY_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES = 8,
	MAPPING_HAS_LINES = 9,
};
enum {
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4
};
enum {
	FUNCTION_NAME = 2,
	FUNCTION_SYMBOL = 3,
	FUNCTION_FILE = 4,
	FUNCTION_START_LINE = 5
};

/* A file, and those of its functions that the profile has. */
struct mapping {
	struct module_info module; /* borrowed */
	VEC(const struct function_info *) functions;
};

struct encoder {
	const struct report *report;
	const struct table *tree;
	bool is_cpu_only;
	byte_list profile;
	byte_list common_labels;
	byte_list owner_labels; /* of the tree that is being written */
	byte_list idle_label;
	uint64_t strings;
	struct map functions; /* the set of those seen */
	VEC(struct mapping) mappings;
	struct map mapping_ids; /* by a module's number or name */
	bool is_in_idle_group;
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

static uint64_t add_string_if_any(struct encoder *encoder, const char *text)
{
	return text ? add_string(encoder, text) : 0;
}

/* A function and its one location share the function's ID. */
static void write_function(struct encoder *encoder, const struct function_info *info,
			   uint64_t mapping, struct source_place place)
{
	byte_list message = { 0 }, line = { 0 };

	put_number(&message, ID, info->id);
	put_number(&message, FUNCTION_NAME, add_string(encoder, info->name));
	/* Without a symbol that differs from the name, pprof would shorten the name again. */
	if (info->symbol && strcmp(info->symbol, info->name) != 0)
		put_number(&message, FUNCTION_SYMBOL, add_string(encoder, info->symbol));
	put_number(&message, FUNCTION_FILE, add_string_if_any(encoder, place.file));
	put_number(&message, FUNCTION_START_LINE, place.line);
	put_message(&encoder->profile, PROFILE_FUNCTION, &message);
	put_number(&line, LINE_FUNCTION, info->id);
	put_number(&line, LINE_NUMBER, place.line);
	put_number(&message, ID, info->id);
	put_number(&message, LOCATION_MAPPING, mapping);
	if (mapping)
		put_number(&message, LOCATION_ADDRESS,
			   MAPPING_START(mapping) + info->offset % MAPPING_SIZE);
	put_message(&message, LOCATION_LINE, &line);
	put_message(&encoder->profile, PROFILE_LOCATION, &message);
}

static void write_mapping(struct encoder *encoder, const struct mapping *mapping, uint64_t id)
{
	const struct source_finder *sources = &encoder->report->options->sources;
	const struct module_info *module = &mapping->module;
	size_t count = mapping->functions.count;
	struct source_place *places = memory_zeroed(count, sizeof(*places));
	byte_list message = { 0 };
	bool has_lines = false;

	for (size_t i = 0; i < count; i++)
		places[i].offset = mapping->functions.items[i]->offset;
	if (sources->find)
		sources->find(sources->context, module, places, count);
	for (size_t i = 0; i < count; i++) {
		const struct function_info *info = mapping->functions.items[i];

		if (info->file)
			places[i] = (struct source_place){ info->offset, info->file, info->line };
		has_lines |= places[i].line != 0;
		write_function(encoder, info, id, places[i]);
	}
	put_number(&message, ID, id);
	put_number(&message, MAPPING_MEMORY_START, MAPPING_START(id));
	put_number(&message, MAPPING_MEMORY_LIMIT, MAPPING_START(id) + MAPPING_SIZE);
	put_number(&message, MAPPING_FILE,
		   add_string(encoder, module->path ? module->path : module->name));
	put_number(&message, MAPPING_BUILD_ID, add_string_if_any(encoder, module->build_id));
	put_number(&message, MAPPING_HAS_FUNCTIONS, true);
	put_number(&message, MAPPING_HAS_FILES, has_lines);
	put_number(&message, MAPPING_HAS_LINES, has_lines);
	put_message(&encoder->profile, PROFILE_MAPPING, &message);
	free(places);
}

/* pprof takes the first for the main program. */
static void write_mappings(struct encoder *encoder)
{
	const char *program = encoder->report->profile->history->run.program;

	for (int pass = 0; pass < 2; pass++)
		vec_each(mapping, &encoder->mappings)
			if ((strcmp(mapping->module.name, program) == 0) == (pass == 0))
				write_mapping(encoder, mapping,
					      (uint64_t)(mapping - encoder->mappings.items) + 1);
}

/* A recording of format 1 has only the names of modules. */
static struct mapping *find_mapping(struct encoder *encoder, const struct function_info *info)
{
	uint64_t key = info->module_number ? info->module_number
					   : text_hash(info->module, strlen(info->module), 0);

	if (!map_get(&encoder->mapping_ids, key)) {
		vec_push(&encoder->mappings, { .module.name = info->module });
		map_put(&encoder->mapping_ids, key, encoder->mappings.count);
		vec_each(module, &encoder->report->profile->history->catalog.modules)
			if (module->number == info->module_number)
				vec_last(&encoder->mappings)->module = *module;
	}
	return &encoder->mappings.items[map_get(&encoder->mapping_ids, key) - 1];
}

static void add_function(struct encoder *encoder, const struct function_info *info)
{
	if (map_get(&encoder->functions, info->id))
		return;
	map_put(&encoder->functions, info->id, 1);
	if (!info->module) {
		write_function(encoder, info, 0,
			       (struct source_place){ 0, info->file, info->line });
		return;
	}

	struct mapping *mapping = find_mapping(encoder, info);

	vec_push(&mapping->functions, info);
}

static void add_label(struct encoder *encoder, byte_list *labels, const char *key,
		      const char *value)
{
	uint64_t key_index = add_string(encoder, key);

	put_pair(labels, SAMPLE_LABEL, key_index, add_string(encoder, value));
}

/* Labels the samples from here on. A PID of 0 is left out. */
static void label_process(struct encoder *encoder, const char *name, int32_t pid)
{
	char *number = string_format("%d", pid);

	encoder->owner_labels.count = 0;
	add_label(encoder, &encoder->owner_labels, "process", name);
	if (pid)
		add_label(encoder, &encoder->owner_labels, "pid", number);
	free(number);
}

static void label_owner(struct encoder *encoder, const struct row *row)
{
	const struct history *history = encoder->report->profile->history;

	if (row->kind != KIND_THREAD) {
		label_process(encoder, row_name(row), row->pid);
		return;
	}

	uint32_t process = process_of_thread(catalog_thread(&history->catalog, row_owner(row)));
	char *name = string_format("%s-%d", row_name(row), row->tid);

	label_process(encoder,
		      row->pid == history->run.pid ? history->run.command
						   : history_process(history, process).program,
		      row->pid);
	if (row->tid)
		add_label(encoder, &encoder->owner_labels, "thread", name);
	free(name);
}

/* Those that are not in a row for a split value. */
static uint64_t own_calls(const struct encoder *encoder, const struct row *row)
{
	const struct table *tree = encoder->tree;
	uint64_t calls = row_counts(row)->calls;

	for (uint32_t i = 0; i < row->child_count; i++) {
		const struct row *child = &tree->rows.items[tree->children[row->first_child + i]];

		if (child->kind == KIND_SPLIT)
			calls = saturating_sub(calls, row_counts(child)->calls);
	}
	/* The format cannot mark a bound, so a brief trial's count would pass for the whole. */
	return row_coverage(row, encoder->report->profile) == COVERAGE_LITTLE ? 0 : calls;
}

static void add_sample(struct encoder *encoder, const struct row *row)
{
	uint64_t calls = own_calls(encoder, row);
	byte_list sample = { 0 };

	if (encoder->is_cpu_only ? !row->self_cpu_ns : !calls && !row->self_ns)
		return;
	for (const struct row *at = row; at->function; at = &encoder->tree->rows.items[at->parent])
		put_number(&sample, SAMPLE_LOCATION, at->function->info.id);
	if (!encoder->is_cpu_only)
		put_number(&sample, SAMPLE_VALUE, calls);
	put_number(&sample, SAMPLE_VALUE, row->self_cpu_ns);
	if (!encoder->is_cpu_only)
		put_number(&sample, SAMPLE_VALUE, row->self_ns);
	if (encoder->report->profile->time == SIZE_BY_WAIT && !encoder->is_cpu_only)
		put_number(&sample, SAMPLE_VALUE, row->self_ns - row->self_cpu_ns);
	bytes_append(&sample, encoder->common_labels.items, encoder->common_labels.count);
	if (encoder->is_in_idle_group)
		bytes_append(&sample, encoder->idle_label.items, encoder->idle_label.count);
	bytes_append(&sample, encoder->owner_labels.items, encoder->owner_labels.count);
	put_message(&encoder->profile, PROFILE_SAMPLE, &sample);
}

static bool add_row(void *context, const struct row *row, size_t depth)
{
	struct encoder *encoder = context;

	if (!depth)
		encoder->is_in_idle_group = row->is_idle_group;
	if (encoder->is_cpu_only && !row->cpu_ns)
		return false;
	if (kind_owns_tree(row->kind))
		label_owner(encoder, row);
	if (row->function) {
		add_function(encoder, &row->function->info);
		add_sample(encoder, row);
	}
	return true;
}

/* Profiles merge only if they have the same types, so "wait" is there only if it was asked for. */
static void add_types(struct encoder *encoder)
{
	enum sizing chosen = encoder->is_cpu_only ? SIZE_BY_CPU : encoder->report->profile->time;
	uint64_t nanoseconds = add_string(encoder, "nanoseconds"), names[SIZINGS];
	uint64_t calls = add_string(encoder, "calls"), count = add_string(encoder, "count");
	byte_list *out = &encoder->profile;

	for (int kind = 0; kind < SIZINGS; kind++)
		names[kind] = add_string(encoder, sizing_names[kind]);
	if (!encoder->is_cpu_only)
		put_pair(out, PROFILE_SAMPLE_TYPE, calls, count);
	put_pair(out, PROFILE_SAMPLE_TYPE, names[SIZE_BY_CPU], nanoseconds);
	if (!encoder->is_cpu_only)
		put_pair(out, PROFILE_SAMPLE_TYPE, names[SIZE_BY_WALL], nanoseconds);
	if (chosen == SIZE_BY_WAIT)
		put_pair(out, PROFILE_SAMPLE_TYPE, names[SIZE_BY_WAIT], nanoseconds);
	put_pair(out, PROFILE_PERIOD_TYPE, names[encoder->is_cpu_only ? SIZE_BY_CPU : SIZE_BY_WALL],
		 nanoseconds);
	put_number(out, PROFILE_PERIOD, 1);
	put_number(out, PROFILE_DEFAULT_TYPE, names[chosen]);
}

static void add_header(struct encoder *encoder, const struct profile *profile)
{
	const struct run_info *run = &profile->history->run;

	add_string(encoder, "");
	add_types(encoder);
	put_number(&encoder->profile, PROFILE_TIME, run->started_unix_ns + profile->start_ns);
	put_number(&encoder->profile, PROFILE_DURATION, profile->elapsed_ns);
	add_label(encoder, &encoder->common_labels, "host", run->host);
	label_process(encoder, run->command, run->pid);
	add_label(encoder, &encoder->idle_label, "idle", "true");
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

static void encode(const struct report *report, bool is_cpu_only)
{
	struct encoder encoder = { .report = report,
				   .tree = &report->profile->tree,
				   .is_cpu_only = is_cpu_only };

	add_header(&encoder, report->profile);
	report_walk(report, &report->profile->tree, add_row, &encoder);
	write_mappings(&encoder);
	write_gzipped(report->out, &encoder.profile);
	vec_each(mapping, &encoder.mappings)
		vec_free(&mapping->functions);
	vec_free(&encoder.mappings);
	vec_free(&encoder.profile);
	vec_free(&encoder.common_labels);
	vec_free(&encoder.idle_label);
	map_free(&encoder.mapping_ids);
	map_free(&encoder.functions);
	vec_free(&encoder.owner_labels);
}

void report_write_pprof(const struct report *report)
{
	encode(report, false);
}

void report_write_cpu_pprof(const struct report *report)
{
	encode(report, true);
}
