/* Tells what a blocked thread waits for, from its system call and the names on its stack. */
#ifndef ANALYSIS_WAIT_CAUSES_H
#define ANALYSIS_WAIT_CAUSES_H

#include "aggregate/aggregate.h"
#include "analysis/inputs.h"
#include "binary/module_store.h"
#include "bpf/records.h"

/* All zeroes but for the first three is empty. */
struct wait_causes {
	const struct module_store *modules;
	const struct effects *effects;
	struct aggregate *aggregate;
	struct map clues; /* by function */
	/* For threads in a PID namespace below proftop's, whose own IDs are what mutexes hold. */
	struct map outer_ids; /* by process and inner ID */
	struct map inner_ids; /* by outer ID */
	struct map owners;    /* that have been read after this scan, plus one */
};

void wait_causes_free(struct wait_causes *causes);

/* For every record of a scan, and every thread's exit. */
void wait_causes_note_thread(struct wait_causes *causes, const struct record *record);
/* For a RECORD_BLOCKED and the node that it was found in. */
struct wait_cause wait_causes_find(struct wait_causes *causes, const struct record *record,
				   uint32_t node);
/* Whether a RECORD_RUNNING is of a thread in epoll_wait or its like. */
bool wait_causes_is_polling(const struct record *record);
/* Whether a RECORD_RUNNING is of a thread in a system call that its reads or writes count. */
bool wait_causes_is_reading_or_writing(const struct record *record);
/* At the end of a scan: tells the aggregator who holds the mutexes that threads wait for. */
void wait_causes_read_owners(struct wait_causes *causes);

#endif
