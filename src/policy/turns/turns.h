/*
 * Decides when each of the scripts' functions is watched. Figures in, orders out.
 *
 * A watch takes one or more of the CPU's four debug registers, in every thread. One that the
 * registers and the budget can afford for good is lasting, and counts exactly. The others take
 * turns (shares.h), from which their calls are estimated (model/turn_evidence.h).
 *
 * So that turns are a fair sample, each has its length before it starts, and starts by the clock.
 * Only the calls that begin in it count, and it is followed by a wait for those to end. A turn that
 * costs far more than was expected is cut short.
 */
#ifndef POLICY_TURNS_TURNS_H
#define POLICY_TURNS_TURNS_H

#include "model/interval.h"

struct subject;
struct subjects;

struct turns *turns_create(struct subjects *subjects);
void turns_destroy(struct turns *turns);

/* What watches may cost, in CPUs; infinite without a budget. */
struct turn_room {
	double named;
	double automatic; /* with the named ones */
	double busy_cpus;
};

/* These are for the governor. The review follows the ranking. */
void turns_add_named(struct turns *turns, struct subject *subject);
void turns_review(struct turns *turns);
void turns_tick(struct turns *turns, struct turn_room room, uint64_t elapsed_ns);
/* What they have lately cost, in CPUs. */
double turns_load(const struct turns *turns);

enum turn_action {
	TURN_START, /* turns_begin() or turns_put_off() must follow */
	TURN_STOP,
	TURN_STATUS, /* it has, or no longer has, a lasting watch. For the latter it comes last. */
};

enum turn_reason {
	TURNS_FOR_REGISTERS,
	TURNS_FOR_HITS,	    /* it is called too often */
	TURNS_FOR_WATCHING, /* any watch slows this program */
	TURNS_FOR_LENGTH,   /* its calls are short beside their hits */
};

struct turn_order {
	enum turn_action action;
	uint32_t function;
	unsigned registers; /* the most that it may take */
	bool is_lasting;
	enum turn_reason reason;
};

typedef VEC(struct turn_order) turn_order_list;

/* Appends orders. While it is hindered, all watches stop. */
void turns_act(struct turns *turns, uint64_t now, bool is_hindered, turn_order_list *orders);
/* Only ends watches, which cannot wait until a backlog of records has been read. */
void turns_stop_those_over(struct turns *turns, uint64_t now, turn_order_list *orders);
/* When turns_act() is next to be done; UINT64_MAX if it can wait. */
uint64_t turns_next_due(const struct turns *turns);
/* Its watch has been on from this time, in so many threads, which cost this much to set up. */
void turns_begin(struct turns *turns, uint32_t function, uint64_t time, size_t threads);
/* Its watch is off, and its turn counts for nothing. It needs so many registers; 0 if unknown. */
void turns_put_off(struct turns *turns, uint32_t function, unsigned registers, uint64_t until);
/* Its present turn may have missed calls. */
void turns_doubt(struct turns *turns, uint32_t function);

struct turn_entry {
	uint64_t time;
	uint32_t anchor;	/* its nearest caller that has a lasting watch, or NO_FUNCTION */
	bool is_nested;		/* in a call of its own that counts */
	bool is_in_anchor_call; /* in one that turns_admit_anchor() has let in */
};

/* Whether a call is to be counted. */
bool turns_admit(struct turns *turns, uint32_t function, struct turn_entry entry);
/*
 * Whether the function's present turn is to count its calls in a call of the anchor that begins
 * now. If so, turns_end_anchor() must follow, unless that turn has stopped.
 */
bool turns_admit_anchor(struct turns *turns, uint32_t function, uint32_t anchor, uint64_t time);
void turns_end_anchor(struct turns *turns, uint32_t function, bool is_whole);

struct turn_call {
	uint64_t length_ns;
	bool has_length;
	bool is_all_on_thread; /* so samples find all of its time in its row */
};

/* For each call that was admitted, unless its watch has stopped. */
void turns_end_call(struct turns *turns, uint32_t function, struct turn_call call);

struct turn_cost {
	uint64_t time;
	uint64_t ns;
	uint64_t own_ns; /* proftop's, which delays nothing */
};

/* With NO_FUNCTION, for what all watches that are on cost together. */
void turns_charge(struct turns *turns, uint32_t function, struct turn_cost cost);
/* How many calls like it one of its present calls stands for; 0 if it gets no turns. */
double turns_weight(const struct turns *turns, uint32_t function);
/* Of its calls so far; 0 if unknown. */
double turns_mean_ns(const struct turns *turns, uint32_t function);
/* Puts 1 in the map for each function that has turns. */
void turns_put_functions(const struct turns *turns, struct map *functions);
void turns_close_interval(struct turns *turns, struct interval *interval, bool is_last);

#endif
