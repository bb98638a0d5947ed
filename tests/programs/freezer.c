/*
 * Stops proftop in the middle of bursts. Usage: freezer COUNT, and then proftop's PID as a line.
 * While proftop is stopped it makes far more calls than any burst may see, and then reads the
 * kernel's count of hits from proftop's own descriptors. It goes on until COUNT stops have caught
 * a burst, and says the most hits that any register had.
 */
#include "harness.h"

#include <dirent.h>
#include <signal.h>
#include <sys/pidfd.h>

#define LEAVES 5
#define FROZEN_REQUESTS 2000
#define PATIENCE (45000 * MS) /* on a crowded machine, few stops catch a burst */
#define MOST_REGISTERS 4

static volatile long sink;
static long requests;

REAL void leaf(void)
{
	sink++;
}

REAL void request(void)
{
	requests++;
	for (int i = 0; i < LEAVES; i++)
		leaf();
	KEEP_FRAME();
}

static int has_stopped(long pid)
{
	char path[64], status[512] = "";

	snprintf(path, sizeof(path), "/proc/%ld/stat", pid);

	FILE *file = fopen(path, "r");

	if (!file || !fgets(status, sizeof(status), file))
		exit(1);
	fclose(file);
	return strstr(status, ") T ") != NULL;
}

/* Returns how many groups of registers it has. A timer's reading is shorter than a group's. */
static int read_groups(long pid, long *most_hits)
{
	char path[64], name[32];
	int pidfd = pidfd_open((pid_t)pid, 0), groups = 0;

	snprintf(path, sizeof(path), "/proc/%ld/fd", pid);

	DIR *folder = opendir(path);

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		struct {
			long count, armed_ns, hits[MOST_REGISTERS];
		} group = { 0 };

		if (readlinkat(dirfd(folder), entry->d_name, name, sizeof(name)) < 0 ||
		    strncmp(name, "anon_inode:[perf_event]", strlen("anon_inode:[perf_event]")) !=
			    0)
			continue;

		int fd = pidfd_getfd(pidfd, (int)strtol(entry->d_name, NULL, 10), 0);

		groups += read(fd, &group, sizeof(group)) > (long)sizeof(long);
		for (int i = 0; i < MOST_REGISTERS; i++)
			*most_hits = group.hits[i] > *most_hits ? group.hits[i] : *most_hits;
		close(fd);
	}
	if (folder)
		closedir(folder);
	close(pidfd);
	return groups;
}

int main(int argc, char **argv)
{
	long wanted = argc > 1 ? strtol(argv[1], NULL, 10) : 0, caught = 0, most_hits = 0;
	char line[32];

	say("ready", 1);
	if (!fgets(line, sizeof(line), stdin))
		return 1;
	for (long pid = strtol(line, NULL, 10), last = now() + PATIENCE;
	     caught < wanted && now() < last;) {
		for (long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 10 * MS;
		     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
			for (int i = 0; i < 1000; i++)
				request();
		kill((pid_t)pid, SIGSTOP);
		while (!has_stopped(pid))
			nap(100 * US);
		for (int i = 0; i < FROZEN_REQUESTS; i++)
			request();
		/* proftop always keeps one register, on itself. */
		caught += read_groups(pid, &most_hits) > 1;
		kill((pid_t)pid, SIGCONT);
	}
	say("caught", caught);
	say("most_hits", most_hits);
	say("request", requests);
	say("leaf", requests * LEAVES);
	return 0;
}
