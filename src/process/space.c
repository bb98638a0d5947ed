#include "process/space.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/system/files.h"
#include "base/text.h"
#include "process/maps.h"

/*
 * A compiler can make, load and unload hundreds of libraries in a second. Reading them would cost
 * more than the budget, and each would be taken for the next ones at its address. So once this many
 * have lately gone as soon as they came, a new one is read only if it stays.
 */
#define MOST_BRIEF_FILES 10
#define BRIEF_LIFE (300 * MILLISECOND)
#define FORGIVEN_PER_SECOND 0.5
#define MOST_SEGMENT_GAP (2 << 20)
#define COMPARED_BYTES 16
#define MAX_VDSO_SIZE (1 << 20)

struct space {
	const struct process *process;
	char *root;
	const string_list *debug_dirs;
	struct module_store *store;
	region_list regions;
	struct module *program;
	struct module *loader;
	/* To struct file_key, by a hash of the mapping: from this refresh, and the one before. */
	struct map files;
	struct map earlier_files;
	struct map first_seen; /* by a hash of the mapping, in nanoseconds */
	double brief_files;
	uint64_t refreshed_at;
	bool has_skipped;	   /* the last refresh left a file out */
	uint64_t unwritable_pages; /* just before the regions were read */
	bool warned_of_maps;
	bool warned_of_files;
};

const struct region *regions_find(const region_list *regions, uint64_t address)
{
	size_t low = 0, high = regions->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct region *region = &regions->items[middle];

		if (address < region->start)
			high = middle;
		else if (address >= region->end)
			low = middle + 1;
		else
			return region;
	}
	return NULL;
}

size_t regions_read_constant(const region_list *regions, uint64_t address, void *to, size_t size)
{
	vec_each(region, regions) {
		if (!region->module)
			continue;
		vec_each(segment, &region->module->segments) {
			uint64_t within = address - region->bias - segment->address;

			if (segment->writable || within >= segment->size)
				continue;
			size = MIN(size, segment->size - within);
			return module_read(region->module, address - region->bias, to, size) ? size
											     : 0;
		}
	}
	return 0;
}

struct space *space_create(const struct process *process, const string_list *debug_dirs,
			   struct module_store *store)
{
	struct space *space = NEW(struct space);

	space->process = process;
	space->debug_dirs = debug_dirs;
	space->store = store;
	return space;
}

void space_destroy(struct space *space)
{
	if (!space)
		return;
	map_free(&space->first_seen);
	free(space->root);
	map_free_values(&space->files);
	vec_free(&space->regions);
	free(space);
}

static int copy_vdso(const struct space *space, const struct mapping *mapping)
{
	size_t size = MIN(mapping->end - mapping->start, MAX_VDSO_SIZE);
	void *image = memory_zeroed(size, 1);
	int fd = memfd_create("vdso", MFD_CLOEXEC);

	size = process_read(space->process, mapping->start, image, size);
	if (fd >= 0 && write(fd, image, size) != (ssize_t)size) {
		close(fd);
		fd = -1;
	}
	free(image);
	return fd;
}

/* map_files reaches the very file that is mapped, even if it has been deleted or replaced. */
static int open_mapping(const struct space *space, const struct mapping *mapping)
{
	struct stat status;

	if (!mapping->inode)
		return copy_vdso(space, mapping);

	int fd = process_open_mapped(space->process, mapping->start, mapping->end);

	if (fd >= 0 || errno != EPERM)
		return fd;
	/* It needs a capability that listing a process of one's own should not. */
	fd = open_regular_file_in(space->root, mapping->path);
	if (fd >= 0 && (fstat(fd, &status) != 0 || status.st_ino != mapping->inode)) {
		close(fd);
		fd = -1;
	}
	errno = EPERM;
	return fd;
}

/*
 * Between the listing and the opening, the process can map another file at the same addresses.
 * Inode numbers alone do not tell: btrfs repeats them in each subvolume, whose device the listing
 * does not give, and overlayfs has numbers of its own.
 */
static bool is_listed_file(int fd, const struct stat *status, const struct mapping *mapping)
{
	char path[PATH_MAX];

	if (status->st_ino == mapping->inode &&
	    (maps_device(major(status->st_dev), minor(status->st_dev)) == mapping->device ||
	     strchr(mapping->path, '\\'))) /* the listing escapes newlines */
		return true;

	ssize_t length = readlink(descriptor_path(fd).text, path, sizeof(path) - 1);

	path[MAX(length, 0)] = '\0';
	maps_trim_path(path);
	return strcmp(path, mapping->path) == 0;
}

/* NULL if the mapping has changed since it was listed. The next refresh will see it. */
static const struct stored_file *load_file(struct space *space, const struct mapping *mapping,
					   struct file_key *key, string_list *warnings)
{
	const struct module_options options = { .root = space->root,
						.debug_dirs = space->debug_dirs,
						.warnings = warnings };
	int fd = open_mapping(space, mapping), cause = errno;
	struct stat status;

