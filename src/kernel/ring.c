#include "kernel/ring.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#define WAKE_SHARE 16 /* the reader is woken when one part in this many of the ring is full */

/* The ring's map starts with a page for each. libbpf 1.1 has no call that reads them. */
enum {
	READ_POSITION,
	WRITE_POSITION,
	POSITIONS
};

struct ring {
	volatile struct control *control;
	struct ring_buffer *buffer;
	_Atomic uint64_t *positions[POSITIONS];
	int wake_fd;
	record_handler *handler;
	void *context;
	size_t records_left;
	bool alarm_has_rung;
};

static int on_record(void *context, void *data, size_t size)
{
	struct ring *ring = context;

	(void)size;
	ring->handler(ring->context, data);
	return --ring->records_left ? 0 : -EINTR;
}

static bool connect_ring(struct ring *ring, int map)
{
	/* Edge-triggered: the ring is readable nearly always, but seldom worth waking for. */
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	ring->wake_fd = epoll_create1(EPOLL_CLOEXEC);
	if (ring->wake_fd < 0 || epoll_ctl(ring->wake_fd, EPOLL_CTL_ADD, map, &event) != 0)
		return false;
	for (int i = 0; i < POSITIONS; i++) {
		void *page = mmap(NULL, sizeof(uint64_t), PROT_READ, MAP_SHARED, map,
				  (off_t)i * getpagesize());

		if (page == MAP_FAILED)
			return false;
		ring->positions[i] = page;
	}
	ring->buffer = ring_buffer__new(map, on_record, ring, NULL);
	return ring->buffer;
}

struct ring *ring_open(const struct kernel *kernel, record_handler *handler, void *context,
		       struct error *error)
{
	struct ring *ring = NEW(struct ring);

	*ring = (struct ring){ .control = kernel->control, .handler = handler, .context = context };
	ring->control->wake_bytes = (uint32_t)(kernel->ring_size / WAKE_SHARE);
	ring->control->wake_hits = UINT64_MAX;
	if (connect_ring(ring, kernel->ring_map))
		return ring;
	error_format(error, "cannot read the kernel's events (%s); raise ulimit -n and ulimit -v",
		     strerror(errno));
	ring_close(ring);
	return NULL;
}

void ring_close(struct ring *ring)
{
	if (!ring)
		return;
	ring_buffer__free(ring->buffer);
	for (int i = 0; i < POSITIONS && ring->positions[i]; i++)
		munmap((void *)ring->positions[i], sizeof(uint64_t));
	close(ring->wake_fd);
	free(ring);
}

int ring_wake_fd(const struct ring *ring)
{
	return ring->wake_fd;
}

enum ring_state ring_drain(struct ring *ring, size_t most_records)
{
	volatile struct control *control = ring->control;
	uint64_t begun = *ring->positions[WRITE_POSITION];
	struct epoll_event event;

	ring->records_left = most_records;
	/* Until a wake-up is taken no other comes, so the ring must be read again after that. */
	for (;;) {
		ring_buffer__consume(ring->buffer);
		if (control->hits >= control->wake_hits) {
			control->wake_hits = UINT64_MAX;
			ring->alarm_has_rung = true;
		}
		if (!ring->records_left)
			return RING_HAS_MORE;
		if (!control->reader_woken)
			return *ring->positions[READ_POSITION] >= begun ? RING_EMPTY : RING_HELD_UP;
		epoll_wait(ring->wake_fd, &event, 1, 0);
		control->reader_woken = 0;
	}
}

void ring_set_alarm(struct ring *ring, uint64_t hits)
{
	ring->alarm_has_rung = false;
	ring->control->wake_hits = hits ? ring->control->hits + hits : UINT64_MAX;
}

void ring_hasten_alarm(struct ring *ring, uint64_t hits)
{
	if (hits && ring->control->hits + hits < ring->control->wake_hits)
		ring->control->wake_hits = ring->control->hits + hits;
}

void ring_expect_forks(struct ring *ring, enum fork_wakes wakes)
{
	ring->control->fork_wakes = wakes;
	if (wakes != WAKE_ALWAYS)
		ring->control->child_wakes = wakes;
}

void ring_set_pick_chance(struct ring *ring, double chance)
{
	ring->control->pick_chance = (uint32_t)(chance * CERTAIN);
}

bool ring_is_filling(const struct ring *ring)
{
	return *ring->positions[WRITE_POSITION] - *ring->positions[READ_POSITION] >
	       2ULL * ring->control->wake_bytes;
}

bool ring_alarm_has_rung(const struct ring *ring)
{
	return ring->alarm_has_rung;
}

struct ring_losses ring_losses(const struct ring *ring)
{
	return (struct ring_losses){ ring->control->lost_probes, ring->control->lost_others };
}
