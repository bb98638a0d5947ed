#include "serve/http.h"

#include <microhttpd.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "serve/channel.h"

/* Past this many, the oldest makes way, so slow clients cannot keep a scraper out. */
#define MAX_CLIENTS 256
#define MAX_REQUEST_BYTES ((size_t)16 << 10)
#define TIME_TO_ASK (10 * SECOND)
#define TIME_TO_READ (30 * SECOND)
#define TIME_TO_READ_AT_END SECOND
#define PATROL_PERIOD_MS 250
#define DEFAULT_PROFILE_SECONDS 30

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define METRICS_TEXT "text/plain; version=0.0.4; charset=utf-8"

enum client_state {
	CLIENT_ASKING,
	CLIENT_WAITING, /* for the answer to its slot's question; its connection is suspended */
	CLIENT_READING,
	CLIENT_DISMISSED,
};

/* One connection, which serves one request. */
struct client {
	struct MHD_Connection *connection;
	int fd;
	enum client_state state;
	uint64_t deadline;
	uint32_t slot;
};

struct http {
	struct MHD_Daemon *daemon;
	int channel;
	VEC(struct client *) clients; /* oldest first */
	uint32_t open_serials[SLOTS]; /* 0 for a slot with no question */
	uint32_t last_serial;
};

static struct MHD_Response *with_headers(struct MHD_Response *response, const char *type)
{
	if (!response)
		memory_exhausted();
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	return response;
}

/* The text must be a constant. */
static struct MHD_Response *make_text(const char *text)
{
	return with_headers(
		MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT),
		PLAIN_TEXT);
}

static void respond(struct client *client, unsigned status, struct MHD_Response *response)
{
	bool was_suspended = client->state == CLIENT_WAITING;

	MHD_queue_response(client->connection, status, response);
	client->state = CLIENT_READING;
	client->deadline = clock_now() + TIME_TO_READ;
	if (was_suspended)
		MHD_resume_connection(client->connection);
}

static void respond_with_text(struct client *client, unsigned status, const char *text)
{
	struct MHD_Response *response = make_text(text);

	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	respond(client, status, response);
	MHD_destroy_response(response);
}

/* Clients that want the metrics at the same time share one question. */
static void ask(struct http *http, struct client *client, uint32_t slot, uint32_t seconds)
{
	if (!http->open_serials[slot]) {
		http->last_serial = MAX(http->last_serial + 1, 1);
		http->open_serials[slot] = http->last_serial;
		channel_send(http->channel, (struct question){ slot, http->last_serial, seconds },
			     -1);
	}
	client->slot = slot;
	client->state = CLIENT_WAITING;
	MHD_suspend_connection(client->connection);
}

static void ask_for_profile(struct http *http, struct client *client)
{
	const char *text =
		MHD_lookup_connection_value(client->connection, MHD_GET_ARGUMENT_KIND, "seconds");
	uint64_t seconds = text ? strtoull(text, NULL, 10) : DEFAULT_PROFILE_SECONDS;
	uint32_t slot = METRICS_SLOT + 1;

	while (slot < SLOTS && http->open_serials[slot])
		slot++;
	if (!seconds || seconds > MAX_PROFILE_SECONDS || (text && text[strspn(text, "0123456789")]))
		respond_with_text(client, MHD_HTTP_BAD_REQUEST,
				  "seconds is out of range; give a whole number from 1 to 300\n");
	else if (slot == SLOTS)
		respond_with_text(client, MHD_HTTP_SERVICE_UNAVAILABLE,
				  "8 profiles are being taken; try again when one has ended\n");
	else
		ask(http, client, slot, (uint32_t)seconds);
}

static bool has_body(struct MHD_Connection *connection)
{
	const char *length = MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
							 MHD_HTTP_HEADER_CONTENT_LENGTH);

	return (length && strcmp(length, "0") != 0) ||
	       MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
					   MHD_HTTP_HEADER_TRANSFER_ENCODING);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
				  const char *method, const char *version, const char *upload,
				  size_t *upload_size, void **request_state)
{
	struct client *client =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;

	(void)version;
	(void)upload;
	(void)upload_size;
	(void)request_state;
	if (client->state != CLIENT_ASKING)
		return MHD_NO;
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		respond_with_text(client, MHD_HTTP_METHOD_NOT_ALLOWED,
				  "proftop is read-only; use GET\n");
	else if (has_body(connection))
		respond_with_text(client, MHD_HTTP_CONTENT_TOO_LARGE,
				  "the request has a body; leave it out\n");
	else if (strcmp(url, "/metrics") == 0)
		ask(context, client, METRICS_SLOT, 0);
	else if (strcmp(url, "/debug/pprof/profile") == 0)
		ask_for_profile(context, client);
	else
		respond_with_text(client, strcmp(url, "/") == 0 ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND,
				  "proftop serves /metrics and /debug/pprof/profile?seconds=N\n");
	return MHD_YES;
}

