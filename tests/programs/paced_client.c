/*
 * Sends SETs to redis at a fixed rate, and says the percentiles of their latency. Each counts from
 * when it was due, so a pause delays all the requests behind it, as it would real ones.
 * It measures from when its input is closed, so that a tracer can attach to a steady load.
 * Usage: paced_client SOCKET MILLISECONDS RATE DEPTH. It spins between requests, so that a CPU
 * which it shares with redis never has to wake up.
 */
#include "harness.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#define COMMAND "*3\r\n$3\r\nSET\r\n$3\r\nkey\r\n$1\r\nv\r\n"
#define ANSWER "+OK\r\n"
#define MOST_DEPTH 64

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

int main(int argc, char **argv)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int server = socket(AF_UNIX, SOCK_STREAM, 0);
	char batch[MOST_DEPTH * sizeof(COMMAND)], *batch_end = batch;
	char answers[MOST_DEPTH * sizeof(ANSWER)];

	if (argc != 5)
		return 2;

	long rate = strtol(argv[3], NULL, 10), depth = strtol(argv[4], NULL, 10);
	long count = strtol(argv[2], NULL, 10) * rate / 1000,
	     expected = depth * (long)strlen(ANSWER);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", argv[1]);
	if (count < 1 || depth > MOST_DEPTH ||
	    connect(server, (struct sockaddr *)&address, sizeof(address)) != 0)
		return 1;
	for (long i = 0; i < depth; i++)
		batch_end = stpcpy(batch_end, COMMAND);

	long *latencies = calloc(count, sizeof(long));

	say("ready", 1);
	for (long sent = 0, start = now(), measured = 0; measured < count; sent++) {
		long due = start + sent * 1000 * MS / rate;

		while (now() < due)
			continue;
		if (write(server, batch, batch_end - batch) < 0 ||
		    recv(server, answers, expected, MSG_WAITALL) != expected)
			exit(1);
		if (measured || poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) > 0)
			latencies[measured++] = now() - due;
	}
	qsort(latencies, count, sizeof(long), compare);
	say("p50", latencies[count / 2]);
	say("p99", latencies[count * 99 / 100]);
	say("p99.9", latencies[count * 999 / 1000]);
	free(latencies);
	return 0;
}
