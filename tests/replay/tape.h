/*
 * A tape holds all that one run's analysis was told, and the answers to all that it asked. Items
 * are raw structs, and some point at static text, so only the program that wrote a tape can play
 * it.
 */
#ifndef REPLAY_TAPE_H
#define REPLAY_TAPE_H

#include <limits.h>
#include <stdio.h>

#include "engine/analysis.h"
#include "history/history.h"

enum item_type {
	ITEM_OPTIONS, /* struct analysis_options */
	ITEM_RUN,     /* struct taped_run */
	ITEM_MODULE,  /* struct taped_module, and the file itself if it has no path */
	ITEM_PROGRAM, /* nothing. The detail is the number of a module that is a program. */
	ITEM_IFUNCS,  /* a module's IFUNCs were resolved: its regions. The detail is its number. */
	ITEM_MEMORY,  /* the detail is an address; these and the next come before what asked */
	ITEM_LOSS,    /* nothing. The detail is a site that had lost a record. */
	ITEM_INPUT,   /* the detail is an enum input_kind */
	ITEM_CLOSE,   /* nothing. The detail is the count of lost events. */
};

struct item_head {
	uint64_t type;
	uint64_t detail;
	uint64_t size;
};

struct taped_run {
	struct run_info info;
	char command[NAME_MAX + 1];
	char program[NAME_MAX + 1];
	char host[NAME_MAX + 1];
};

struct taped_module {
	uint64_t address; /* of its struct module, by which inputs refer to it */
	char path[PATH_MAX];
	char file[PATH_MAX]; /* where it was opened; "" if its bytes follow */
};

/* From now on, the run of this process is written to the file. */
void recorder_start(FILE *file);

enum damage {
	DAMAGE_NONE,
	DAMAGE_DROP,	 /* some probes' and timers' records are left out, and no count says so */
	DAMAGE_DROP_ANY, /* the same for records of every kind */
	DAMAGE_CUT,	 /* some records lose the end of their stack */
	DAMAGE_JUNK,	 /* some have words of their stack overwritten */
};

/* Writes the reports that proftop's own arguments ask for. Returns an exit status. */
int player_run(FILE *tape, enum damage damage, int argc, char **argv);
/* For process_read(), while a tape is played. */
size_t player_read_memory(uint64_t address, void *to, size_t size);

#endif
