/*
 * Judges the unwinder against the truth. It single-steps a command's main thread, notes each call,
 * and unwinds at every instruction. It is linked with proftop's own code.
 *
 * Usage: stepper WINDOWS STEPS COMMAND...
 * With 0 windows it steps from the start. Otherwise it lets the command get going, and run at
 * full speed for a few milliseconds before each window. Inside one long function there is nothing
 * to judge, so it adds windows until it has judged as many steps as one has.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "arch/x86_64/instruction.h"
#include "unwind/unwinder.h"

#define MAX_STACK (4 << 20)
#define RED_ZONE 128
#define GAP_US 3000
#define WARM_UP_NS 500000000 /* of the command's CPU time */
#define MAX_SHOWN 10
#define MAX_MORE 10 /* times the windows that were asked for */

struct stepper {
	struct process process;
	struct module_store *modules;
	struct space *space;
	struct unwinder *unwinder;
	uint64_t top;
	VEC(struct frame) calls; /* those made since the window began, outermost first */
	long steps;
	long whole;
	long judged;
	long wrong;
};

static bool is_never_open(const void *context, const struct frame *frame)
{
	(void)context;
	(void)frame;
	return false;
}

static struct stack unwind(struct stepper *stepper, const struct user_regs_struct *r)
{
	static uint8_t bytes[RED_ZONE + MAX_STACK];
	const uint64_t registers[] = { r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp,
				       r->rsi, r->rdi, r->r8,  r->r9,  r->r10, r->r11,
				       r->r12, r->r13, r->r14, r->r15 };
	size_t size = MIN(stepper->top - r->rsp, MAX_STACK);
	const struct stack_patch red_zone = { r->rsp - RED_ZONE, bytes, RED_ZONE };
	const struct stack_copy copy = { .ip = r->rip,
					 .sp = r->rsp,
					 .bases = (const uint64_t[]){ r->rbp, r->rbx },
					 .top = stepper->top,
					 .bytes = bytes + RED_ZONE,
					 .size = size,
					 .registers = registers,
					 .patches = &red_zone,
					 .patch_count = 1 };
	string_list warnings = { 0 };

	process_read(&stepper->process, r->rsp - RED_ZONE, bytes, RED_ZONE + size);

	struct stack stack = unwinder_sample(stepper->unwinder, &copy);

	if (stack.end == STACK_AT_THREAD || !space_refresh(stepper->space, &warnings))
		return stack;
	string_list_free(&warnings);
	unwinder_set_regions(stepper->unwinder, space_regions(stepper->space));
	return unwinder_sample(stepper->unwinder, &copy);
}

/* The frames must be the noted calls, in order. A stub has no frame, so the first may be missing.
 */
static bool agrees(const struct stepper *stepper, const struct stack *stack)
{
	size_t next = stepper->calls.count;
	uint64_t previous = 0;

	for (const struct frame *frame = stack->frames;
	     frame < stack->frames + stack->count && next; frame++) {
		if (!frame->address)
			return stack->end != STACK_AT_THREAD || (!previous && next == 1);
		if (frame->address == previous)
			continue;
		if (!previous && frame->address > stepper->calls.items[next - 1].address && !--next)
			break;
		previous = frame->address;
		next--;
		if (frame->address != stepper->calls.items[next].address ||
		    frame->return_address != stepper->calls.items[next].return_address)
			return false;
	}
	return true;
}

static void show(const struct stepper *stepper, const char *what, uint64_t ip)
{
	const struct region *region = regions_find(space_regions(stepper->space), ip);

	if (region && region->module)
		fprintf(stderr, "%s at %s 0x%lx\n", what, region->module->name, ip - region->bias);
}

static void judge(struct stepper *stepper, const struct user_regs_struct *registers)
{
	struct stack stack = unwind(stepper, registers);

	stepper->steps++;
	stepper->whole += stack.end == STACK_AT_THREAD;
	stepper->judged += stepper->calls.count > 0;
	if (!agrees(stepper, &stack) && stepper->wrong++ < MAX_SHOWN)
		show(stepper, "wrong", registers->rip);
	if (stack.end != STACK_AT_THREAD && stepper->steps - stepper->whole <= MAX_SHOWN)
		show(stepper, "unfinished", registers->rip);
}

