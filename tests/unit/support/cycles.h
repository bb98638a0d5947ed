/* Simulated programs, each a cycle of calls whose rates are known. */
#ifndef UNIT_CYCLES_H
#define UNIT_CYCLES_H

#include "base/memory.h"

#define FUNCTIONS 100
#define DEPTH 14

/* A call begins, and then this much of its own time passes. */
struct step {
	uint64_t start_ns;
	uint8_t stack[DEPTH];
	uint8_t depth;
};

/* One cycle of a program, which repeats for ever. Functions are numbered from 1. */
struct program {
	VEC(struct step) steps;
	struct step next;
	double calls[FUNCTIONS];
	double total_ns[FUNCTIONS];
};

void program_call(struct program *program, int function, uint64_t self_ns, int times);

/* Like redis: it reads from every client, runs their pipelines, and then writes to them all. */
struct program make_server(int pipeline);
/* Like PostgreSQL: unlike statements, deep stacks of slow functions. */
struct program make_database(void);
/* The same under six functions that never return, and with a slow call now and then. */
struct program make_backend(void);
/* Three functions, of which one has only a thirtieth of the time. */
struct program make_uneven(void);
/* Like an interpreter: a few slow functions, each with a long loop of very short ones. */
struct program make_loops(void);
/* Two kinds of request, which take turns. */
struct program make_phases(uint64_t period_ns);
/* Two phases that share a function. In one, a dozen more are on the stack and want bursts too. */
struct program make_deep_and_shallow(void);
/* One function, with nearly all of its calls in a tenth of the time. */
struct program make_dense_phase(void);
/* A rare request has half of the time. */
struct program make_heavy_tail(void);

#endif
