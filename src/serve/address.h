/* The [HOST:]PORT of --listen. */
#ifndef SERVE_ADDRESS_H
#define SERVE_ADDRESS_H

#include <sys/socket.h>

#include "base/error.h"

/* All zeroes is none. */
struct address {
	struct sockaddr_storage storage;
	socklen_t size;
};

struct address_text {
	char text[96];
};

/* HOST is a name, or a number that is in brackets for IPv6. Without one it is 127.0.0.1. */
int address_parse(struct address *address, const char *text, struct error *error);
bool address_is_loopback(const struct address *address);
/* As in a URL. */
struct address_text address_text(const struct address *address);
/* Returns a listening socket, or a negative errno. Port 0 is replaced by the one that it got. */
int address_listen(struct address *address, struct error *error);

#endif
