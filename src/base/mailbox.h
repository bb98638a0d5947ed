/*
 * A queue of pointers between threads. Posting never blocks, and the receiver can poll the
 * descriptor beside others. A message belongs to whoever took it last.
 */
#ifndef BASE_MAILBOX_H
#define BASE_MAILBOX_H

#include <pthread.h>

#include "base/memory.h"

struct mailbox {
	pthread_mutex_t lock;
	VEC(void *) messages;
	size_t next;
	int fd; /* readable after a post, until mailbox_take() finds the box empty */
};

void mailbox_init(struct mailbox *mailbox);
/* The receiver must have taken every message. */
void mailbox_destroy(struct mailbox *mailbox);
void mailbox_post(struct mailbox *mailbox, void *message);
/* The oldest message, or NULL. */
void *mailbox_take(struct mailbox *mailbox);
/* Returns when there is a message, or `other_fd` (or -1) is readable, or the time is up. */
void mailbox_wait(struct mailbox *mailbox, int other_fd, uint64_t timeout_ns);

#endif
