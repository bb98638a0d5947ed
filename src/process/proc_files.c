#include "process/proc_files.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

char *proc_read_file(const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	VEC(char) text = { 0 };
	ssize_t got = 0;

	if (fd < 0)
		return NULL;
	do {
		text.count += (size_t)got;
		vec_reserve(&text, text.count + 4097);
		got = read(fd, text.items + text.count, text.capacity - text.count - 1);
	} while (got > 0);
	close(fd);
	text.items[text.count] = '\0';
	return text.items;
}

uint64_t proc_stat_field(const char *stat, enum stat_field field)
{
	const char *at = stat ? strrchr(stat, ')') : NULL;

	for (int i = 2; at && i < (int)field; i++)
		at = strchr(at + 1, ' ');
	if (!at)
		return 0;
	return field == STAT_STATE ? (uint64_t)at[1] : strtoull(at, NULL, 10);
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

void proc_list_numbers(const char *path, id_list *numbers)
{
	DIR *folder = opendir(path);

	numbers->count = 0;
	if (!folder)
		return;
	for (struct dirent *entry; (entry = readdir(folder));)
		if (isdigit((unsigned char)entry->d_name[0]))
			vec_push(numbers, (uint32_t)strtoul(entry->d_name, NULL, 10));
	closedir(folder);
	vec_sort(numbers, compare_ids);
}
