#ifndef BPF_STACK_PLACE_H
#define BPF_STACK_PLACE_H

#include <linux/types.h>

/* A place on a stack, and what is known of that stack. */
struct stack_place {
	__u64 sp;
	__u64 fiber; /* as in struct record */
	__u64 top;   /* 0 if unknown */
};

/* What to copy besides the stack from sp upwards. All zeroes is nothing. */
struct far_request {
	__u64 start;
	__u64 top;
	__u64 fiber;
	__u64 saved_sp;
};

#endif
