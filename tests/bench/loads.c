/*
 * Workloads for the benchmark. "loads MODE FILE" runs until it is killed, and keeps a count of its
 * work in FILE. The other modes print their own timings.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "../programs/harness.h"

#define CHILDREN 200
#define FORKS 2000

static volatile long *progress;

/* A fixed amount of work, so that whatever interrupts it makes it take longer. */
INLINED long churn(long rounds)
{
	long value = 1;

	for (long i = 0; i < rounds; i++)
		__asm__ volatile("imul %0, %0" : "+r"(value));
	return value;
}

/* The quickest of several tries, which is the one that nothing interrupted. */
static long rounds_for(long ns)
{
	long best = 1000 * MS;

	for (int i = 0; i < 50; i++) {
		long start = now();

		churn(100000);

		long took = now() - start;

		best = took < best ? took : best;
	}
	return ns * 100000 / best;
}

/* Written out, so that the benchmark knows where its probes go. */
long tiny(long value);
__asm__(".text\n.p2align 4\n.globl tiny\n.type tiny, @function\ntiny: .cfi_startproc\n"
	"endbr64; push %rbx; .cfi_adjust_cfa_offset 8; lea 1(%rdi), %rax\n"
	"pop %rbx; .cfi_adjust_cfa_offset -8; ret\n.cfi_endproc\n.size tiny, . - tiny");

/* The same without endbr64, so that a probe on its first instruction is emulated. */
long pushing(long value);
__asm__(".text\n.p2align 4\n.globl pushing\n.type pushing, @function\npushing: .cfi_startproc\n"
	"push %rbx; .cfi_adjust_cfa_offset 8; lea 1(%rdi), %rax\n"
	"pop %rbx; .cfi_adjust_cfa_offset -8; ret\n.cfi_endproc\n.size pushing, . - pushing");

REAL void call_pushing(void)
{
	for (;; ++*progress)
		for (long i = 0; i < 100; i++)
			pushing(i);
}

REAL void *call_flat_out(void *unused)
{
	for (;;) {
		for (long i = 0; i < 100; i++)
			tiny(i);
		++*progress;
	}
	return unused;
}

REAL void child(long rounds)
{
	churn(rounds);
}

REAL void parent(long rounds)
{
	for (int i = 0; i < CHILDREN; i++)
		child(rounds);
	KEEP_FRAME();
}

/* Five levels of ten functions, each of which calls all of the next level: 111,110 paths. */
#define BRANCH(name, calls)   \
	REAL void name(void)  \
	{                     \
		calls;        \
		KEEP_FRAME(); \
	}
#define LEVEL(name, calls)     \
	BRANCH(name##0, calls) \
	BRANCH(name##1, calls) \
	BRANCH(name##2, calls) \
	BRANCH(name##3, calls) \
	BRANCH(name##4, calls) \
	BRANCH(name##5, calls) \
	BRANCH(name##6, calls) BRANCH(name##7, calls) BRANCH(name##8, calls) BRANCH(name##9, calls)
#define CALL_LEVEL(name)                                                                         \
	(name##0(), name##1(), name##2(), name##3(), name##4(), name##5(), name##6(), name##7(), \
	 name##8(), name##9())

LEVEL(branch_e, churn(100))
LEVEL(branch_d, CALL_LEVEL(branch_e))
LEVEL(branch_c, CALL_LEVEL(branch_d))
LEVEL(branch_b, CALL_LEVEL(branch_c))
LEVEL(branch_a, CALL_LEVEL(branch_b))

#define STAGE(name)                 \
	REAL void name(long rounds) \
	{                           \
		churn(rounds);      \
	}
STAGE(stage_0)
STAGE(stage_1)
STAGE(stage_2)
STAGE(stage_3)
STAGE(stage_4)

/* Each stage is one cheap call, but every second another does its work in a thousand calls. */
static void run_shifting(void)
{
	static void (*const stages[])(long) = { stage_0, stage_1, stage_2, stage_3, stage_4 };
	const long count = sizeof(stages) / sizeof(*stages), rounds = 1000;

	for (;; ++*progress) {
		long calls = now() / (1000 * MS) % count == *progress % count ? 1000 : 1;

		for (long i = 0; i < calls; i++)
			stages[*progress % count](1000 * rounds / calls);
	}
}

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static void time_parents(long rounds)
{
	long lengths[201];

	for (int i = 0; i < 201; i++) {
		long start = now();

		parent(rounds);
		lengths[i] = now() - start;
	}
	qsort(lengths, 201, sizeof(long), compare);
	say("ns_parent", lengths[100]);
}

static long count_cpu_time(void)
{
	struct rusage children;

	getrusage(RUSAGE_CHILDREN, &children);
	return clock_ns(CLOCK_PROCESS_CPUTIME_ID) +
	       (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1000 * MS +
	       (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * US;
}

/* Forks, and maps a library. The cost is in thousandths of a short loop's median time. */
static void time_forks(int library)
{
	static long loops[FORKS];
	long start = count_cpu_time(), looping = 0;

	for (int i = 0; i < FORKS; i++) {
		if (fork() == 0)
			_exit(0);
		wait(NULL);
		munmap(mmap(NULL, 1 << 20, PROT_READ | PROT_EXEC, MAP_PRIVATE, library, 0),
		       1 << 20);
		loops[i] = now();
		churn(2000);
		loops[i] = now() - loops[i];
		looping += loops[i];
	}
	qsort(loops, FORKS, sizeof(long), compare);
	say("cost", (count_cpu_time() - start - looping) * 1000 / FORKS / loops[FORKS / 2]);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (is_mode(argc, argv, "parents")) {
		long rounds = rounds_for(10 * US);

		time_parents(rounds);
		pause_for_test();
		time_parents(rounds);
		return 0;
	}
	for (int library = open("/lib/x86_64-linux-gnu/libc.so.6", O_RDONLY);
	     is_mode(argc, argv, "bystander"); time_forks(library))
		pause_for_test();
	if (argc < 3)
		return 2;
	progress = mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED,
			open(argv[2], O_RDWR), 0);
	say("ready", 1);
	if (is_mode(argc, argv, "pushing"))
		call_pushing();
	if (is_mode(argc, argv, "shifting"))
		run_shifting();
	for (; is_mode(argc, argv, "paths"); ++*progress)
		CALL_LEVEL(branch_a);
	if (is_mode(argc, argv, "two_threads"))
		pthread_create(&thread, NULL, call_flat_out, NULL);
	call_flat_out(NULL);
	return 0;
}
