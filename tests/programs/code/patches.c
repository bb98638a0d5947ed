/*
 * A program that changes its own code, or the way that it is mapped. Each line of input is a
 * command. After each it calls price() and wrapper() ten times, and says their sum.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>

#include "../harness.h"

#define PAGE 4096
#define JUMP 0xe9
#define BREAKPOINT 0xcc

extern char image_start[] __asm__("__executable_start");

/* Alone on its page. Its probes go on the push, one byte into a hook's jump, and on the ret. */
long price(long value);
__asm__(".text\n.p2align 12\n.globl price\n.type price, @function\n"
	"price: .cfi_startproc\n"
	"cld; push %rbx; .cfi_adjust_cfa_offset 8\n"
	"lea 1(%rdi), %rax; pop %rbx; .cfi_adjust_cfa_offset -8; ret\n"
	".cfi_endproc\n.size price, . - price\n.p2align 12");

REAL long new_price(long value)
{
	return value + 1000;
}

REAL long wrapper(long value)
{
	return price(value * 2);
}

static volatile long traps;

/* Stands in for the push that the breakpoint has replaced. */
static void on_trap(int number, siginfo_t *details, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	(void)number;
	(void)details;
	registers[REG_RSP] -= 8;
	*(greg_t *)registers[REG_RSP] = registers[REG_RBX];
	traps++;
}

static unsigned char saved[5];
static int stays_writable;
static int own_memory = -1; /* once it is open, patches go through it, and no page changes */

static void patch(size_t at, const void *bytes, size_t size)
{
	if (pwrite(own_memory, bytes, size, (off_t)((uintptr_t)price + at)) > 0)
		return;
	mprotect(price, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
	memcpy((char *)price + at, bytes, size);
	if (!stays_writable)
		mprotect(price, PAGE, PROT_READ | PROT_EXEC);
}

static void hook(void)
{
	int32_t distance = (int32_t)((char *)new_price - ((char *)price + 5));
	unsigned char jump[5] = { JUMP };

	memcpy(jump + 1, &distance, sizeof(distance));
	patch(0, jump, sizeof(jump));
}

static void set_own_breakpoint(void)
{
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO },
		  NULL);
	patch(1, &(unsigned char){ BREAKPOINT }, 1);
}

/* The kernel maps a file that is open only for reading as if privately, hence the copy. */
static void share(const char *copy)
{
	int fd = open(copy, O_RDWR);
	off_t offset = (char *)price - image_start;

	if (mmap(price, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED, fd, offset) != price)
		exit(3);
}

static void move_to_anonymous_memory(void)
{
	void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, price, PAGE);
	mprotect(copy, PAGE, PROT_READ | PROT_EXEC);
	mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, price);
}

static void obey(const char *command, const char *own_file)
{
	if (strcmp(command, "save") == 0)
		memcpy(saved, price, sizeof(saved));
	if (strcmp(command, "unhook") == 0)
		patch(0, saved, sizeof(saved));
	stays_writable |= strcmp(command, "stay_writable") == 0;
	if (strcmp(command, "daemon") == 0 && fork() > 0)
		_exit(0);
	if (strcmp(command, "use_proc") == 0)
		own_memory = open("/proc/self/mem", O_RDWR);
	if (strcmp(command, "hook") == 0 || strcmp(command, "hook_and_fork") == 0)
		hook();
	if (strcmp(command, "hook_and_fork") == 0 && fork() == 0)
		_exit(0);
	if (strcmp(command, "writable") == 0)
		mprotect(price, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
	if (strcmp(command, "shared") == 0)
		share(own_file);
	if (strcmp(command, "anonymous") == 0)
		move_to_anonymous_memory();
	if (strcmp(command, "restore") == 0)
		madvise(price, PAGE, MADV_DONTNEED);
	if (strcmp(command, "trap") == 0)
		set_own_breakpoint();
}

int main(int argc, char **argv)
{
	char command[32];

	(void)argc;
	say("ready", 1);
	while (scanf("%31s", command) == 1) {
		long sum = 0;

		obey(command, argv[0]);
		traps = 0;
		for (long i = 0; i < 10; i++)
			sum += price(i) + wrapper(i);
		say("sum", sum + traps);
	}
	return 0;
}
