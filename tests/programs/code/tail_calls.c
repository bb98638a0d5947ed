/* Functions that end in a jump to another, and so are on no stack while that one runs. */
#include <pthread.h>

#include "../harness.h"

#define CALLS 20
#define BREAKPOINT 0xcc

static volatile long sink;

/* The last call of each waits for the test, so that a sample is sure to find it. */
INLINED long work(long round)
{
	if (round == CALLS - 1)
		pause_for_test();
	return round + 1;
}

REAL long get_any(long round)
{
	return work(round);
}

REAL long get_checked(long round)
{
	sink++;
	return get_any(round);
}

/* The only command from which jumps lead to get_any(). */
REAL long get_command(long round)
{
	return get_checked(round);
}

REAL long push_any(long round)
{
	return work(round);
}

/* A stack in push_any() could have come by either of these two. */
REAL long push_left(long round)
{
	return push_any(round);
}

REAL long push_right(long round)
{
	sink++;
	return push_any(round);
}

REAL long ping(long round)
{
	return work(round);
}

/* It is the only function that jumps to ping(), but that is a command too. It is never called. */
REAL long old_ping(long round)
{
	return ping(round);
}

REAL long echo(long round)
{
	return work(round);
}

/* The same, but code takes the address of echo(), and no table has it. */
REAL long old_echo(long round)
{
	return echo(round);
}

long (*volatile forwarded)(long) = ping;

REAL long forward(long round)
{
	return forwarded(round);
}

static struct {
	const char *name;
	long (*run)(long);
} commands[] = { { "get", get_command }, { "left", push_left },	   { "right", push_right },
		 { "ping", ping },	 { "old_ping", old_ping }, { "old_echo", old_echo },
		 { "forward", forward } };

REAL void dispatch(long (*command)(long))
{
	for (long round = 0; round < CALLS; round++)
		sink += command(round);
}

static void *wait_for_test(void *unused)
{
	pause_for_test();
	return unused;
}

/* glibc's pthread_join() is a jump to another of its functions. */
REAL void join_by_stub(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, wait_for_test, NULL);
	sink += pthread_join(thread, NULL);
}

/* Each turn of the loop passes its entry, so tracing it is dear, though its one exit is cheap. */
void count_down(long turns);
__asm__(".text\n.globl count_down\n.type count_down, @function\ncount_down:\n"
	".cfi_startproc\n1: dec %rdi\njnz 1b\nret\n.cfi_endproc\n.size count_down, . - "
	"count_down\n");

REAL void drain(long turns)
{
	count_down(turns);
}

INLINED int has_probe(const void *function, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (((const volatile unsigned char *)function)[i] == BREAKPOINT)
			return 1;
	return 0;
}

INLINED long outlast_callees_probe(void)
{
	const size_t loop_size = 5;
	long calls = 0;

	for (; has_probe(count_down, loop_size); calls++) {
		drain(2000);
		nap(5 * MS);
	}
	for (int i = 0; i < 3 * CALLS; i++, calls++) {
		drain(1);
		nap(5 * MS);
	}
	return calls;
}

int main(int argc, char **argv)
{
	long calls = CALLS;

	pause_for_test();
	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++)
		if (is_mode(argc, argv, commands[i].name))
			dispatch(commands[i].run);
	if (is_mode(argc, argv, "echo"))
		dispatch(echo);
	if (is_mode(argc, argv, "join"))
		join_by_stub();
	if (is_mode(argc, argv, "drain"))
		calls = outlast_callees_probe();
	say("calls", calls);
	return 0;
}
