#include "serve/address.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool is_port(const char *text)
{
	return *text && !text[strspn(text, "0123456789")] && strtoull(text, NULL, 10) <= UINT16_MAX;
}

int address_parse(struct address *address, const char *text, struct error *error)
{
	const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
	bool has_brackets = colon && *text == '[' && colon[-1] == ']';

	if (!is_port(port) || (!has_brackets && colon != strchr(text, ':')))
		return error_set(error, EINVAL,
				 "write a port up to 65535, with any host before it: 9464, "
				 "127.0.0.1:9464 or [::1]:9464");

	int length = colon ? (int)(colon - text) - 2 * has_brackets : 0;
	char *host = length ? string_format("%.*s", length, text + has_brackets)
			    : string_copy("127.0.0.1");
	struct addrinfo *found;
	int status = getaddrinfo(
		host, port,
		&(struct addrinfo){ .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV },
		&found);

	free(host);
	if (status)
		return error_set(error, EINVAL,
				 "cannot find that host (%s); give one of this machine's addresses",
				 gai_strerror(status));
	address->size = found->ai_addrlen;
	memcpy(&address->storage, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return 0;
}

bool address_is_loopback(const struct address *address)
{
	const struct sockaddr_in *four = (const void *)&address->storage;
	const struct in6_addr *six = &((const struct sockaddr_in6 *)&address->storage)->sin6_addr;

	if (address->storage.ss_family == AF_INET)
		return ntohl(four->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(six) ||
	       (IN6_IS_ADDR_V4MAPPED(six) && six->s6_addr[12] == IN_LOOPBACKNET);
}

struct address_text address_text(const struct address *address)
{
	bool is_six = address->storage.ss_family == AF_INET6;
	char host[64] = "", port[8] = "";
	struct address_text out;

	getnameinfo((const struct sockaddr *)&address->storage, address->size, host, sizeof(host),
		    port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(out.text, sizeof(out.text), is_six ? "[%s]:%s" : "%s:%s", host, port);
	return out;
}

int address_listen(struct address *address, struct error *error)
{
	struct sockaddr *place = (struct sockaddr *)&address->storage;
	int fd = socket(place->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
	    bind(fd, place, address->size) == 0 && listen(fd, SOMAXCONN) == 0 &&
	    getsockname(fd, place, &address->size) == 0)
		return fd;

	int cause = errno;

	if (fd >= 0)
		close(fd);
	return error_set(error, cause, "cannot listen on %s (%s); choose another %s",
			 address_text(address).text, strerror(cause),
			 cause == EADDRINUSE || cause == EACCES ? "port" : "address");
}
