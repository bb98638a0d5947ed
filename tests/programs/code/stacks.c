/* Calls that leave their stack or skip their return: fibers, signal stacks, longjmp, recursion. */
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include "../harness.h"

#define FIBERS 3
#define FIBER_STACK 65536
#define ROUNDS 20
/* The copies of so many deep stacks fit into proftop's ring, however late it reads them. */
#define LEVELS_PER_STEP 500

static ucontext_t scheduler, contexts[FIBERS];
static void *scheduler_sp, *fiber_sp[FIBERS];
static int current, by_hand, is_stepwise;
static long task_ns, jumper_ns;
static jmp_buf landing;

/* A context switch as fiber libraries write it, with no unwind information. */
void switch_stack(void **save, void *resume);
__asm__(".text\n.globl switch_stack\n.type switch_stack, @function\nswitch_stack:\n"
	"push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
	"mov %rsp, (%rdi); mov %rsi, %rsp\n"
	"pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
	".size switch_stack, . - switch_stack");

REAL void step(void)
{
	spin(200 * US);
}

REAL void task(void)
{
	long start = now();

	step();
	if (by_hand)
		switch_stack(&fiber_sp[current], scheduler_sp);
	else
		swapcontext(&contexts[current], &scheduler);
	step();
	task_ns += now() - start;
}

REAL void fiber(void)
{
	for (int i = 0; i < ROUNDS; i++)
		task();
	if (by_hand)
		switch_stack(&fiber_sp[current], scheduler_sp);
	KEEP_FRAME();
}

REAL void resume(int which)
{
	current = which;
	if (by_hand)
		switch_stack(&scheduler_sp, fiber_sp[which]);
	else
		swapcontext(&scheduler, &contexts[which]);
	KEEP_FRAME();
}

/* The stacks lie side by side, and inside this thread's own. */
REAL void run_fibers(void)
{
	void *stacks[FIBERS][FIBER_STACK / sizeof(void *)] __attribute__((aligned(16)));

	for (int i = 0; i < FIBERS; i++) {
		void **top = stacks[i] + FIBER_STACK / sizeof(void *);

		memset(stacks[i], 0, FIBER_STACK);
		top[-2] = (void *)fiber;
		fiber_sp[i] = top - 8;
		getcontext(&contexts[i]);
		contexts[i].uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = FIBER_STACK };
		contexts[i].uc_link = &scheduler;
		if (!by_hand)
			makecontext(&contexts[i], fiber, 0);
	}
	for (int i = 0; i < FIBERS * (ROUNDS + 1); i++)
		resume(i % FIBERS);
	say("ns_task", task_ns);
}

REAL void handler(int number)
{
	(void)number;
	step();
	KEEP_FRAME();
}

REAL void interrupted(void)
{
	raise(SIGUSR1);
	step();
	KEEP_FRAME();
}

static void run_signals(int flags)
{
	static char room[FIBER_STACK];

	sigaltstack(&(stack_t){ .ss_sp = room, .ss_size = sizeof(room) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	for (int i = 0; i < ROUNDS; i++)
		interrupted();
}

REAL void jumper(int jumps)
{
	jumper_ns += spin(2 * MS);
	if (jumps)
		longjmp(landing, 1);
}

REAL void passed_through(int jumps)
{
	jumper(jumps);
	KEEP_FRAME();
}

REAL void run_jumps(void)
{
	for (volatile int i = 0; i < 3 * ROUNDS; i++) {
		if (!setjmp(landing))
			passed_through((i + 1) % 3); /* the last one returns */
		else
			spin(2 * MS);
		if (i % 6 == 1)
			step();
	}
	say("ns_jumper", jumper_ns);
}

/* A function of its own, so that the frames of the recursion stay small. */
REAL void pause_now_and_then(long depth)
{
	if (is_stepwise && depth % LEVELS_PER_STEP == 0)
		pause_for_test();
}

REAL long descend(long depth)
{
	pause_now_and_then(depth);

	long sum = depth ? descend(depth - 1) : spin(20 * MS) * 0;

	KEEP_FRAME();
	return sum + depth;
}

long pong(long depth);

REAL long ping(long depth)
{
	pause_now_and_then(depth);

	long sum = depth ? pong(depth - 1) : spin(20 * MS) * 0;

	KEEP_FRAME();
	return sum + 1;
}

REAL long pong(long depth)
{
	long sum = ping(depth - 1);

	KEEP_FRAME();
	return sum + 2;
}

static void run_recursion(void)
{
	long start = now();

	say("descend", descend(5000));
	say("ns_descend", now() - start);
	start = now();
	say("ping", ping(4000));
	say("ns_ping", now() - start);
}

int main(int argc, char **argv)
{
	by_hand = is_mode(argc, argv, "by_hand");
	is_stepwise = is_mode(argc, argv, "stepwise");
	if (is_stepwise)
		pause_for_test();
	if (by_hand || is_mode(argc, argv, "ucontext"))
		run_fibers();
	else if (is_mode(argc, argv, "signal") || is_mode(argc, argv, "sigaltstack"))
		run_signals(is_mode(argc, argv, "sigaltstack") ? SA_ONSTACK : 0);
	else if (is_mode(argc, argv, "longjmp"))
		run_jumps();
	else
		run_recursion();
	return 0;
}
