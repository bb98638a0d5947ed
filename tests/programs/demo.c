/* What `make demo` shows: a toy image service. It runs until it is killed. */
#include <pthread.h>

#include "harness.h"

#define WORKERS 3

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static __thread unsigned seed;

static long around(long ns)
{
	return ns / 2 + (long)(rand_r(&seed) % 1000) * ns / 1000;
}

/* Computes without reading the clock, so that the time is the caller's own. */
INLINED void compute(long ns)
{
	for (long end = now() + ns; now() < end;)
		for (int i = 0; i < 10000; i++)
			KEEP_FRAME();
}

REAL unsigned hash_byte(unsigned hash, int byte)
{
	return (hash ^ (unsigned)byte) * 16777619U;
}

/* Far too hot to trace: watch it get parked. */
REAL unsigned checksum(int length)
{
	unsigned hash = 0;

	for (int i = 0; i < length; i++)
		hash = hash_byte(hash, i);
	return hash;
}

REAL void parse_request(void)
{
	compute(around(600 * US));
	checksum(400000);
	KEEP_FRAME();
}

REAL int cache_lookup(void)
{
	pthread_mutex_lock(&cache_lock);
	compute(around(240 * US));
	pthread_mutex_unlock(&cache_lock);
	return rand_r(&seed) % 3 == 0;
}

REAL void read_from_disk(void)
{
	nap(around(rand_r(&seed) % 100 ? 8 * MS : 80 * MS));
}

REAL void decode_image(void)
{
	compute(around(5 * MS));
}

REAL void resize_image(void)
{
	compute(around(3 * MS));
}

REAL void render_thumbnail(void)
{
	read_from_disk();
	decode_image();
	resize_image();
	KEEP_FRAME();
}

REAL void handle_request(void)
{
	parse_request();
	if (!cache_lookup())
		render_thumbnail();
	KEEP_FRAME();
}

REAL void wait_for_request(void)
{
	nap(around(16 * MS));
}

REAL void *worker(void *number)
{
	seed = (unsigned)(size_t)number;
	pthread_setname_np(pthread_self(), "worker");
	for (;;) {
		wait_for_request();
		handle_request();
	}
}

REAL void evict_cache(void)
{
	pthread_mutex_lock(&cache_lock);
	compute(15 * MS);
	pthread_mutex_unlock(&cache_lock);
}

REAL void *janitor(void *unused)
{
	(void)unused;
	pthread_setname_np(pthread_self(), "janitor");
	for (;;) {
		nap(900 * MS);
		evict_cache();
	}
}

int main(void)
{
	pthread_t thread;

	for (size_t i = 0; i < WORKERS; i++)
		pthread_create(&thread, NULL, worker, (void *)i);
	pthread_create(&thread, NULL, janitor, NULL);
	say("ready", 1);
	pthread_join(thread, NULL);
	return 0;
}
