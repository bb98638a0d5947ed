/*
 * A gzipped pprof profile. The format is a few nested protobuf messages of integers and strings,
 * which take less code to write directly than a protobuf library takes to set up.
 */
#include "report/report.h"

#include <string.h>
#include <zlib.h>

#include "base/text.h"
#include "report/protobuf.h"
#include "view/frames.h"

#define GZIP_WINDOW (15 + 16)
/*
 * Processes load a file at different addresses, so each file gets a made-up place of this size. An
 * address is that place plus the offset in the file. pprof would join two mappings that touch.
 */
#define MAPPING_SIZE ((uint64_t)1 << 36)
#define MAPPING_START(id) (2 * MAPPING_SIZE * (id))
/* A function's start has the function's ID as a location. An instruction's is its number plus this.
 */
#define FIRST_INSTRUCTION_ID ((uint64_t)1 << 32)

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
	MAPPING_HAS_INLINED = 10,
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

struct mapping {
	struct module_info module; /* borrowed */
	bool has_lines;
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
	const struct catalog *catalog;
	/* `functions` and `locations` are the sets of those that have been written. */
	struct map functions;
	struct map locations;
	struct map files;      /* by the hash of a name, to a string's index */
	uint32_t *first_parts; /* by row, and next_parts by part: an index plus one, or 0 */
	uint32_t *next_parts;
	VEC(struct mapping) mappings;
	struct map mapping_ids; /* by a module's number or name */
	bool is_in_idle_group;
};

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

