/* Three threads wait for a lock that rebuild_index() holds, while a fourth waits for work. */
#include <pthread.h>
#include <stdatomic.h>

#include "harness.h"

#define REQUESTERS 3
#define ROUNDS 25

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, job_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t job_came = PTHREAD_COND_INITIALIZER;
static atomic_long waited_ns;
static atomic_int is_done;
static int uses_rwlock;

INLINED void take(void)
{
	uses_rwlock ? pthread_rwlock_wrlock(&rwlock) : pthread_mutex_lock(&mutex);
}

INLINED void give(void)
{
	uses_rwlock ? pthread_rwlock_unlock(&rwlock) : pthread_mutex_unlock(&mutex);
}

REAL void rebuild_index(void)
{
	take();
	spin(40 * MS);
	give();
	KEEP_FRAME();
}

/* As busy as rebuild_index(), but without the lock. */
REAL void compress_logs(void)
{
	spin(20 * MS);
}

REAL void lookup(void)
{
	long start = now();

	take();
	waited_ns += now() - start;
	give();
	KEEP_FRAME();
}

REAL void *request(void *unused)
{
	while (!is_done) {
		lookup();
		nap(5 * MS);
	}
	return unused;
}

REAL void *wait_for_job(void *unused)
{
	pthread_mutex_lock(&job_mutex);
	while (!is_done)
		pthread_cond_wait(&job_came, &job_mutex);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[REQUESTERS], idler;

	uses_rwlock = is_mode(argc, argv, "rwlock");
	pthread_create(&idler, NULL, wait_for_job, NULL);
	pause_for_test();
	for (int i = 0; i < REQUESTERS; i++)
		pthread_create(&threads[i], NULL, request, NULL);
	for (int i = 0; i < ROUNDS; i++) {
		rebuild_index();
		compress_logs();
	}
	is_done = 1;
	for (int i = 0; i < REQUESTERS; i++)
		pthread_join(threads[i], NULL);
	say("ns_waited", waited_ns);
	say("ns_rwlock_at", (long)&rwlock);
	return 0;
}
