/* Things that happen to a process while it is traced. Each pause is a point for the test to act. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "harness.h"

#define BREAKPOINT 0xcc

extern char text_start[] __asm__("_init"), text_end[] __asm__("etext");

REAL long counted(long value)
{
	return value + 1;
}

REAL void *count(void *calls)
{
	long sum = 0;

	for (long i = 0; i < (long)calls; i++)
		sum += counted(i);
	return (void *)sum;
}

static int has_breakpoint(void)
{
	return *(volatile unsigned char *)counted == BREAKPOINT;
}

/* The first instruction that the kernel emulates is the call, four bytes in. */
long opens_with_call(long value);
__asm__(".text\n.globl opens_with_call\n.type opens_with_call, @function\n"
	"opens_with_call: .cfi_startproc\n"
	"sub $8, %rsp; .cfi_adjust_cfa_offset 8; call counted\n"
	"add $8, %rsp; .cfi_adjust_cfa_offset -8; ret\n"
	".cfi_endproc\n.size opens_with_call, . - opens_with_call");

static void inspect_call(void)
{
	say("call_is_probed", ((volatile unsigned char *)opens_with_call)[4] == BREAKPOINT);
	say("sum", opens_with_call(1));
}

static void load_twice(const char *path)
{
	for (int round = 0; round < 2; round++) {
		void *library = dlopen(path, RTLD_NOW);

		if (!library)
			exit(3);
		pause_for_test();
		say("sum", ((long (*)(long))dlsym(library, "library_entry"))(10));
		dlclose(library);
		pause_for_test();
	}
}

static void start_threads(int total, int together)
{
	pthread_t threads[64];

	for (int done = 0; done < total; done += together) {
		for (int i = 0; i < together; i++)
			pthread_create(&threads[i], NULL, count, (void *)10);
		for (int i = 0; i < together; i++)
			pthread_join(threads[i], NULL);
	}
}

/* The child waits for its breakpoints to be swept, and says whether they were. */
static void fork_children(void)
{
	int status;

	if (fork() == 0) {
		for (long deadline = now() + 10000 * MS; has_breakpoint() && now() < deadline;)
			count((void *)100);
		count((void *)100);
		_exit(has_breakpoint());
	}
	wait(&status);
	say("child_left_slow", status);
	if (vfork() == 0) {
		count((void *)100);
		_exit(0);
	}
	wait(&status);
	count((void *)7);
}

static void *outlive_main(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	pause_for_test();
	count((void *)25);
	exit(0);
}

/* As tools do that put a program's text on huge pages. */
static void move_text(void)
{
	char *start = text_start - (size_t)text_start % 4096;
	size_t size = ((size_t)(text_end - start) + 4095) / 4096 * 4096;
	void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, start, size);
	mprotect(copy, size, PROT_READ | PROT_EXEC);
	mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start);
}

REAL void never_returns(void)
{
	count((void *)3);
	pause_for_test();
	exit(0);
}

REAL void entered_early(void)
{
	pause_for_test();
	count((void *)5);
	KEEP_FRAME();
}

static void *sleep_for_ever(void *unused)
{
	while (!unused)
		pause();
	return NULL;
}

static void prepare(int argc, char **argv)
{
	pthread_t thread;

	if (is_mode(argc, argv, "main_exits")) {
		pause_for_test();
		pthread_create(&thread, NULL, outlive_main, (void *)pthread_self());
		pthread_exit(NULL);
	}
	if (is_mode(argc, argv, "moved_text"))
		move_text();
	for (long i = 0; is_mode(argc, argv, "idle_threads") && i < strtol(argv[2], NULL, 10); i++)
		pthread_create(&thread, NULL, sleep_for_ever, NULL);
	if (is_mode(argc, argv, "mid_call")) {
		entered_early();
		count((void *)2);
		never_returns();
	}
}

int main(int argc, char **argv)
{
	prepare(argc, argv);
	pause_for_test();
	if (is_mode(argc, argv, "dlopen"))
		load_twice(argv[2]);
	else if (is_mode(argc, argv, "threads"))
		start_threads(200, 20);
	else if (is_mode(argc, argv, "fork"))
		fork_children();
	else if (is_mode(argc, argv, "call"))
		inspect_call();
	else
		say("sum", (long)count((void *)25));
	if (is_mode(argc, argv, "exec"))
		execv(argv[2], argv + 2);
	return 0;
}
