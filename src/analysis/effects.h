/*
 * How the analysis reaches the world. It gives orders, which a live run passes on to the kernel and
 * the other threads, and which a replay can ignore. And it asks three kinds of question, whose
 * answers a replay must have.
 */
#ifndef ANALYSIS_EFFECTS_H
#define ANALYSIS_EFFECTS_H

#include "analysis/burst_order.h"
#include "analysis/scripts/watch_order.h"
#include "probes/order.h"
#include "process/written_file.h"

/* Each is noted with the fields of struct effect that it has. */
enum effect_kind {
	EFFECT_WARN,	       /* data: the text */
	EFFECT_SEND_ORDERS,    /* data: an order_list */
	EFFECT_SET_ENTRY,      /* number: a site; data: its struct entry_settings */
	EFFECT_READ_PROCESS,   /* process: read its layout and title now, and keep an eye on them */
	EFFECT_FORGET_PROCESS, /* process: cease to */
	EFFECT_PROBE_PROCESS,  /* data: its struct process_layout */
	EFFECT_RELEASE_PROCESS, /* process: take its probes off */
	EFFECT_SWEEP_CHILDREN,
	EFFECT_START_BURST,   /* data: a struct burst_order; regions. INPUT_BURST_BEGINS follows. */
	EFFECT_END_BURST,     /* number: the burst's. INPUT_BURST_ENDS follows. */
	EFFECT_RESCAN_STACKS, /* have the stacks of blocked threads sent again */
	EFFECT_HINT_STACK,    /* number: an address, around which stacks are to be copied */
	EFFECT_ADVISE_ON_NAMES, /* process; number: the first ID of a busy module that lacks names
				 */
	EFFECT_SET_READER,	/* process; data: its struct frame_reader, or NULL for none */
	EFFECT_RESEND_NAMES,	/* have those readers send each name again */
	EFFECT_SEARCH_CODE,	/* process; regions. INPUT_CODES follows. */
	EFFECT_START_WATCH,	/* data: a struct watch_order. INPUT_WATCH_BEGINS follows. */
	EFFECT_END_WATCH,	/* number: its tag */
};

/* What it points to lasts only for the call. */
struct effect {
	enum effect_kind kind;
	const void *data;
	uint64_t number;
	struct process_id process;
	const region_list *regions;
};

struct effects {
	void *context;
	void (*give)(void *context, const struct effect *effect);
	/* As kernel_take_site_loss(). */
	uint32_t (*take_site_loss)(void *context, uint32_t site);
	/* Returns how many bytes of a target's memory could be read. */
	size_t (*read_memory)(void *context, uint32_t pid, uint64_t address, void *to, size_t size);
	/* As written_file_read(). It leaves the reading as it is if the process has gone. */
	void (*read_file)(void *context, uint32_t pid, const struct file_request *request,
			  struct file_reading *reading);
	bool has_frame_readers; /* the kernel lets EFFECT_SET_READER work */
};

#define effects_give(effects, effect_kind, ...) \
	(effects)->give((effects)->context, &(struct effect){ .kind = (effect_kind), __VA_ARGS__ })

/* The context of effects_read(). */
struct memory_reader {
	const struct effects *effects;
	uint32_t pid;
};

static inline size_t effects_read(void *context, uint64_t address, void *to, size_t size)
{
	const struct memory_reader *reader = context;

	return reader->effects->read_memory(reader->effects->context, reader->pid, address, to,
					    size);
}

static inline void effects_warn(const struct effects *effects, const char *text)
{
	effects_give(effects, EFFECT_WARN, .data = text);
}

#endif
