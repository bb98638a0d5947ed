#include "process/space.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "process/maps.h"

#define MAX_VDSO_SIZE (1 << 20)

struct space {
	const struct process *process;
	char *root;
	const string_list *debug_dirs;
	struct module_store *store;
	region_list regions;
	uint64_t unwritable_pages; /* just before the regions were read */
	bool warned_of_maps;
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
	free(space->root);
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

static struct stored_file find_file(struct space *space, const struct mapping *mapping,
				    string_list *warnings)
{
	const struct file_key key = { mapping->device, mapping->inode };
	const struct module_options options = { .root = space->root,
						.debug_dirs = space->debug_dirs,
						.warnings = warnings };
	const struct stored_file *known = module_store_find_file(space->store, key);

	if (known)
		return *known;

	int fd = open_mapping(space, mapping);

	/* The mapping changed since it was listed. The next refresh will see it. */
	if (fd < 0 && (errno == ENOENT || errno == ESRCH))
		return (struct stored_file){ 0 };
	if (fd < 0 && errno != EINVAL)
		vec_push(warnings, string_format("cannot open %s (%s), so its code has no names",
						 mapping->path, strerror(errno)));
	return *module_store_add_file(space->store, key, fd, mapping->path, &options);
}

static struct region make_region(struct space *space, const struct mapping *mapping,
				 string_list *warnings)
{
	struct region region = { .start = mapping->start,
				 .end = mapping->end,
				 .kind = REGION_GENERATED };
	struct stored_file file = { 0 };

	if (text_starts_with(mapping->path, "[uprobes"))
		region.kind = REGION_PROBES;
	else if (mapping->inode || strcmp(mapping->path, "[vdso]") == 0)
		file = find_file(space, mapping, warnings);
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

static void mark_main_module(struct space *space)
{
	int fd = process_open_executable(space->process);
	struct stat wanted, status;

	if (fd < 0)
		return;
	if (fstat(fd, &wanted) == 0) {
		for (size_t i = 0; i < module_store_count(space->store); i++) {
			struct module *module = module_store_at(space->store, i);

			module->is_main = fstat(module->fd, &status) == 0 &&
					  status.st_dev == wanted.st_dev &&
					  status.st_ino == wanted.st_ino;
		}
	}
	close(fd);
}

static bool same_regions(const region_list *a, const region_list *b)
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
	return !space->unwritable_pages ||
	       space->unwritable_pages != process_unwritable_pages(space->process);
}

bool space_refresh(struct space *space, string_list *warnings)
{
	free(space->root);
	space->root = process_root(space->process);
	space->unwritable_pages = process_unwritable_pages(space->process);

	char *text = process_read_file(space->process, "maps"), *rest = text;
	region_list regions = { 0 };

	for (char *line; rest && (line = strsep(&rest, "\n"));) {
		struct mapping mapping;

		if (!maps_parse_line(line, &mapping)) {
			if (*line && !space->warned_of_maps)
				vec_push(warnings,
					 string_format("cannot read the mapping '%.80s', so "
						       "its code has no names",
						       line));
			space->warned_of_maps |= *line != '\0';
		} else if (mapping.executable &&
			   (!regions.count || vec_last(&regions)->end <= mapping.start)) {
			vec_push(&regions, make_region(space, &mapping, warnings));
		}
	}
	free(text);
	/* A process that has exited has no mappings, but its last records still need them. */
	if (!regions.count || same_regions(&regions, &space->regions)) {
		vec_free(&regions);
		return false;
	}
	vec_free(&space->regions);
	space->regions = regions;
	mark_main_module(space);
	return true;
}

const region_list *space_regions(const struct space *space)
{
	return &space->regions;
}

struct module *space_program(const struct space *space)
{
	vec_each(region, &space->regions)
		if (region->module && region->module->is_main)
			return region->module;
	return NULL;
}
