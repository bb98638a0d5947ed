/* Faults in memory, reads a file, sends on a socket, computes and waits, for a given time in ms. */
#include "harness.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#define PAGES 4096
#define PAGE 4096L
#define FILE_SIZE (16 << 20)

static char buffer[1 << 20];

/* It makes no system call, so only samples can tell that its time is the kernel's. */
REAL void touch_pages(char *memory)
{
	for (long i = 0; i < PAGES; i++)
		memory[i * PAGE] = 1;
}

REAL void fault_in(void)
{
	char *memory = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	madvise(memory, PAGES * PAGE, MADV_NOHUGEPAGE);
	touch_pages(memory);
	munmap(memory, PAGES * PAGE);
	KEEP_FRAME();
}

REAL void read_file(int fd)
{
	for (long at = 0; at < 4L * FILE_SIZE; at += sizeof(buffer))
		if (pread(fd, buffer, sizeof(buffer), at % FILE_SIZE) != sizeof(buffer))
			abort();
}

REAL void send_messages(const int *pair)
{
	for (int i = 0; i < 2000; i++)
		if (send(pair[0], buffer, 1000, 0) != 1000 ||
		    recv(pair[1], buffer, 1000, 0) != 1000)
			abort();
}

REAL void compute(void)
{
	for (long i = 0; i < 10000000; i++)
		KEEP_FRAME();
}

REAL void wait_for_input(int fd)
{
	poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, getenv("WAITS_LONG") ? 3000 : 200);
	KEEP_FRAME();
}

static long system_ns(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_stime.tv_sec * 1000 * MS + usage.ru_stime.tv_usec * US;
}

int main(int argc, char **argv)
{
	int fd = memfd_create("file", 0), pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) != 0)
		return 1;
	for (long at = 0; at < FILE_SIZE; at += sizeof(buffer))
		if (write(fd, buffer, sizeof(buffer)) != sizeof(buffer))
			return 1;
	pause_for_test();

	long system_before = system_ns();
	long end = clock_ns(CLOCK_PROCESS_CPUTIME_ID) +
		   (argc > 1 ? strtol(argv[1], NULL, 10) : 500) * MS;

	while (clock_ns(CLOCK_PROCESS_CPUTIME_ID) < end) {
		fault_in();
		read_file(fd);
		send_messages(pair);
		compute();
	}
	wait_for_input(pair[1]);
	say("ns_system", system_ns() - system_before);
	return 0;
}
