/*
 * Threads whose time is hard to place, and that know where it went.
 *
 *   mix [SCALE]  computing, waits of 50 us and waits of 50 ms; SCALE lengthens the first two
 *   huge_frame   a traced call computes under a frame that no stack copy can span
 *   no_tables    the same under code that hides its caller
 *   wrapper      a function that ends in a tail jump
 */
#include <sys/prctl.h>

#include "harness.h"

#define ROUNDS 20

REAL long compute(long ns)
{
	return spin(ns);
}

REAL long wait_briefly(long scale)
{
	return nap(50 * US * scale);
}

REAL long wait_long(void)
{
	return nap(50 * MS);
}

static void run_mix(long scale)
{
	long computing = 0, brief = 0, long_waits = 0;

	prctl(PR_SET_TIMERSLACK, 1);
	for (int round = 0; round < ROUNDS; round++) {
		for (long end = now() + 100 * MS; now() < end;) {
			computing += compute(60 * US * scale);
			brief += wait_briefly(scale);
		}
		long_waits += wait_long();
	}
	say("ns_compute", computing);
	say("ns_wait_briefly", brief);
	say("ns_wait_long", long_waits);
}

REAL void under_huge_frame(void)
{
	char room[3 << 20];

	__asm__ volatile("" : : "r"(room) : "memory");
	compute(10 * MS);
	KEEP_FRAME();
}

/* It keeps its return address in a register, and leaves a frame pointer that leads nowhere. */
void under_no_tables(void);
__asm__(".text\n.globl under_no_tables\n.type under_no_tables, @function\nunder_no_tables:\n"
	"pop %rax; push %rbp; push %r12; mov %rax, %r12; mov $8, %ebp\n"
	"mov $10000000, %edi; call compute\n"
	"mov %r12, %rax; pop %r12; pop %rbp; jmp *%rax\n"
	".size under_no_tables, . - under_no_tables");

REAL void outer(void (*inner)(void))
{
	inner();
	KEEP_FRAME();
}

REAL long wrapper(void)
{
	return compute(MS);
}

int main(int argc, char **argv)
{
	pause_for_test();
	if (is_mode(argc, argv, "mix")) {
		run_mix(argc > 2 ? strtol(argv[2], NULL, 10) : 1);
		return 0;
	}
	if (is_mode(argc, argv, "wrapper"))
		for (;;)
			wrapper();

	long start = now();

	for (int i = 0; i < 2 * ROUNDS; i++)
		outer(is_mode(argc, argv, "huge_frame") ? under_huge_frame : under_no_tables);
	say("ns_outer", now() - start);
	return 0;
}
