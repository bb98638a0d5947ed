/*
 * Since "mm/usercopy: Detect vmalloc overruns", in Linux 5.19, a copy from user memory to a BPF
 * ring takes vmap_area_lock. If it has interrupted the lock's holder, it spins for ever, and soon
 * every CPU does. "mm: Fix copy_from_user_nofault()" ended that in 6.1.36, 6.3.10 and 6.4.
 */
#include "kernel/kernel_release.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/*
 * Red Hat's 5.14 takes its memory management from later kernels. Which builds have the fault
 * without the fix is not established, so all from 9.2 to 9.5 are taken to.
 */
#define RHEL_9_2_BUILD 284
#define RHEL_9_5_BUILD 503

struct numbers {
	unsigned long major;
	unsigned long minor;
	unsigned long patch;
	unsigned long build; /* the distribution's, after a dash */
};

/* Reads the number after a separator, and moves past both. Returns 0 if they are not there. */
static unsigned long take_number(const char **text, char separator)
{
	char *end;

	if (**text != separator || !isdigit((unsigned char)(*text)[1]))
		return 0;

	unsigned long number = strtoul(*text + 1, &end, 10);

	*text = end;
	return number;
}

static struct numbers parse(const char *text)
{
	char *end;
	struct numbers numbers = { .major = strtoul(text, &end, 10) };

	text = end;
	numbers.minor = take_number(&text, '.');
	numbers.patch = take_number(&text, '.');
	numbers.build = take_number(&text, '-');
	return numbers;
}

/* Debian calls every 6.1 "6.1.0", and gives the true number in the version string. */
static unsigned long true_patch(struct numbers named, const char *version)
{
	const char *debian = strstr(version, " Debian ");

	if (named.patch || !debian)
		return named.patch;

	struct numbers packaged = parse(debian + strlen(" Debian "));

	return packaged.major == named.major && packaged.minor == named.minor ? packaged.patch : 0;
}

bool kernel_release_can_freeze(const char *release, const char *version)
{
	struct numbers named = parse(release);

	/* `setarch --uname-2.6` gives any kernel a number that is too old to run proftop. */
	if (named.major < 4)
		return true;
	if (named.major == 5 && named.minor == 14 && strstr(release, ".el9"))
		return !named.build ||
		       (named.build > RHEL_9_2_BUILD && named.build < RHEL_9_5_BUILD);
	if (named.major != 6)
		return named.major == 5 && named.minor >= 19;
	if (named.minor == 1)
		return true_patch(named, version) < 36;
	if (named.minor == 3)
		return true_patch(named, version) < 10;
	return named.minor < 4;
}
