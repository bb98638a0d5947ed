#include "process/copiers.h"

#include "arch/abi.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum sign_place {
	SIGN_MODULE, /* a module's file name */
	SIGN_ARGUMENT,
	SIGN_VARIABLE, /* of the environment, as NAME=VALUE */
};

static const struct {
	enum sign_place place;
	const char *pattern;
	enum copier copier;
} signs[] = {
	{ SIGN_MODULE, "*-" ARCH_DEBIAN_NAME "-linux", COPIER_TRANSLATOR }, /* Valgrind's tools */
	{ SIGN_MODULE, "libdynamorio.so*", COPIER_TRANSLATOR },
	{ SIGN_MODULE, "pinbin", COPIER_TRANSLATOR },
	{ SIGN_ARGUMENT, "--use[-_]largepages=[os][ni]*", COPIER_HUGE_PAGES }, /* on, or silent */
	{ SIGN_VARIABLE, "NODE_OPTIONS=*--use[-_]largepages=[os][ni]*", COPIER_HUGE_PAGES },
	{ SIGN_VARIABLE, "HUGETLB_ELFMAP=*R*", COPIER_HUGE_PAGES },
	{ SIGN_VARIABLE, "LD_PRELOAD=*liblppreload*", COPIER_HUGE_PAGES },
};

static enum copier match(enum sign_place place, const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (signs[i].place == place && fnmatch(signs[i].pattern, text, 0) == 0)
			return signs[i].copier;
	return COPIER_NONE;
}

/* The file of the process's /proc folder has words that each end in a 0. */
static enum copier match_words(const struct process *process, const char *name,
			       enum sign_place place)
{
	char *path = string_format("/proc/%d/%s", process->pid, name), *word = NULL;
	FILE *file = fopen(path, "re");
	enum copier found = COPIER_NONE;
	size_t room = 0;

	while (file && !found && getdelim(&word, &room, '\0', file) > 0)
		found = match(place, word);
	if (file)
		fclose(file);
	free(word);
	free(path);
	return found;
}

enum copier copier_find(const struct process *process, const region_list *regions)
{
	enum copier found = COPIER_NONE;

	vec_each(region, regions)
		if (region->module && !found)
			found = match(SIGN_MODULE, region->module->name);
	if (!found)
		found = match_words(process, "cmdline", SIGN_ARGUMENT);
	return found ? found : match_words(process, "environ", SIGN_VARIABLE);
}
