#include "binary/debug_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <string.h>
#include <unistd.h>

#include "base/system/files.h"

#define SYSTEM_DIR "/usr/lib/debug"
#define MAX_EMBEDDED_SIZE ((size_t)256 << 20)
#define MAX_CHECKSUM_SIZE ((off_t)4 << 30)

struct search {
	const struct module *module;
	const struct module_options *options;
	const char *link;  /* the .gnu_debuglink name, or NULL */
	int folder_length; /* of the module's path, up to its last slash */
	int fd;
};

static bool has_checksum(int fd, uint32_t expected)
{
	uint8_t block[16384];
	uint32_t checksum = 0;
	ssize_t got = 1;

	for (off_t at = 0; got > 0 && at < MAX_CHECKSUM_SIZE; at += got) {
		got = pread(fd, block, sizeof(block), at);
		if (got > 0)
			checksum = lzma_crc32(block, (size_t)got, checksum);
	}
	return got == 0 && checksum == expected;
}

bool debug_file_matches(const struct module *module, int fd)
{
	char build_id[BUILD_ID_TEXT_SIZE] = "";
	GElf_Word checksum;

	if (!module->build_id[0])
		return dwelf_elf_gnu_debuglink(module->elf, &checksum) &&
		       has_checksum(fd, checksum);

	Elf *elf = elf_file_open(fd);

	if (elf)
		elf_file_build_id(elf, build_id);
	elf_end(elf);
	return strcmp(build_id, module->build_id) == 0;
}

/* Frees the path. */
static void try_path(struct search *search, bool in_target, char *path)
{
	int fd = -1;

	if (search->fd < 0)
		fd = in_target ? open_regular_file_in(search->options->root, path)
			       : open_regular_file(path);
	if (fd >= 0 && debug_file_matches(search->module, fd)) {
		search->fd = fd;
	} else if (fd >= 0) {
		vec_push(search->options->warnings,
			 string_format("%s is from another build of %s, so it is not used", path,
				       search->module->name));
		close(fd);
	}
	free(path);
}

static void try_build_id(struct search *search, bool in_target, const char *folder)
{
	const char *id = search->module->build_id;

	if (strlen(id) > 2)
		try_path(search, in_target,
			 string_format("%s/.build-id/%.2s/%s.debug", folder, id, id + 2));
}

static void try_link(struct search *search, bool in_target, const char *prefix, const char *infix)
{
	if (search->link)
		try_path(search, in_target,
			 string_format("%s%.*s%s%s", prefix, search->folder_length,
				       search->module->path, infix, search->link));
}

int debug_file_find(const struct module *module, const struct module_options *options)
{
	GElf_Word checksum;
	struct search search = {
		.module = module,
		.options = options,
		.link = dwelf_elf_gnu_debuglink(module->elf, &checksum),
		.folder_length = (int)(module->name - module->path),
		.fd = -1,
	};

	/* The target wrote this name, and it is about to be used outside the target's root. */
	if (search.link && strchr(search.link, '/'))
		search.link = NULL;
	if (options->debug_dirs) {
		vec_each(folder, options->debug_dirs) {
			try_build_id(&search, false, *folder);
			try_link(&search, false, *folder, "");
			if (search.link)
				try_path(&search, false,
					 string_format("%s/%s", *folder, search.link));
			try_path(&search, false,
				 string_format("%s/%s.debug", *folder, module->name));
		}
	}
	if (options->root) {
		try_build_id(&search, true, SYSTEM_DIR);
		if (search.link && strcmp(search.link, module->name) != 0)
			try_link(&search, true, "", "");
		try_link(&search, true, "", ".debug/");
		try_link(&search, true, SYSTEM_DIR, "");
	}
	try_build_id(&search, false, SYSTEM_DIR);
	return search.fd;
}

bool debug_file_unpack_embedded(Elf *elf, byte_list *image)
{
	struct reader packed = elf_file_read(elf, ".gnu_debugdata");
	lzma_stream stream = LZMA_STREAM_INIT;

	if (!packed.size)
		return false;

	lzma_ret status = lzma_stream_decoder(&stream, MAX_EMBEDDED_SIZE, 0);

	stream.next_in = packed.bytes;
	stream.avail_in = packed.size;
	while (status == LZMA_OK && image->count < MAX_EMBEDDED_SIZE) {
		vec_reserve(image, image->count + 65536);
		stream.next_out = image->items + image->count;
		stream.avail_out = image->capacity - image->count;
		status = lzma_code(&stream, LZMA_FINISH);
		image->count = stream.total_out;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}
