/* The ring's reader against a made-up ring, and a mailbox that gets no descriptor. */
#include "tests/unit/support/support.h"

#include <bpf/libbpf.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/mailbox.h"
#include "kernel/ring.h"

#define RECORDS 3

/* Positions count records here. Like the kernel's, they start the map's first two pages. */
static struct {
	uint64_t *read;
	uint64_t *reserved;
	bool is_committed[RECORDS];
	ring_buffer_sample_fn deliver;
	void *context;
} fake;

struct ring_buffer *ring_buffer__new(int map_fd, ring_buffer_sample_fn sample_cb, void *ctx,
				     const struct ring_buffer_opts *opts)
{
	(void)map_fd;
	(void)opts;
	fake.deliver = sample_cb;
	fake.context = ctx;
	return (struct ring_buffer *)&fake;
}

void ring_buffer__free(struct ring_buffer *rb)
{
	(void)rb;
}

/* libbpf's stops at a record that is not committed, and returns as it does at the end. */
int ring_buffer__consume(struct ring_buffer *rb)
{
	(void)rb;
	while (*fake.read < *fake.reserved && fake.is_committed[*fake.read]) {
		struct record record = { .time = ++*fake.read };

		if (fake.deliver(fake.context, &record, sizeof(record)) < 0)
			return -1;
	}
	return 0;
}

/* The real one refuses the plain file that stands for the map. */
int epoll_ctl(int epfd, int op, int fd, struct epoll_event *event)
{
	(void)epfd;
	(void)op;
	(void)fd;
	(void)event;
	return 0;
}

static void count_record(void *context, const struct record *record)
{
	assert_int_equal(record->time, ++*(uint64_t *)context);
}

TEST(a_record_that_is_still_being_written_is_not_the_end_of_the_ring)
{
	static struct control control;
	const struct kernel kernel = { .control = &control, .ring_map = memfd_create("ring", 0) };
	size_t page = (size_t)getpagesize();
	uint64_t seen = 0;
	struct error error;

	assert_int_equal(ftruncate(kernel.ring_map, (off_t)(2 * page)), 0);
	fake.read = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, kernel.ring_map, 0);
	fake.reserved = fake.read + page / sizeof(*fake.read);

	struct ring *ring = ring_open(&kernel, count_record, &seen, &error);

	assert_int_equal(ring_drain(ring, 10), RING_EMPTY);
	*fake.reserved = RECORDS;
	fake.is_committed[0] = fake.is_committed[2] = true;
	assert_int_equal(ring_drain(ring, 10), RING_HELD_UP);
	assert_int_equal(ring_drain(ring, 10), RING_HELD_UP);
	assert_int_equal(seen, 1);
	fake.is_committed[1] = true;
	assert_int_equal(ring_drain(ring, 1), RING_HAS_MORE);
	assert_int_equal(ring_drain(ring, 10), RING_EMPTY);
	assert_int_equal(seen, RECORDS);
	ring_close(ring);
	close(kernel.ring_map);
}

TEST(a_mailbox_without_a_descriptor_ends_the_program_and_says_why)
{
	char message[256] = "";
	int ends[2], status;

	assert_int_equal(pipe(ends), 0);
	fflush(stdout);
	if (fork() == 0) {
		struct mailbox mailbox;

		dup2(ends[1], STDERR_FILENO);
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 });
		mailbox_init(&mailbox);
		_exit(0);
	}
	wait(&status);
	close(ends[1]);
	assert_true(read(ends[0], message, sizeof(message) - 1) > 0);
	close(ends[0]);
	assert_true(WIFEXITED(status) && WEXITSTATUS(status) == EXIT_FAILURE);
	assert_non_null(strstr(message, "raise ulimit -n"));
}