	*key = (struct file_key){ mapping->device, mapping->inode };
	if (fd < 0 && (cause == ENOENT || cause == ESRCH))
		return NULL;
	if (fd >= 0 && mapping->inode) {
		if (fstat(fd, &status) != 0 || !is_listed_file(fd, &status, mapping)) {
			close(fd);
			return NULL;
		}
		*key = (struct file_key){ maps_device(major(status.st_dev), minor(status.st_dev)),
					  status.st_ino };
	}

	const struct stored_file *known = module_store_find_file(space->store, *key);

	if (known && fd >= 0)
		close(fd);
	if (known)
		return known;
	if (fd < 0 && cause != EINVAL)
		vec_push(warnings, string_format("cannot open %s (%s), so its code has no names",
						 mapping->path, strerror(cause)));
	return module_store_add_file(space->store, *key, fd, mapping->path, &options);
}

static bool is_young(const struct space *space, uint64_t listing)
{
	return space->refreshed_at < map_get(&space->first_seen, listing) + BRIEF_LIFE;
}

static void count_brief_files(struct space *space)
{
	bool has_any = false;

	/* An exec replaces all files at once, so one refresh counts for one at most. */
	map_each(entry, &space->earlier_files)
		has_any |= !map_get(&space->files, entry->key) && is_young(space, entry->key);
	space->brief_files = fmin(space->brief_files + has_any, 2 * MOST_BRIEF_FILES);
}

/*
 * NULL if it is not to be read just now. A mapping that is listed just as it was last time is of
 * the same file, and is not opened.
 */
static const struct stored_file *find_file(struct space *space, const struct mapping *mapping,
					   string_list *warnings)
{
	const uint64_t numbers[] = { mapping->start, mapping->device, mapping->inode };
	uint64_t listing = text_hash(mapping->path, strlen(mapping->path),
				     text_hash((const char *)numbers, sizeof(numbers), 0));
	const struct file_key *before = map_get_pointer(&space->earlier_files, listing);
	const struct stored_file *file =
		before && (before->device || before->inode || !mapping->inode)
			? module_store_find_file(space->store, *before)
			: NULL;
	struct file_key key = file ? *before : (struct file_key){ 0 };

	if (!map_get(&space->first_seen, listing))
		map_cache(&space->first_seen, listing, space->refreshed_at);
	bool must_wait = space->brief_files > MOST_BRIEF_FILES && is_young(space, listing);

	if (!file && !must_wait)
		file = load_file(space, mapping, &key, warnings);
	space->has_skipped |= !file && must_wait;
	if (!map_get_pointer(&space->files, listing))
		map_put_pointer(&space->files, listing, memory_copy(&key, sizeof(key)));
	return file;
}

struct region region_of_mapping(const struct mapping *mapping, struct stored_file file)
{
	struct region region = { .start = mapping->start,
				 .end = mapping->end,
				 .kind = REGION_GENERATED };

	if (!file.module)
		return region;
	vec_each(segment, &file.module->segments) {
		if (segment->executable && mapping->offset < segment->offset + segment->size &&
		    segment->offset < mapping->offset + (mapping->end - mapping->start)) {
			region.kind = REGION_MODULE;
			region.module = file.module;
			region.inode = mapping->inode;
			region.file_stamp = file.stamp;
			region.bias = mapping->start - mapping->offset + segment->offset -
				      segment->address;
			break;
		}
	}
	return region;
}

/* A library that was unloaded before it could be opened has no module either, but is no copy. */
static bool is_anonymous(const struct mapping *mapping)
{
	return !mapping->inode || text_starts_with(mapping->path, "/anon_hugepage");
}

/*
 * A program can copy its code into other memory at the same addresses, to get huge pages. The
 * mapping before that is then still its file's, and tells where the code would have been.
 */
static void find_original(struct space *space, const struct mapping *before, struct region *region,
			  string_list *warnings)
{
	const struct stored_file *file =
		before->inode && !before->writable &&
				region->start - before->end <= MOST_SEGMENT_GAP
			? find_file(space, before, warnings)
			: NULL;
	uint8_t live[COMPARED_BYTES], stored[COMPARED_BYTES];

	if (!file || !file->module)
		return;
	vec_each(segment, &file->module->segments) {
		uint64_t bias = before->start - before->offset + segment->offset - segment->address;
		const struct segment *code =
			module_code_segment(file->module, region->start - bias);

		if (before->offset < segment->offset + segment->size && code &&
		    module_read(file->module, region->start - bias, stored, sizeof(stored)) &&
		    process_read(space->process, region->start, live, sizeof(live)) ==
			    sizeof(live) &&
		    memcmp(live, stored, sizeof(live)) == 0) {
			*region = (struct region){ region->start, region->end,	  bias,
						   file->module,  before->inode,  file->stamp,
						   REGION_MODULE, .is_copy = true };
			return;
		}
	}
}

