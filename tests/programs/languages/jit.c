/*
 * A JIT compiler with one piece of code, which is first named "first" and then, in two modes,
 * "other". It has a /tmp of its own, and the mode says what is odd there. A second argument
 * is the time in ms that the code runs for before each of its calls.
 */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "../harness.h"

#define CALLS 10

/* push %rbp; mov %rsp,%rbp; 1: dec %rsi; jnz 1b; call *%rdi; pop %rbp; ret */
static const unsigned char instructions[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xce,
					      0x75, 0xfb, 0xff, 0xd7, 0x5d, 0xc3 };
static void (*code)(void (*callee)(void), long turns);
static char path[64];

REAL void leaf(void)
{
	KEEP_FRAME();
}

static void nothing(void)
{
}

static void check(int status)
{
	if (status != 0)
		abort();
}

static void name_code(const char *file, const char *mode, const char *name, int other_lines)
{
	FILE *map = fopen(file, mode);

	check(!map);
	fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof(instructions), name);
	for (int i = 0; i < other_lines; i++)
		fprintf(map, "%x 10 filler\nnonsense\n", 0x1000 + i * 16);
	check(fclose(map));
}

REAL void run(long ms)
{
	for (long i = 0; i < CALLS; i++) {
		for (long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ms * MS;
		     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
			code(nothing, 100000);
		code(leaf, 1);
	}
	KEEP_FRAME();
}

/* So that a test can wait for as many samples as it needs. */
REAL void run_until_input(void)
{
	while (poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 0) == 0)
		code(nothing, 1000000);
	KEEP_FRAME();
}

static void make_odd(int argc, char **argv)
{
	if (is_mode(argc, argv, "symlink") || is_mode(argc, argv, "hard-link") ||
	    is_mode(argc, argv, "fifo"))
		check(rename(path, "/tmp/other"));
	if (is_mode(argc, argv, "symlink"))
		check(symlink("/tmp/other", path));
	if (is_mode(argc, argv, "hard-link"))
		check(link("/tmp/other", path));
	if (is_mode(argc, argv, "fifo"))
		check(mkfifo(path, 0600));
	if (is_mode(argc, argv, "owner"))
		check(chown(path, 12345, 12345));
	if (is_mode(argc, argv, "huge"))
		check(truncate(path, 2L << 30));
	if (is_mode(argc, argv, "stale"))
		check(utimensat(AT_FDCWD, path, (struct timespec[2]){ { 1, 0 }, { 1, 0 } }, 0));
}

int main(int argc, char **argv)
{
	long ms = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	void *page = mmap(NULL, sizeof(instructions), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check(page == MAP_FAILED);
	code = (__typeof__(code))memcpy(page, instructions, sizeof(instructions));
	check(unshare(CLONE_NEWNS));
	check(mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL));
	check(mount("none", "/tmp", "tmpfs", 0, NULL));
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	name_code(path, "w", is_mode(argc, argv, "escape") ? "\033[2J\377" : "first", 100);
	make_odd(argc, argv);
	pause_for_test();
	run(ms);
	if (is_mode(argc, argv, "append") || is_mode(argc, argv, "rewrite")) {
		pause_for_test();
		name_code(path, is_mode(argc, argv, "append") ? "a" : "w", "other", 100);
		nap(10 * MS);
		run(ms);
		pause_for_test();
	} else {
		run_until_input();
	}
	say("calls", CALLS);
	return 0;
}
