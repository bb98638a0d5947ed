/*
 * Has a thousand small functions. For each line of input it calls them all, and says how many have
 * a breakpoint. If the line is a PID, it first ends that process: with SIGTERM, and with SIGKILL as
 * soon as the breakpoints begin to go.
 */
#include <signal.h>

#include "../harness.h"

#define COUNT 1000
#define STRIDE 16
#define BREAKPOINT 0xcc

extern const volatile unsigned char numbered[];
__asm__(".macro define_one\n"
	".p2align 4\n.globl numbered_\\@\n.type numbered_\\@, @function\n"
	"numbered_\\@: .cfi_startproc; ret; .cfi_endproc\n.size numbered_\\@, 1\n"
	".endm\n"
	".text\n.p2align 4\nnumbered:\n.rept 1000\ndefine_one\n.endr");

static long count_breakpoints(void)
{
	long count = 0;

	for (long i = 0; i < COUNT; i++)
		count += numbered[i * STRIDE] == BREAKPOINT;
	return count;
}

int main(void)
{
	char line[32];

	say("ready", 1);
	while (fgets(line, sizeof(line), stdin)) {
		pid_t pid = (pid_t)strtol(line, NULL, 10);
		long before = count_breakpoints();

		if (pid > 0 && before && kill(pid, SIGTERM) == 0) {
			while (count_breakpoints() == before)
				continue;
			kill(pid, SIGKILL);
		}
		for (long i = 0; i < COUNT; i++)
			((void (*)(void))(unsigned long)(numbered + i * STRIDE))();
		say("breakpoints", count_breakpoints());
	}
	return 0;
}
