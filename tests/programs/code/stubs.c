/* Calls that spend their time where a stack is hard to follow: in stubs, and in bare assembly. */
#include "../harness.h"

#include <link.h>
#include <sys/mman.h>

#define CALLS 50000
#define MAX_SLOTS 64

/* Neither has unwind information or a frame pointer. The second has no symbol of a function. */
__asm__(".text\n"
	".type bare, @function\n"
	"bare:	mov $1000, %eax\n"
	"1:	dec %eax\n"
	"	jnz 1b\n"
	"	ret\n"
	".size bare, . - bare\n"
	"nameless: mov $1000, %eax\n"
	"1:	dec %eax\n"
	"	jnz 1b\n"
	"	ret\n"
	"nameless_end:\n");

#define HIDDEN __attribute__((visibility("hidden")))

HIDDEN long bare(void);
HIDDEN long nameless(void);
HIDDEN extern const char nameless_end[];

static long (*generated)(void);

REAL long to_stub(const char *text)
{
	return strtol(text, NULL, 10);
}

REAL long to_bare(void)
{
	return bare();
}

REAL long over_nameless(void)
{
	return nameless() + 1;
}

REAL long over_generated(void)
{
	return generated() + 1;
}

static void generate(void)
{
	size_t size = (size_t)(nameless_end - (const char *)nameless);
	void *code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (code == MAP_FAILED)
		abort();
	generated = memcpy(code, nameless, size);
}

/* Calls to_stub() once. Returns the GOT slot that this bound, if any, and what it held before. */
static volatile long *bind_stub(long *unbound)
{
	volatile long *slots = NULL;
	long before[MAX_SLOTS];
	size_t count = 0;

	for (const Elf64_Dyn *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++) {
		/* The first three slots are the dynamic linker's own. */
		if (entry->d_tag == DT_PLTGOT)
			slots = (long *)entry->d_un.d_ptr + 3;
		if (entry->d_tag == DT_PLTRELSZ)
			count = entry->d_un.d_val / sizeof(Elf64_Rela);
	}
	if (!slots || count > MAX_SLOTS)
		abort();
	for (size_t i = 0; i < count; i++)
		before[i] = slots[i];
	to_stub("1");
	for (size_t i = 0; i < count; i++) {
		*unbound = before[i];
		if (slots[i] != before[i])
			return &slots[i];
	}
	return NULL;
}

int main(void)
{
	long sum = 0, unbound = 0;
	volatile long *slot = bind_stub(&unbound);

	/* Asking for the frame's address makes the compiler keep a frame pointer. */
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
	generate();
	pause_for_test();
	for (int i = 0; i < CALLS; i++) {
		if (slot)
			*slot = unbound;
		sum += to_stub("1") + to_bare() + over_nameless() + over_generated();
	}
	say("rebinds", slot != NULL);
	say("sum", sum);
	say("calls", CALLS);
	return 0;
}
