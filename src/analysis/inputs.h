/* What the analysis is told besides records, and how it acts on the world. */
#ifndef ANALYSIS_INPUTS_H
#define ANALYSIS_INPUTS_H

#include "bpf/python_records.h"
#include "analysis/burst_order.h"
#include "probes/order.h"
#include "process/perf_map_file.h"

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

/* A live run passes these on to the kernel and the other threads. A replay can ignore them. */
struct effects {
	void *context;
	void (*send_orders)(void *context, const order_list *orders);
	void (*set_entry)(void *context, uint32_t site, const struct entry_settings *settings);
	bool (*take_site_loss)(void *context, uint32_t site);
	/* Returns how many bytes of a target's memory could be read. */
	size_t (*read_memory)(void *context, uint32_t pid, uint64_t address, void *to, size_t size);
	/* For discovery: read its layout and title now, and keep an eye on them; or cease to. */
	void (*read_process)(void *context, struct process_id id);
	void (*forget_process)(void *context, struct process_id id);
	/* For the attacher. */
	void (*probe_process)(void *context, const struct process_layout *layout);
	void (*release_process)(void *context, struct process_id id);
	void (*sweep_children)(void *context);
	/* What comes of each is an input: INPUT_BURST_BEGINS, and INPUT_BURST_ENDS. */
	void (*start_burst)(void *context, const struct burst_order *order,
			    const region_list *regions);
	void (*end_burst)(void *context, uint32_t number);
	/* Has the stacks of blocked threads sent again. */
	void (*rescan_stacks)(void *context);
	void (*warn)(void *context, const char *text);
	/* Asks for the stack around an address to be copied from now on. May be NULL. */
	void (*hint_stack)(void *context, uint64_t address);
	/* A busy module, given by its first ID, lacks names. May be NULL. */
	void (*advise_on_names)(void *context, uint32_t pid, uint32_t first_id);
	/* As kernel_set_python() and kernel_resend_python_names(). */
	bool (*set_python)(void *context, uint32_t pid, const struct python_layout *layout);
	void (*resend_python_names)(void *context);
	/* As perf_map_file_read(). It leaves the reading as it is if the process has gone. */
	void (*read_perf_map)(void *context, uint32_t pid, uint64_t offset, void *to, size_t size,
			      struct perf_map_reading *reading);
};

#endif
