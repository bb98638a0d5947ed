#include "serve/server.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "serve/channel.h"
#include "serve/confined.h"
#include "serve/metrics.h"

/* A profile that is being taken. */
struct order {
	struct question question; /* its seconds are 0 if there is none */
	struct tally tally;
};

struct server {
	struct confined process;
	struct warner warner;
	struct profile_writer writer;
	struct sink *sink;
	struct history *history; /* only for its catalog: the figures are dropped at once */
	struct metrics *metrics;
	FILE *metrics_body; /* as of the last interval; NULL until someone asks */
	struct order orders[SLOTS];
	_Atomic bool has_lost_process;
};

struct server *server_open(struct address *address, struct warner warner, struct error *error)
{
	int listener = address_listen(address, error);
	struct confined process;
	struct error warning;

	if (listener < 0 || confined_start(&process, listener, error))
		return NULL;
	if (!address_is_loopback(address)) {
		error_format(&warning,
			     "%s is not loopback, so anyone who can reach it can read function "
			     "names, split values and timings; restrict it with a firewall",
			     address_text(address).text);
		warner.warn(warner.context, warning.message);
	}
	return memory_copy(&(struct server){ .process = process, .warner = warner },
			   sizeof(struct server));
}

/* NULL on failure, for which the client gets an error. */
static FILE *open_body(void)
{
	int fd = memfd_create("body", MFD_CLOEXEC);

	return fd >= 0 ? fdopen(fd, "w") : NULL;
}

static void answer(const struct server *server, struct question question, FILE *body)
{
	bool is_whole = body && fflush(body) == 0 && !ferror(body);

	channel_send(server->process.channel, question, is_whole ? fileno(body) : -1);
}

static void answer_metrics(struct server *server, struct question question)
{
	if (!server->metrics_body && (server->metrics_body = open_body()))
		metrics_write(server->metrics, server->metrics_body);
	answer(server, question, server->metrics_body);
}

static void drop_metrics_body(struct server *server)
{
	if (server->metrics_body)
		fclose(server->metrics_body);
	server->metrics_body = NULL;
}

static void answer_order(struct server *server, struct order *order)
{
	FILE *body = order->tally.intervals ? open_body() : NULL;

	if (body) {
		history_find_sources(server->history, server->writer.sources, SIZE_MAX);

		struct profile *profile = profile_of_tally(
			server->history, &order->tally,
			&(struct profile_options){ .grouping = server->writer.grouping,
						   .frames = server->writer.frames,
						   .groups_idle_threads = true,
						   .time = SIZE_BY_CPU });

		server->writer.write(server->writer.context, profile, body);
		profile_destroy(profile);
	}
	answer(server, order->question, body);
	if (body)
		fclose(body);
	tally_free(&order->tally);
	order->question.seconds = 0;
}

/* The number of intervals that comes nearest to the time, and at least one. */
static void add_to_order(struct server *server, struct order *order,
			 const struct interval *interval)
{
	tally_add(&order->tally, interval);
	if (order->tally.length_ns + interval->length_ns / 2 >= order->question.seconds * SECOND)
		answer_order(server, order);
}

static int take(void *owner, struct interval *interval, const finished_list *calls,
		struct error *error)
{
	struct server *server = owner;

	(void)calls;
	(void)error;
	history_add(server->history, interval_copy(interval));
	history_reset(server->history);
	metrics_add(server->metrics, server->history, interval);
	drop_metrics_body(server);
	for (struct order *order = server->orders; order < server->orders + SLOTS; order++)
		if (order->question.seconds)
			add_to_order(server, order, interval);
	interval_destroy(interval);
	return 0;
}

/* It takes only so many at a time, so that questions cannot keep the intervals waiting. */
static bool take_questions(void *owner, bool has_failed)
{
	struct server *server = owner;
	struct question question;
	int status = 0;

	for (int i = 0; i < SLOTS; i++) {
		status = channel_receive(server->process.channel, &question, NULL);
		if (status <= 0)
			break;
		tally_free(&server->orders[question.slot].tally);
		/* Figures that have stopped would pass for those of an idle program. */
		if (has_failed)
			answer(server, question, NULL);
		else if (question.slot == METRICS_SLOT)
			answer_metrics(server, question);
		else
			server->orders[question.slot].question = question;
	}
	if (status >= 0)
		return true;
	server->has_lost_process = true;
	server->warner.warn(server->warner.context,
			    "the HTTP server's process has ended, so nothing is served; start "
			    "proftop again");
	return false;
}

struct sink *server_start(struct server *server, const struct run_info *run,
			  struct profile_writer writer)
{
	struct run_info copy = run_info_copy(run);

	copy.capacity = 1;
	server->history = history_create(&copy, 1);
	server->metrics = metrics_create();
	server->writer = writer;
	server->sink = sink_start(&(struct sink_options){ .thread_name = "server",
							  .subject = "serving",
							  .remedy = "give a longer -d",
							  .owner = server,
							  .take = take,
							  .attend = take_questions,
							  .wake_fd = server->process.channel,
							  .warner = server->warner });
	return server->sink;
}

bool server_close(struct server *server)
{
	if (!server)
		return true;

	bool is_whole = sink_finish(server->sink) && !server->has_lost_process;

	for (struct order *order = server->orders; order < server->orders + SLOTS; order++)
		if (order->question.seconds)
			answer_order(server, order);
	confined_stop(&server->process);
	drop_metrics_body(server);
	metrics_destroy(server->metrics);
	history_destroy(server->history);
	free(server);
	return is_whole;
}
