/* Code that runs where a profiler does not expect it. Each mode goes on until it is killed. */
#include "../harness.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#define PAGE 4096UL

extern char etext[];

static REAL void hot(void)
{
	for (int i = 0; i < 1000000; i++)
		KEEP_FRAME();
}

/* As programs do to get huge pages: the same bytes at the same addresses, but of no file. */
static REAL void run_copied_text(void)
{
	char *text = (char *)hot - (uintptr_t)hot % PAGE;
	size_t size = ((size_t)(etext - text) + PAGE - 1) / PAGE * PAGE;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, text, size);
	if (mprotect(copy, size, PROT_READ | PROT_EXEC) ||
	    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text) != text)
		abort();
	for (pause_for_test();;)
		hot();
}

/* Each read is done by a thread of the kernel's, which belongs to this process. */
static void run_ring_worker(void)
{
	static char buffer[1 << 22];
	struct io_uring_params layout = { 0 };
	int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
	char *rings =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *request =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);

	if (ring < 0)
		abort();
	*request = (struct io_uring_sqe){ .opcode = IORING_OP_READ,
					  .flags = IOSQE_ASYNC,
					  .fd = open("/dev/urandom", O_RDONLY),
					  .addr = (uintptr_t)buffer,
					  .len = sizeof(buffer) };
	for (pause_for_test();;) {
		++*(volatile unsigned *)(rings + layout.sq_off.tail);
		syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0);
		++*(volatile unsigned *)(rings + layout.cq_off.head);
	}
}

static void run_copy_of(const char *library, const char *name, long calls)
{
	int from = open(library, O_RDONLY), to = open(name, O_WRONLY | O_CREAT, 0700);

	if (sendfile(to, from, NULL, 1 << 20) <= 0 || close(from) || close(to))
		abort();
	void *handle = dlopen(name, RTLD_NOW);

	((long (*)(long))dlsym(handle, "library_entry"))(calls);
	dlclose(handle);
	unlink(name);
}

/* As a JIT that calls a compiler does: many libraries for a moment each, and then one for good. */
static void run_brief_libraries(const char *library, long seconds)
{
	char name[32];

	pause_for_test();
	for (long i = 0, end = now() + seconds * 1000 * MS; now() < end; i++) {
		snprintf(name, sizeof(name), "./brief%ld.so", i);
		run_copy_of(library, name, 500000);
	}
	run_copy_of(library, "./lasting.so", INT64_MAX);
}

/* As an interpreter does: it goes down through these functions in an order that never repeats. */
static void (*steps[4])(int depth);

#define STEP(name)                                      \
	static REAL void name(int depth)                \
	{                                               \
		if (depth)                              \
			steps[random() % 4](depth - 1); \
		else                                    \
			spin(20 * US);                  \
		KEEP_FRAME();                           \
	}
STEP(add)
STEP(apply)
STEP(branch)
STEP(load)

static void run_new_paths(long seconds)
{
	memcpy(steps, (void (*[])(int)){ add, apply, branch, load }, sizeof(steps));
	pause_for_test();
	for (long end = now() + seconds * 1000 * MS; now() < end;)
		add(80);
	for (;;)
		hot();
}

int main(int argc, char **argv)
{
	if (is_mode(argc, argv, "copied_text"))
		run_copied_text();
	if (is_mode(argc, argv, "ring_worker"))
		run_ring_worker();
	if (is_mode(argc, argv, "brief_libraries"))
		run_brief_libraries(argv[2], strtol(argv[3], NULL, 10));
	if (is_mode(argc, argv, "new_paths"))
		run_new_paths(strtol(argv[2], NULL, 10));
	return 2;
}
