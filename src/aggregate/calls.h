/* Opens and ends calls, and charges each span of a thread's time to one. Private to src/aggregate.
 */
#ifndef AGGREGATE_CALLS_H
#define AGGREGATE_CALLS_H

#include "aggregate/operators.h"
#include "aggregate/thread.h"

/* All zeroes but for the first two is empty. */
struct calls {
	uint64_t last_length_ns; /* of the call that returned last */
	uint64_t last_latency_ns;
	uint64_t slow_ns;
	finished_list *sink; /* if set, every call but a cut one is appended as it ends */
	VEC(struct call *) open;
	VEC(struct call *) spare;
	struct operators operators;
};

void calls_free(struct calls *calls);

/* Charges the thread's time up to here to its current call. */
void calls_advance(struct thread *thread, uint64_t time);
/* The thread is now in `call`, an innermost call or its base, which may be on another stack. */
void calls_switch_to(struct thread *thread, struct call *call, uint64_t time);
/* Moves the time that has been charged to a call into its pool, less the probes' cost. */
void calls_settle(struct call *call);

struct call *calls_open(struct calls *calls, struct thread *thread, uint32_t node, uint64_t time,
			const struct call_entry *entry);
struct call *calls_open_loose(struct calls *calls, struct thread *thread, uint32_t node,
			      uint64_t time, const struct call_entry *entry);
/* Its child takes over if it has one, and otherwise its parent or its thread's base. */
void calls_end(struct calls *calls, struct call *call, enum ending ending, uint64_t time);
/* The call and those inside it are dead. They ended at the throw, if one was seen. NULL is fine. */
void calls_unwind(struct calls *calls, struct call *dead, uint64_t proof_time);
/* A throw marks the calls that will survive it too, so an old mark means nothing. */
bool calls_may_be_unwinding(const struct call *call, uint64_t time);
void calls_thread_exits(struct calls *calls, struct thread *thread, uint64_t time);

/* The work of aggregate_abandon() and aggregate_exits_changed(), which describe it. */
void calls_give_up(struct calls *calls, const id_list *functions, enum ending ending, uint64_t time,
		   id_list *abandoned);
void calls_exits_changed(struct calls *calls, const id_list *functions);
/* Ends a process's open calls, as END_UNWOUND or END_ABANDONED. */
void calls_end_all(struct calls *calls, const struct process_account *process, enum ending ending,
		   uint64_t time);
/* Moves the time of the calls that are still open into their pools. */
void calls_flush(struct calls *calls, uint64_t time);

#endif
