/*
 * Calls that are hot enough to be ended in their callers. "hot_calls MODE" repeats a round of them.
 * Each line of input starts the next stage, and the end of the input ends the run.
 */
#include <poll.h>
#include <setjmp.h>
#include <ucontext.h>

#include "../harness.h"

#define LENGTH (20 * US)
#define FIBER_STACK 65536

static long stage, calls, escapes, ns_inside, outer_calls;
static jmp_buf landing;
static ucontext_t scheduler, fibers[2];
static int running;

extern "C" {

enum {
	RETURN,
	THROW,
	JUMP,
	YIELD,
	CATCH,
	HURRY
};

REAL void work(long what)
{
	calls++;
	if (what == HURRY)
		return;

	long start = now(), before = ns_inside;

	spin(LENGTH);
	escapes += what == THROW || what == JUMP;
	if (what == THROW)
		throw 1;
	if (what == JUMP)
		longjmp(landing, 1);
	if (what == YIELD)
		swapcontext(&fibers[running], &scheduler);
	if (what == CATCH) {
		try {
			throw 1;
		} catch (int) {
		}
	}
	ns_inside = before + now() - start;
}

/* clang-format off */
/* Padding whose last bytes look like an offset to what follows. */
#define LONG_NOP ".byte 0x0f, 0x1f, 0x80, 0, 0, 0, 0\n"
/* The functions are written out, so that no compiler changes what follows each call. */
#define FUNCTION(name, code)                                                         \
	void name(long what, long more);                                             \
	__asm__(".text\n.p2align 8, 0xcc\n" LONG_NOP ".type " #name ", @function\n"  \
		#name ": .cfi_startproc\n" code "\n.cfi_endproc\n"                   \
		".size " #name ", . - " #name "\n.p2align 8, 0xcc")
#define PUSH(name) "push %" #name "; .cfi_adjust_cfa_offset 8;"
#define POP(name) "pop %" #name "; .cfi_adjust_cfa_offset -8;"

FUNCTION(leaf, PUSH(rbx) "call work;" POP(rbx) "ret");
/* Its calls are followed by a call, by a change of the stack, and by a pop and a tail jump. */
FUNCTION(thrice, PUSH(rbx) "mov %rdi, %rbx; call leaf; mov %rbx, %rdi; call leaf;"
	 "sub $8, %rsp; .cfi_adjust_cfa_offset 8;" PUSH(rax)
	 "add $16, %rsp; .cfi_adjust_cfa_offset -16; mov %rbx, %rdi; call leaf;" POP(rbx)
	 "jmp rest");
FUNCTION(rest, "ret");
FUNCTION(once, PUSH(rbx) "call leaf;" POP(rbx) "nop; ret");
/* Unless `more` is set, it jumps past its call. */
FUNCTION(maybe, PUSH(rbx) "test %rsi, %rsi; jz 1f; call rarely; 1: nop;" POP(rbx) "ret");
FUNCTION(rarely, PUSH(rbx) "call work;" POP(rbx) "ret");
/* It calls itself `more` times over. */
FUNCTION(nested, PUSH(rbx) "dec %rsi; js 1f; call nested; jmp 2f; 1: call work; 2:"
	 POP(rbx) "ret");
FUNCTION(nest, PUSH(rbx) "call nested; nop;" POP(rbx) "ret");
FUNCTION(wrapper, "nop; jmp wrapped");
FUNCTION(wrapped, PUSH(rbx) "call work;" POP(rbx) "ret");
FUNCTION(wrap, PUSH(rbx) "call wrapper; nop;" POP(rbx) "ret");
/* The address of `leaf` is nowhere in the file, as if it had come from another module. */
FUNCTION(indirectly, PUSH(rbx) "lea leaf + 1(%rip), %rax; dec %rax; call *%rax;" POP(rbx) "ret");
/* clang-format on */
}

static void run_fiber(void)
{
	for (;;)
		once(YIELD, 0);
}

REAL void run_round(const char *mode, long round)
{
	bool is_odd = round % 2;

	if (!strcmp(mode, "sites") || !strcmp(mode, "hurry")) {
		outer_calls++;
		thrice(*mode == 's' ? RETURN : HURRY, 0);
	} else if (!strcmp(mode, "paced")) {
		if (round % 8)
			spin(LENGTH);
		else
			once(RETURN, 0);
	} else if (!strcmp(mode, "recursion")) {
		nest(RETURN, 3);
	} else if (!strcmp(mode, "tail")) {
		wrap(RETURN, 0);
	} else if (!strcmp(mode, "throw")) {
		try {
			once(is_odd ? THROW : CATCH, 0);
		} catch (int) {
		}
	} else if (!strcmp(mode, "longjmp")) {
		if (!setjmp(landing))
			once(is_odd ? JUMP : RETURN, 0);
	} else if (!strcmp(mode, "fibers")) {
		running = is_odd;
		swapcontext(&scheduler, &fibers[running]);
	} else if (!strcmp(mode, "join")) {
		maybe(RETURN, stage < 2 ? is_odd : round % 64 == 0);
	} else if (!strcmp(mode, "late_jump")) {
		if (!setjmp(landing))
			maybe(stage >= 2 && !escapes ? JUMP : RETURN, 1);
		maybe(RETURN, 0);
	} else {
		(stage >= 2 && is_odd ? indirectly : once)(RETURN, 0);
	}
}

int main(int argc, char **argv)
{
	static char stacks[2][FIBER_STACK];
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
	char byte;

	if (argc < 2)
		return 2;
	for (int i = 0; i < 2; i++) {
		getcontext(&fibers[i]);
		fibers[i].uc_stack = { stacks[i], 0, FIBER_STACK };
		makecontext(&fibers[i], run_fiber, 0);
	}
	say("ready", 1);
	while (read(STDIN_FILENO, &byte, 1) == 1) {
		stage++;
		for (long round = 0; round % 64 || !poll(&input, 1, 1); round++)
			run_round(argv[1], round);
	}
	say("calls", calls);
	say("outer_calls", outer_calls);
	say("escapes", escapes);
	say("ns_inside", ns_inside);
	return 0;
}