static void add_region(struct space *space, const struct mapping *mapping,
		       const struct mapping *before, region_list *regions, string_list *warnings)
{
	bool has_file = mapping->inode || strcmp(mapping->path, "[vdso]") == 0;
	const struct stored_file *file = has_file ? find_file(space, mapping, warnings) : NULL;
	struct region region = region_of_mapping(mapping, file ? *file : (struct stored_file){ 0 });

	if (text_starts_with(mapping->path, "[uprobes"))
		region.kind = REGION_PROBES;
	else if (region.kind == REGION_GENERATED && is_anonymous(mapping))
		find_original(space, before, &region, warnings);
	if (file || !has_file || region.module)
		vec_push(regions, region);
}

static struct module *find_executable(const struct space *space, const struct stat *wanted)
{
	struct stat status;

	vec_each(region, &space->regions)
		if (region->module && fstat(region->module->fd, &status) == 0 &&
		    status.st_dev == wanted->st_dev && status.st_ino == wanted->st_ino)
			return region->module;
	return NULL;
}

/* When the loader is run as a command, the program is a file that it maps later. */
static void find_program(struct space *space)
{
	int fd = process_open_executable(space->process);
	struct stat wanted;
	bool is_known = fd >= 0 && fstat(fd, &wanted) == 0;

	if (fd >= 0)
		close(fd);
	if (!is_known)
		return;

	struct module *executable = find_executable(space, &wanted), *program = executable;

	space->loader = executable && !executable->dynamic.is_program &&
					module_find_global(executable, LOADER_HOOK)
				? executable
				: NULL;
	if (space->loader)
		program = NULL;
	vec_each(region, &space->regions)
		if (space->loader && !program && region->module &&
		    region->module->dynamic.is_program)
			program = region->module;
	space->program = program;
	if (program)
		program->is_main = true;
}

void regions_put_modules(const region_list *regions, struct map *modules, uint64_t value)
{
	vec_each(region, regions)
		if (region->module)
			map_put(modules, (uintptr_t)region->module, value);
}

bool regions_are_equal(const region_list *a, const region_list *b)
{
	for (size_t i = 0; i < a->count && a->count == b->count; i++)
		if (a->items[i].start != b->items[i].start || a->items[i].end != b->items[i].end ||
		    a->items[i].bias != b->items[i].bias ||
		    a->items[i].module != b->items[i].module)
			return false;
	return a->count == b->count;
}

bool space_seems_changed(const struct space *space)
{
	return !space->unwritable_pages || space->has_skipped ||
	       space->unwritable_pages != process_unwritable_pages(space->process);
}

bool space_refresh(struct space *space, string_list *warnings)
{
	free(space->root);
	space->root = process_root(space->process);
	space->unwritable_pages = process_unwritable_pages(space->process);

	char *text = process_read_file(space->process, "maps"), *rest = text;
	region_list regions = { 0 };
	struct mapping before = { 0 };

	space->brief_files = fmax(
		space->brief_files -
			FORGIVEN_PER_SECOND * (double)(clock_now() - space->refreshed_at) / SECOND,
		0);
	space->refreshed_at = clock_now();
	space->has_skipped = false;
	space->earlier_files = space->files;
	space->files = (struct map){ 0 };
	for (char *line; rest && (line = strsep(&rest, "\n"));) {
		struct mapping mapping = { 0 };

		if (!maps_parse_line(line, &mapping)) {
			if (*line && !space->warned_of_maps)
				vec_push(warnings,
					 string_format("cannot read the mapping '%.80s', so "
						       "its code has no names",
						       line));
			space->warned_of_maps |= *line != '\0';
			continue;
		}
		if (mapping.executable &&
		    (!regions.count || vec_last(&regions)->end <= mapping.start)) {
			add_region(space, &mapping, &before, &regions, warnings);
		}
		before = mapping;
	}
	free(text);
	count_brief_files(space);
	map_free_values(&space->earlier_files);
	if (space->has_skipped && !space->warned_of_files)
		vec_push(warnings,
			 string_format(
				 "process %d loads new files too fast to read them all, so brief "
				 "ones are [unknown code]; those that stay still get their names",
				 space->process->pid));
	space->warned_of_files |= space->has_skipped;
	/* A process that has exited has no mappings, but its last records still need them. */
	if (!regions.count || regions_are_equal(&regions, &space->regions)) {
		vec_free(&regions);
		return false;
	}
	vec_free(&space->regions);
	space->regions = regions;
	find_program(space);
	return true;
}

const region_list *space_regions(const struct space *space)
{
	return &space->regions;
}

struct module *space_program(const struct space *space)
{
	return space->program;
}

struct module *space_loader(const struct space *space)
{
	return space->loader;
}
