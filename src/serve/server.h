/*
 * --listen: serves /metrics and /debug/pprof/profile. A process of its own, with no privileges,
 * parses the requests and writes to the clients. A sink in proftop keeps the figures, and hands
 * that process each body whole, so no client can delay it. Nothing leads back to the engine.
 */
#ifndef SERVE_SERVER_H
#define SERVE_SERVER_H

#include <stdio.h>

#include "serve/address.h"
#include "sink/sink.h"
#include "view/profile.h"

/* Writes a profile's CPU time in pprof's format, on the sink's thread. */
struct profile_writer {
	void (*write)(const void *context, struct profile *profile, FILE *out);
	const void *context;
	enum grouping grouping;
	unsigned frames;
	struct source_finder sources;
};

struct server;

/*
 * It forks, so call it before there are other threads, or any memory shared with the kernel.
 * Requests wait for server_start(). Port 0 is replaced by the real one. NULL on failure.
 */
struct server *server_open(struct address *address, struct warner warner, struct error *error);
struct sink *server_start(struct server *server, const struct run_info *run,
			  struct profile_writer writer);
/* Profiles that are being taken end here, and are sent. False if it had failed; NULL has not. */
bool server_close(struct server *server);

#endif
