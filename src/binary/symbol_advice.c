#include "binary/symbol_advice.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system/files.h"
#include "base/text.h"

#define PACKAGE_LISTS "/var/lib/dpkg/info"
#define PACKAGE_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789+-."
#define MAX_ENTRIES 200000
#define MAX_FILE_SIZE (16 << 20)
#define MAX_BYTES_READ (256 << 20)

struct distribution {
	const char *id; /* as in os-release */
	const char *server;
	bool uses_dnf;
};

static const struct distribution distributions[] = {
	{ "debian", "https://debuginfod.debian.net", false },
	{ "ubuntu", "https://debuginfod.ubuntu.com", false },
	{ "fedora", "https://debuginfod.fedoraproject.org", true },
	{ "centos", "https://debuginfod.centos.org", true },
	{ "rhel", NULL, true },
	{ "rocky", NULL, true },
	{ "almalinux", NULL, true },
	{ "arch", "https://debuginfod.archlinux.org", false },
	{ "opensuse-tumbleweed", "https://debuginfod.opensuse.org", false },
};

/* With a newline before it, so that every line has one. The caller frees it. */
static char *read_lines(const char *root, const char *path)
{
	int fd = open_regular_file_in(root, path);
	struct stat status;
	size_t size =
		fd >= 0 && fstat(fd, &status) == 0 ? (size_t)MIN(status.st_size, MAX_FILE_SIZE) : 0;
	char *text = memory_zeroed(size + 2, 1);

	if (size && pread(fd, text + 1, size, 0) > 0)
		*text = '\n';
	if (fd >= 0)
		close(fd);
	return text;
}

static struct distribution find_distribution(const char *root)
{
	char *release = read_lines(root, "/etc/os-release");
	const char *id = strstr(release, "\nID=");
	struct distribution found = { 0 };

	if (id)
		id += strlen("\nID=") + (id[strlen("\nID=")] == '"');
	for (size_t i = 0; id && i < ARRAY_SIZE(distributions); i++)
		if (strspn(id, PACKAGE_LETTERS) == strlen(distributions[i].id) &&
		    text_starts_with(id, distributions[i].id))
			found = distributions[i];
	free(release);
	return found;
}

/* A package may list /lib/x for what is now /usr/lib/x. */
static bool lists_file(const char *list, const char *path)
{
	char *whole = string_format("\n%s\n", path);
	char *older = string_format("\n%s\n", text_starts_with(path, "/usr/") ? path + 4 : path);
	bool is_listed = strstr(list, whole) || strstr(list, older);

	free(whole);
	free(older);
	return is_listed;
}

/* NULL if no Debian package has the file. */
static char *find_package(const char *root, const char *path)
{
	char *folder_path = string_format("%s" PACKAGE_LISTS, root), *package = NULL;
	DIR *folder = opendir(folder_path);
	size_t entries = 0, bytes = 0;

	free(folder_path);
	for (const struct dirent *entry; folder && !package && entries++ < MAX_ENTRIES &&
					 bytes < MAX_BYTES_READ && (entry = readdir(folder));) {
		const char *name = entry->d_name;

		if (!text_ends_with(name, ".list"))
			continue;

		char *list_path = string_format(PACKAGE_LISTS "/%s", name);
		char *list = read_lines(root, list_path);
		size_t length = MIN(strspn(name, PACKAGE_LETTERS), strlen(name) - strlen(".list"));

		bytes += strlen(list);
		if (length && lists_file(list, path))
			package = string_format("%.*s", (int)length, name);
		free(list);
		free(list_path);
	}
	if (folder)
		closedir(folder);
	return package;
}

/* The C library keeps its debug files in the main archive, under an older kind of name. */
static const char *debug_suffix(const char *package)
{
	return strcmp(package, "libc6") == 0 ? "-dbg" : "-dbgsym";
}

char *symbol_advice(const char *root, const char *path)
{
	struct distribution distribution = find_distribution(root);
	bool is_systems = text_starts_with(path, "/usr/") && !text_starts_with(path, "/usr/local/");
	char *package = find_package(root, path), *first;

	if (package)
		first = string_format("install %s%s", package, debug_suffix(package));
	else if (is_systems && distribution.uses_dnf)
		first = string_format("run dnf debuginfo-install on the package of %s", path);
	else if (is_systems && distribution.server)
		first = string_copy("install its debug package");
	else
		return string_copy(
			"keep its symbols, give its debug file with --debug-dir, or name "
			"a server that has it in DEBUGINFOD_URLS");
	free(package);
	if (!distribution.server)
		return first;

	char *both = string_format("%s, or set DEBUGINFOD_URLS=%s", first, distribution.server);

	free(first);
	return both;
}