/* Returns the signal that stopped it, or 0 once it has ended. */
static int await_stop(pid_t pid)
{
	int status;

	return waitpid(pid, &status, 0) == pid && WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

static bool step_through(struct stepper *stepper, long steps)
{
	pid_t pid = stepper->process.pid;
	struct x86_instruction last = { 0 };
	struct user_regs_struct registers;
	uint8_t code[X86_MAX_LENGTH];

	stepper->calls.count = 0;
	for (long i = 0; i < steps; i++) {
		ptrace(PTRACE_GETREGS, pid, 0, &registers);
		while (stepper->calls.count && vec_last(&stepper->calls)->address <= registers.rsp)
			stepper->calls.count--;
		if (last.flow == X86_CALL)
			vec_push(&stepper->calls, { registers.rsp + ARCH_CALL_PUSH_SIZE,
						    .return_address = last.address + last.length });
		judge(stepper, &registers);
		if (!x86_decode(code,
				process_read(&stepper->process, registers.rip, code, sizeof(code)),
				registers.rip, &last))
			last.flow = X86_NEXT;
		ptrace(PTRACE_SINGLESTEP, pid, 0, 0);
		if (!await_stop(pid))
			return false;
	}
	return true;
}

/* Signals that arrive meanwhile are dropped, so a command's own alarm never ends its work. */
static bool run_for(pid_t pid, unsigned microseconds)
{
	int stop = 0;

	ptrace(PTRACE_CONT, pid, 0, 0);
	usleep(microseconds);
	syscall(SYS_tgkill, pid, pid, SIGSTOP);
	while ((stop = await_stop(pid)) && stop != SIGSTOP)
		ptrace(PTRACE_CONT, pid, 0, 0);
	return stop;
}

static void warm_up(const struct stepper *stepper)
{
	struct timespec used = { 0 };
	clockid_t clock;

	if (clock_getcpuclockid(stepper->process.pid, &clock) != 0)
		return;
	while (used.tv_sec * 1000000000L + used.tv_nsec < WARM_UP_NS &&
	       run_for(stepper->process.pid, GAP_US))
		clock_gettime(clock, &used);
}

static pid_t start(char **command)
{
	pid_t pid = fork();

	if (pid)
		return pid;
	dup2(STDERR_FILENO, STDOUT_FILENO);
	ptrace(PTRACE_TRACEME, 0, 0, 0);
	execvp(command[0], command);
	_exit(127);
}

int main(int argc, char **argv)
{
	struct stepper stepper = { .modules = module_store_create(runtimes),
				   .unwinder = unwinder_create(
					   (struct unwinder_host){ .is_open = is_never_open }) };
	pid_t pid = argc > 3 ? start(argv + 3) : -1;
	struct user_regs_struct registers;
	struct error error;

	if (pid < 0 || !await_stop(pid) || process_open(&stepper.process, pid, &error))
		return 1;
	ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_EXITKILL);
	ptrace(PTRACE_GETREGS, pid, 0, &registers);
	stepper.top = registers.rsp + 8;
	stepper.space = space_create(&stepper.process, NULL, stepper.modules);

	long windows = strtol(argv[1], NULL, 10), steps = strtol(argv[2], NULL, 10);

	if (!windows)
		step_through(&stepper, steps);
	else
		warm_up(&stepper);
	for (long i = 0; i < windows || (stepper.judged < steps && i < MAX_MORE * windows); i++)
		if (!run_for(pid, GAP_US) || !step_through(&stepper, steps))
			break;
	printf("steps %ld\nwhole %ld\njudged %ld\nwrong %ld\n", stepper.steps, stepper.whole,
	       stepper.judged, stepper.wrong);
	return 0;
}