static void write_mapping(struct encoder *encoder, const struct mapping *mapping, uint64_t id)
{
	const struct module_info *module = &mapping->module;
	byte_list message = { 0 };

	put_number(&message, ID, id);
	put_number(&message, MAPPING_MEMORY_START, MAPPING_START(id));
	put_number(&message, MAPPING_MEMORY_LIMIT, MAPPING_START(id) + MAPPING_SIZE);
	put_number(&message, MAPPING_FILE,
		   add_string(encoder, module->path ? module->path : module->name));
	put_number(&message, MAPPING_BUILD_ID, add_string_if_any(encoder, module->build_id));
	put_number(&message, MAPPING_HAS_FUNCTIONS, true);
	put_number(&message, MAPPING_HAS_FILES, mapping->has_lines);
	put_number(&message, MAPPING_HAS_LINES, mapping->has_lines);
	put_number(&message, MAPPING_HAS_INLINED,
		   mapping->has_lines && (encoder->report->profile->frames & FRAMES_INLINE));
	put_message(&encoder->profile, PROFILE_MAPPING, &message);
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

static uint64_t add_file(struct encoder *encoder, const char *name)
{
	uint64_t key = name ? text_hash(name, strlen(name), 0) : 0;

	if (name && !map_get(&encoder->files, key))
		map_put(&encoder->files, key, add_string(encoder, name));
	return map_get(&encoder->files, key);
}

/* The format gives a file to a function, not to a line, so a function has an ID for each file. */
static uint64_t add_function(struct encoder *encoder, const struct function_info *info,
			     const char *file)
{
	uint64_t file_index = add_file(encoder, file),
		 key = map_pair((uint32_t)file_index, info->id);
	byte_list message = { 0 };

	if (map_get(&encoder->functions, key))
		return map_get(&encoder->functions, key);
	map_put(&encoder->functions, key, encoder->functions.count + 1);
	put_number(&message, ID, encoder->functions.count);
	put_number(&message, FUNCTION_NAME, add_string(encoder, info->name));
	/* Without a symbol that differs from the name, pprof would shorten the name again. */
	if (info->symbol && strcmp(info->symbol, info->name) != 0)
		put_number(&message, FUNCTION_SYMBOL, add_string(encoder, info->symbol));
	put_number(&message, FUNCTION_FILE, file_index);
	put_number(&message, FUNCTION_START_LINE,
		   file_index == add_file(encoder, info->file) ? info->line : 0);
	put_message(&encoder->profile, PROFILE_FUNCTION, &message);
	return encoder->functions.count;
}

static void put_line(struct encoder *encoder, byte_list *message, const struct code_location *at)
{
	const struct function_info *info = &catalog_function(encoder->catalog, at->function)->info;
	byte_list line = { 0 };

	put_number(&line, LINE_FUNCTION,
		   add_function(encoder, info, at->file ? at->file : info->file));
	put_number(&line, LINE_NUMBER, at->line);
	put_message(message, LOCATION_LINE, &line);
	if (info->module && at->line)
		find_mapping(encoder, info)->has_lines = true;
}

/* Inlined functions are further lines of one location, innermost first. Returns the ID. */
static uint64_t add_location(struct encoder *encoder, uint64_t id, const struct code_location *at)
{
	const struct code_location *outermost = frames_outermost(encoder->catalog, at);
	const struct function_info *info =
		&catalog_function(encoder->catalog, outermost->function)->info;
	byte_list message = { 0 };

	if (map_get(&encoder->locations, id))
		return id;
	map_put(&encoder->locations, id, 1);
	put_number(&message, ID, id);
	if (info->module) {
		const struct mapping *mapping = find_mapping(encoder, info);
		uint64_t mapping_id = (uint64_t)(mapping - encoder->mappings.items) + 1;

		put_number(&message, LOCATION_MAPPING, mapping_id);
		put_number(&message, LOCATION_ADDRESS,
			   MAPPING_START(mapping_id) + at->offset % MAPPING_SIZE);
	}
	for (; at != outermost && (encoder->report->profile->frames & FRAMES_INLINE);
	     at = catalog_location(encoder->catalog, at->inlined_at))
		put_line(encoder, &message, at);
	put_line(encoder, &message, outermost);
	put_message(&encoder->profile, PROFILE_LOCATION, &message);
	return id;
}

static uint64_t add_start(struct encoder *encoder, const struct function_info *info)
{
	return add_location(encoder, info->id,
			    &(struct code_location){ .offset = info->offset,
						     .function = info->id,
						     .file = info->file,
						     .line = info->line });
}

/* A frame whose instruction is not known stands at the start of its function. */
static void put_stack(struct encoder *encoder, byte_list *sample, const struct row *row,
		      struct code_place place)
{
	const struct row *rows = encoder->tree->rows.items;
	struct frame_cursor cursor = frame_cursor_at(encoder->catalog, place);

	while (row->function) {
		const struct row *host = row;

		while (host->function && function_is_in(&host->function->info, INLINE_LANGUAGE))
			host = &rows[host->parent];

		const struct code_location *at = frame_cursor_take(&cursor, host);

		put_number(sample, SAMPLE_LOCATION,
			   at ? add_location(encoder, FIRST_INSTRUCTION_ID + at->number, at)
			      : add_start(encoder, &row->function->info));
		/* What was inlined into a split function has had locations of its own by now. */
		if (row->kind == KIND_SPLIT && (encoder->report->profile->frames & FRAMES_INLINE))
			frame_cursor_take(&cursor, &rows[row->parent]);
		row = &rows[at ? host->parent : row->parent];
	}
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

/* The format cannot mark a bound, so a brief trial's count would pass for the whole. */
static uint64_t whole_calls(const struct row *row)
{
	return row->estimate.is_known ? (uint64_t)MIN(row->estimate.calls + 0.5, 0x1p62) : 0;
}

/* Those that are not in a row for a split value. */
static uint64_t own_calls(const struct encoder *encoder, const struct row *row)
{
	const struct table *tree = encoder->tree;
	uint64_t calls = whole_calls(row);

	for (uint32_t i = 0; i < row->child_count; i++) {
		const struct row *child = &tree->rows.items[tree->children[row->first_child + i]];

		if (child->kind == KIND_SPLIT)
			calls = saturating_sub(calls, whole_calls(child));
	}
	return calls;
}

static void add_sample(struct encoder *encoder, const struct row *row, const struct row_part *part,
		       uint64_t calls)
{
	byte_list sample = { 0 };

	if (encoder->is_cpu_only ? !part->cpu_ns : !calls && !part->cpu_ns && !part->wait_ns)
		return;
	put_stack(encoder, &sample, row, part->place);
	if (!encoder->is_cpu_only)
		put_number(&sample, SAMPLE_VALUE, calls);
	put_number(&sample, SAMPLE_VALUE, part->cpu_ns);
	if (!encoder->is_cpu_only)
		put_number(&sample, SAMPLE_VALUE, part->cpu_ns + part->wait_ns);
	if (encoder->report->profile->time == SIZE_BY_WAIT && !encoder->is_cpu_only)
		put_number(&sample, SAMPLE_VALUE, part->wait_ns);
	bytes_append(&sample, encoder->common_labels.items, encoder->common_labels.count);
	if (calls && row->estimate.error > 0 && !encoder->is_cpu_only)
		add_label(encoder, &sample, "calls", "estimated");
	if (encoder->is_in_idle_group)
		bytes_append(&sample, encoder->idle_label.items, encoder->idle_label.count);
	bytes_append(&sample, encoder->owner_labels.items, encoder->owner_labels.count);
	put_message(&encoder->profile, PROFILE_SAMPLE, &sample);
}

/* One for each place that the row was found at, and one for its calls and the rest of its time. */
static void add_samples(struct encoder *encoder, const struct row *row)
{
	struct row_part rest = { .cpu_ns = row->self_cpu_ns,
				 .wait_ns = row->self_ns - row->self_cpu_ns };

	for (uint32_t next = encoder->first_parts[row - encoder->tree->rows.items]; next;
	     next = encoder->next_parts[next - 1]) {
		struct row_part part = encoder->report->profile->places.parts.items[next - 1];

		part.cpu_ns = MIN(part.cpu_ns, rest.cpu_ns);
		part.wait_ns = MIN(part.wait_ns, rest.wait_ns);
		rest.cpu_ns -= part.cpu_ns;
		rest.wait_ns -= part.wait_ns;
		add_sample(encoder, row, &part, 0);
	}
	add_sample(encoder, row, &rest, own_calls(encoder, row));
}

static void link_parts(struct encoder *encoder, const struct profile *profile)
{
	encoder->first_parts = memory_zeroed(profile->tree.rows.count, sizeof(uint32_t));
	encoder->next_parts = memory_zeroed(profile->places.parts.count, sizeof(uint32_t));
	for (uint32_t i = 0; i < profile->places.parts.count; i++) {
		encoder->next_parts[i] = encoder->first_parts[profile->places.parts.items[i].row];
		encoder->first_parts[profile->places.parts.items[i].row] = i + 1;
	}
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
	if (row->function)
		add_samples(encoder, row);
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
	const struct report_subject subject = report_subject(profile);
	bool is_merged = profile->processes.all.count > 1 && !profile->processes.only.number;

	add_string(encoder, "");
	add_types(encoder);
	put_number(&encoder->profile, PROFILE_TIME, run->started_unix_ns + profile->span.start_ns);
	put_number(&encoder->profile, PROFILE_DURATION, profile->span.elapsed_ns);
	add_label(encoder, &encoder->common_labels, "host", run->host);
	/* Samples that are merged over several processes have no one PID. */
	label_process(encoder, subject.name, is_merged ? 0 : subject.pid);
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
				   .catalog = &report->profile->history->catalog,
				   .is_cpu_only = is_cpu_only };

	link_parts(&encoder, report->profile);
	add_header(&encoder, report->profile);
	report_walk(report, &report->profile->tree, add_row, &encoder);
	write_mappings(&encoder);
	write_gzipped(report->out, &encoder.profile);
	free(encoder.first_parts);
	free(encoder.next_parts);
	vec_free(&encoder.mappings);
	vec_free(&encoder.profile);
	vec_free(&encoder.common_labels);
	vec_free(&encoder.idle_label);
	map_free(&encoder.mapping_ids);
	map_free(&encoder.functions);
	map_free(&encoder.locations);
	map_free(&encoder.files);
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