/* The library then finds the connection closed, and frees it. */
static void dismiss(struct client *client)
{
	shutdown(client->fd, SHUT_RDWR);
	client->state = CLIENT_DISMISSED;
}

static void admit(struct http *http, struct MHD_Connection *connection, void **socket_context)
{
	struct client *client = NEW(struct client), *oldest = NULL;
	size_t count = 0;

	vec_each(other, &http->clients) {
		count += (*other)->state != CLIENT_DISMISSED;
		if (!oldest &&
		    ((*other)->state == CLIENT_ASKING || (*other)->state == CLIENT_READING))
			oldest = *other;
	}
	if (count >= MAX_CLIENTS && oldest)
		dismiss(oldest);
	client->connection = connection;
	client->fd =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	client->deadline = clock_now() + TIME_TO_ASK;
	vec_push(&http->clients, client);
	*socket_context = client;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **socket_context,
			  enum MHD_ConnectionNotificationCode code)
{
	struct http *http = context;
	size_t kept = 0;

	if (code == MHD_CONNECTION_NOTIFY_STARTED) {
		admit(http, connection, socket_context);
		return;
	}
	vec_each(client, &http->clients)
		if (*client != *socket_context)
			http->clients.items[kept++] = *client;
	http->clients.count = kept;
	free(*socket_context);
}

/* Takes the body, which is -1 if there is none. */
static void answer_slot(struct http *http, uint32_t slot, int body)
{
	struct MHD_Response *response;
	struct stat status;

	if (body >= 0 && fstat(body, &status) == 0)
		response = with_headers(MHD_create_response_from_fd((size_t)status.st_size, body),
					slot == METRICS_SLOT ? METRICS_TEXT
							     : "application/octet-stream");
	else
		response = make_text("proftop has no figures; see its messages\n");
	vec_each(client, &http->clients)
		if ((*client)->state == CLIENT_WAITING && (*client)->slot == slot)
			respond(*client, body >= 0 ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE,
				response);
	MHD_destroy_response(response);
	http->open_serials[slot] = 0;
}

/* False once the channel has closed. */
static bool take_answers(struct http *http)
{
	struct question answered;
	int status, body;

	while ((status = channel_receive(http->channel, &answered, &body)) > 0) {
		if (answered.serial == http->open_serials[answered.slot])
			answer_slot(http, answered.slot, body);
		else if (body >= 0)
			close(body);
	}
	return status == 0;
}

static bool has_left(const struct client *client)
{
	return poll(&(struct pollfd){ .fd = client->fd, .events = POLLRDHUP }, 1, 0) > 0;
}

/* The library's own timeout starts anew with every byte, and skips a suspended connection. */
static void patrol(struct http *http)
{
	uint64_t now = clock_now();

	vec_each(entry, &http->clients) {
		struct client *client = *entry;

		if (client->state != CLIENT_WAITING && now > client->deadline)
			dismiss(client);
		if (client->state == CLIENT_WAITING && client->slot != METRICS_SLOT &&
		    has_left(client)) {
			channel_send(http->channel, (struct question){ .slot = client->slot }, -1);
			answer_slot(http, client->slot, -1);
		}
	}
}

static void run_and_wait(struct http *http, int channel)
{
	struct pollfd fds[] = {
		{ MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN,
		  0 },
		{ channel, POLLIN, 0 },
	};
	MHD_UNSIGNED_LONG_LONG due_ms;

	MHD_run(http->daemon);

	int timeout_ms = http->clients.count ? PATROL_PERIOD_MS : -1;

	if (MHD_get_timeout(http->daemon, &due_ms) == MHD_YES)
		timeout_ms = (int)MIN(due_ms, PATROL_PERIOD_MS);
	if (channel >= 0 || timeout_ms >= 0)
		poll(fds, ARRAY_SIZE(fds), timeout_ms);
}

struct http *http_create(int listener, int channel)
{
	struct http *http = NEW(struct http);

	http->channel = channel;
	http->daemon = MHD_start_daemon(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, http,
		MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT, 2 * MAX_CLIENTS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_REQUEST_BYTES, MHD_OPTION_NOTIFY_CONNECTION,
		on_connection, http, MHD_OPTION_END);
	if (http->daemon)
		return http;
	free(http);
	return NULL;
}

static bool is_anyone_reading(const struct http *http)
{
	vec_each(client, &http->clients)
		if ((*client)->state == CLIENT_READING)
			return true;
	return false;
}

void http_serve(struct http *http)
{
	while (take_answers(http)) {
		patrol(http);
		run_and_wait(http, http->channel);
	}
	for (uint32_t slot = 0; slot < SLOTS; slot++)
		answer_slot(http, slot, -1);
	for (uint64_t end = clock_now() + TIME_TO_READ_AT_END;
	     is_anyone_reading(http) && clock_now() < end;)
		run_and_wait(http, -1);
}
