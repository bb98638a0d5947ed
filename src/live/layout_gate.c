#include "live/layout_gate.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define LONGEST_WAIT SECOND
#define MOST_WAITING_BYTES (32 << 20)
#define MOST_FILES 65536

struct known_file {
	bool is_answered;
	struct stored_file stored;
};

struct layout_gate {
	struct gate_listener listener;
	struct map files;      /* to struct known_file */
	struct map unfinished; /* by PID, to the region_list of a layout that is still coming */
	size_t questions;      /* that have not been answered */
	struct map waiting_pids;
	VEC(uint64_t) waiting; /* records, in order */
	uint64_t deadline;
};

struct layout_gate *layout_gate_create(const struct gate_listener *listener)
{
	struct layout_gate *gate = NEW(struct layout_gate);

	gate->listener = *listener;
	return gate;
}

void layout_gate_destroy(struct layout_gate *gate)
{
	map_each(entry, &gate->unfinished)
		vec_free((region_list *)entry->pointer);
	map_free_values(&gate->unfinished);
	map_free_values(&gate->files);
	map_free(&gate->waiting_pids);
	vec_free(&gate->waiting);
	free(gate);
}

static size_t size_of(const struct record *record)
{
	if (record->kind == RECORD_MAPPING)
		return sizeof(struct mapping_record);
	return sizeof(*record) + record->stack_size;
}

static size_t words_of(const struct record *record)
{
	return (size_of(record) + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

static uint64_t key_of(const struct mapped_file *file)
{
	return text_hash((const char *)file, sizeof(*file), 0);
}

/* NULL for memory that is no file's. It asks for a file that is new, or has been written. */
static const struct known_file *find_file(struct layout_gate *gate,
					  const struct mapping_record *mapping)
{
	struct known_file *file = map_get_pointer(&gate->files, key_of(&mapping->file));

	if ((!mapping->file.inode && !mapping->is_vdso) ||
	    (!file && gate->files.count == MOST_FILES))
		return NULL;
	if (file &&
	    (!file->is_answered || file->stored.stamp == module_file_stamp(file->stored.module)))
		return file;
	if (!file) {
		file = NEW(struct known_file);
		map_put_pointer(&gate->files, key_of(&mapping->file), file);
	}
	*file = (struct known_file){ 0 };
	gate->questions++;
	gate->listener.on_new_file(gate->listener.context, mapping);
	return file;
}

/* A file that could not be read is left out, so that samples in it ask for /proc's account. */
static void add_mapping(struct layout_gate *gate, const struct mapping_record *record)
{
	const struct known_file *file = find_file(gate, record);
	const struct mapping mapping = { .start = record->start,
					 .end = record->end,
					 .offset = record->offset,
					 .inode = record->file.inode };
	region_list *regions = map_get_pointer(&gate->unfinished, record->head.pid);

	if (!regions) {
		regions = NEW(region_list);
		map_put_pointer(&gate->unfinished, record->head.pid, regions);
	}
	if ((!file || file->stored.module) && mapping.start < mapping.end &&
	    (!regions->count || vec_last(regions)->end <= mapping.start))
		vec_push(regions, region_of_mapping(&mapping, file ? file->stored
								   : (struct stored_file){ 0 }));
}

static void end_layout(struct layout_gate *gate, uint32_t pid)
{
	region_list *regions = map_get_pointer(&gate->unfinished, pid);

	if (!regions)
		return;

	struct process_layout *layout = process_layout_make((struct process_id){ pid, 0 }, regions);

	gate->listener.on_layout(gate->listener.context, layout);
	map_remove(&gate->unfinished, pid);
	vec_free(regions);
	free(regions);
	free(layout);
}

static void pass(struct layout_gate *gate, const struct record *record)
{
	if (record->kind == RECORD_MAPPING)
		add_mapping(gate, (const struct mapping_record *)record);
	else if (record->kind == RECORD_LAYOUT_END || record->kind == RECORD_PROCESS_END)
		end_layout(gate, record->pid);
	if (record->kind != RECORD_MAPPING && record->kind != RECORD_LAYOUT_END)
		gate->listener.on_record(gate->listener.context, record, size_of(record));
}

static void release(struct layout_gate *gate)
{
	for (size_t at = 0; at < gate->waiting.count;) {
		const struct record *record = (const struct record *)(gate->waiting.items + at);

		pass(gate, record);
		at += words_of(record);
	}
	vec_free(&gate->waiting);
	map_free(&gate->waiting_pids);
	gate->deadline = 0;
}

static bool must_wait(struct layout_gate *gate, const struct record *record)
{
	if (map_get(&gate->waiting_pids, record->pid))
		return true;
	/* A child starts with its parent's layout. */
	if (record->kind == RECORD_PROCESS_START)
		return map_get(&gate->waiting_pids, record->parent);
	if (record->kind != RECORD_MAPPING)
		return false;

	const struct known_file *file = find_file(gate, (const struct mapping_record *)record);

	return file && !file->is_answered &&
	       gate->listener.may_wait(gate->listener.context, record->pid);
}

void layout_gate_take(struct layout_gate *gate, const struct record *record)
{
	/* It would say that nothing has been heard of the threads that wait. */
	if (record->kind == RECORD_SCAN_END && gate->deadline)
		return;
	if (!must_wait(gate, record)) {
		pass(gate, record);
		return;
	}
	if (!gate->deadline)
		gate->deadline = clock_now() + LONGEST_WAIT;
	map_put(&gate->waiting_pids, record->pid, 1);
	vec_reserve(&gate->waiting, gate->waiting.count + words_of(record));
	memcpy(gate->waiting.items + gate->waiting.count, record, size_of(record));
	gate->waiting.count += words_of(record);
	if (gate->waiting.count * sizeof(uint64_t) > MOST_WAITING_BYTES)
		release(gate);
}

void layout_gate_add_file(struct layout_gate *gate, const struct found_file *found)
{
	struct known_file *file = map_get_pointer(&gate->files, key_of(&found->file));

	*file = (struct known_file){ true, found->stored };
	if (!--gate->questions)
		release(gate);
}

bool layout_gate_awaits_files(const struct layout_gate *gate)
{
	return gate->questions;
}

void layout_gate_keep_files(struct layout_gate *gate, struct map *modules)
{
	address_list keys = { 0 };

	map_each(entry, &gate->unfinished)
		regions_put_modules(entry->pointer, modules, 1);
	map_each(entry, &gate->files) {
		const struct module *module = ((struct known_file *)entry->pointer)->stored.module;

		if (module && !map_get(modules, (uintptr_t)module))
			vec_push(&keys, entry->key);
	}
	vec_each(key, &keys) {
		free(map_get_pointer(&gate->files, *key));
		map_remove(&gate->files, *key);
	}
	vec_free(&keys);
}

uint64_t layout_gate_deadline(const struct layout_gate *gate)
{
	return gate->deadline;
}

void layout_gate_check_deadline(struct layout_gate *gate)
{
	if (gate->deadline && clock_now() >= gate->deadline)
		release(gate);
}
