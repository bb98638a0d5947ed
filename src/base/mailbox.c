#include "base/mailbox.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

void mailbox_init(struct mailbox *mailbox)
{
	*mailbox = (struct mailbox){ .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
	/* As with memory, ending is safe for the target. Going on would leave a thread deaf. */
	if (mailbox->fd < 0)
		errx(EXIT_FAILURE, "cannot make a queue (%s); raise ulimit -n", strerror(errno));
	pthread_mutex_init(&mailbox->lock, NULL);
}

void mailbox_destroy(struct mailbox *mailbox)
{
	close(mailbox->fd);
	vec_free(&mailbox->messages);
	pthread_mutex_destroy(&mailbox->lock);
}

void mailbox_post(struct mailbox *mailbox, void *message)
{
	pthread_mutex_lock(&mailbox->lock);
	vec_push(&mailbox->messages, message);
	if (mailbox->messages.count == 1)
		eventfd_write(mailbox->fd, 1);
	pthread_mutex_unlock(&mailbox->lock);
}

void *mailbox_take(struct mailbox *mailbox)
{
	void *message = NULL;
	eventfd_t posts;

	pthread_mutex_lock(&mailbox->lock);
	if (mailbox->next < mailbox->messages.count) {
		message = mailbox->messages.items[mailbox->next++];
	} else if (mailbox->next) {
		mailbox->next = mailbox->messages.count = 0;
		eventfd_read(mailbox->fd, &posts);
	}
	pthread_mutex_unlock(&mailbox->lock);
	return message;
}

void mailbox_wait(struct mailbox *mailbox, int other_fd, uint64_t timeout_ns)
{
	struct pollfd fds[] = { { .fd = mailbox->fd, .events = POLLIN },
				{ .fd = other_fd, .events = POLLIN } };
	struct timespec timeout = clock_timespec(timeout_ns);

	ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL);
}
