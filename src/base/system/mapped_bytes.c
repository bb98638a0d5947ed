#include "base/system/mapped_bytes.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_OPEN 64

struct mapped_bytes {
	char *_Atomic start; /* NULL while the slot is free */
	_Atomic size_t size;
};

static struct mapped_bytes slots[MAX_OPEN];
static struct sigaction earlier_action;
static size_t page_size;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	(void)context;
	for (struct mapped_bytes *slot = slots; slot < slots + MAX_OPEN; slot++) {
		char *start = slot->start;
		size_t at = ((uintptr_t)info->si_addr - (uintptr_t)start) & ~(page_size - 1);

		if (start && info->si_code == BUS_ADRERR && at < slot->size &&
		    mmap(start + at, slot->size - at, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1,
			 0) != MAP_FAILED)
			return;
	}
	sigaction(number, &earlier_action, NULL);
	raise(number);
}

/* Each time, because the screen installs a handler of its own when it opens. */
static void catch_bus_errors(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	const struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };
	struct sigaction old;

	pthread_mutex_lock(&lock);
	page_size = (size_t)getpagesize();
	if (sigaction(SIGBUS, &action, &old) == 0 && old.sa_sigaction != on_bus_error)
		earlier_action = old;
	pthread_mutex_unlock(&lock);
}

struct mapped_bytes *mapped_bytes_open(int fd, size_t size)
{
	char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);

	if (start == MAP_FAILED)
		return NULL;
	catch_bus_errors();
	for (struct mapped_bytes *slot = slots; slot < slots + MAX_OPEN; slot++) {
		char *none = NULL;

		if (atomic_compare_exchange_strong(&slot->start, &none, start)) {
			slot->size = size;
			return slot;
		}
	}
	munmap(start, size);
	return NULL;
}

void *mapped_bytes_start(const struct mapped_bytes *mapped)
{
	return mapped->start;
}

void mapped_bytes_close(struct mapped_bytes *mapped)
{
	if (!mapped)
		return;
	munmap(mapped->start, atomic_exchange(&mapped->size, 0));
	mapped->start = NULL;
}
