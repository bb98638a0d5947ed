#include "binary/source_text.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system/files.h"
#include "base/text.h"

#define MAX_FILE_SIZE (32 << 20)
#define MAX_LINE_LENGTH 400

/* Only as far as its size says, which is 0 for the files of /proc that make a reader wait. */
static char *read_whole(int fd)
{
	struct stat status;
	size_t size = fstat(fd, &status) == 0 ? (size_t)MIN(status.st_size, MAX_FILE_SIZE) : 0;
	char *text = memory_zeroed(size + 1, 1);

	if (size && pread(fd, text, size, 0) < 0)
		*text = '\0';
	close(fd);
	return text;
}

char *source_text_read(pid_t pid, const char *path, uint32_t line)
{
	char *root = string_format("/proc/%d/root", pid);
	int fd = pid ? open_regular_file_in(root, path) : -1;

	free(root);
	if (fd < 0)
		fd = open_regular_file(path);
	if (fd < 0)
		return string_copy("");

	char *whole = read_whole(fd), *at = whole;

	for (uint32_t number = 1; number < line && *at; number++) {
		at += strcspn(at, "\n");
		at += *at == '\n';
	}
	at += strspn(at, " \t");

	size_t length = strcspn(at, "\r\n");

	at[line ? MIN(length, MAX_LINE_LENGTH) : 0] = '\0';
	for (char *tab = at; (tab = strchr(tab, '\t'));)
		*tab = ' ';

	char *text = text_clean(at);

	free(whole);
	return text;
}
