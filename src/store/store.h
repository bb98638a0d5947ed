/* Recordings: a run's intervals in an SQLite database. */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include <stdio.h>

#include "base/error.h"
#include "history/history.h"
#include "store/part.h"

/* Whether the file starts as a recording does, of any version. If it cannot be read, errno says
 * why. */
bool store_is_recording(const char *path);

/* Whether --rotate wrote the file, under the name that it has now. */
bool store_is_rotated_file(const char *path);

/*
 * Writes a whole recording that has no intervals yet, so that it can be put in place at once.
 * `rotated_name` is its file's name if --rotate chose that, and otherwise NULL.
 */
int store_write_empty(FILE *out, const struct run_info *run, const char *rotated_name,
		      struct error *error);

struct recorder;

/* Opens a file that store_write_empty() made. NULL on failure. */
struct recorder *recorder_open(const char *path, struct error *error);
/* `wait` is called while another program has the lock, and returns whether to try again. */
void recorder_wait_with(struct recorder *recorder, int (*wait)(void *context, int tries),
			void *context);
/* Whether its file has been renamed or deleted, so that nothing more can be added. */
bool recorder_has_moved(const struct recorder *recorder);
/* One transaction, so a kill or a full disk loses at most this interval. */
int recorder_add(struct recorder *recorder, const struct interval *interval, struct error *error);
/* Adds or replaces what an interval would define, without adding an interval. */
int recorder_define(struct recorder *recorder, const struct interval *definitions,
		    struct error *error);
void recorder_close(struct recorder *recorder);

/*
 * Reads a recording, which cannot be trusted, into a history that keeps every interval. The
 * sample columns hold `capacity` rows, or as many as they did in the run if that is 0.
 * It changes no file.
 */
struct history *store_read(const char *path, uint64_t capacity, struct error *error);

/* The same, with only the intervals whose middles are in the part. There must be one. */
struct history *store_read_part(const char *path, uint64_t capacity, const struct part *part,
				struct error *error);

typedef void interval_visitor(void *context, const struct interval *interval);
/* The same, but shows each interval once it is checked. The first has all the definitions. */
struct history *store_read_each(const char *path, uint64_t capacity, interval_visitor *visit,
				void *context, struct error *error);

#endif
