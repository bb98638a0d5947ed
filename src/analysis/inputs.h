/* What the analysis is told besides records. */
#ifndef ANALYSIS_INPUTS_H
#define ANALYSIS_INPUTS_H

#include "analysis/effects.h"

/* In a BPF program. Any longer, and the program was preempted. */
#define MAX_SPENT (20 * MICROSECOND)

/* Why proftop probes a function for itself. */
enum helper_role {
	HELPS_NOTHING,
	HELPS_THROW,  /* it starts a throw or a longjmp */
	HELPS_UNLOAD, /* it unloads a library */
};

/* A function that is a helper, or else that one of the user's rules matches. */
struct function_match {
	uint32_t function;
	enum helper_role helps;
	uint32_t rule;
	bool is_own;	    /* then it is neither, but the user's code */
	bool is_unresolved; /* the rule names an IFUNC, and this is only its resolver */
};

typedef VEC(struct function_match) function_match_list;

enum request_kind {
	ASK_TRACE,
	ASK_UNTRACE,
	ASK_WATCH,     /* trace it if it can be afforded */
	ASK_CALLEES,   /* the same for the functions that it calls */
	ASK_ON_SCREEN, /* its figures matter most, for the next few seconds */
	ASK_CHOICES,   /* list the functions that could be traced */
};

struct request {
	enum request_kind kind;
	uint32_t function;
};

/* While any holds, no probe may be in place. */
struct hindrances {
	bool is_suspended;
	bool is_debugged;
	bool is_blind; /* probes are busy, and their records cannot be read */
};

struct process_title {
	struct process_id id;
	char text[PROCESS_TITLE_SIZE];
};

/* What has come of a file that a sample's mapping named. */
struct found_file {
	struct mapped_file file;
	struct stored_file stored; /* all zeroes if it could not be read */
};

#endif
