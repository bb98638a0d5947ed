/*
 * Stands for another uprobe tool: counts one instruction's hits in one process, until its own
 * input closes. Usage: other_tracer uprobe|uretprobe PID FILE OFFSET
 */
#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "harness.h"

static unsigned read_uprobe_type(void)
{
	FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "re");
	char line[32];

	if (!file || !fgets(line, sizeof(line), file))
		exit(1);
	fclose(file);
	return (unsigned)strtoul(line, NULL, 10);
}

int main(int argc, char **argv)
{
	long pid = argc == 5 ? strtol(argv[2], NULL, 10) : 0, hits;

	if (pid <= 0)
		return 2;

	struct perf_event_attr probe = { .size = sizeof(probe),
					 .type = read_uprobe_type(),
					 .config = is_mode(argc, argv, "uretprobe"),
					 .uprobe_path = (uintptr_t)argv[3],
					 .probe_offset = strtoul(argv[4], NULL, 0) };
	int fd = (int)syscall(SYS_perf_event_open, &probe, pid, -1, -1, 0);

	if (fd < 0)
		return 1;
	pause_for_test();
	if (read(fd, &hits, sizeof(hits)) != sizeof(hits))
		return 1;
	say("hits", hits);
	return 0;
}
