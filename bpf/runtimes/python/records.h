/* What the BPF programs and user space share about CPython. */
#ifndef BPF_RUNTIMES_PYTHON_RECORDS_H
#define BPF_RUNTIMES_PYTHON_RECORDS_H

#include "bpf/records.h"

#define PYTHON_READER 1 /* the kind of a frame_reader whose settings are a python_layout */
#define PYTHON_TEXT_SIZE 512
/* How much of a frame and of a code object is read. Their fields must lie within that. */
#define PYTHON_FRAME_SIZE 112
#define PYTHON_CODE_SIZE 144

/* How an interpreter's frames show which call of its evaluation function they run in. */
enum python_marking {
	PYTHON_MARKS_NOTHING, /* up to 3.10: each frame has a call of its own */
	PYTHON_MARKS_ENTRIES, /* 3.11: a call's first frame has a flag, and the call has a cframe */
	PYTHON_MARKS_BY_SHIM, /* later: each call puts a dummy frame on the C stack */
};

/* One process's interpreter: two addresses, and the offsets of the fields that are read. */
struct python_layout {
	__u64 interpreters; /* where the pointer to the first is */
	__u64 gil;	    /* 0 if each interpreter points to its own */
	__u32 interpreter_next;
	__u32 interpreter_threads;
	__u32 interpreter_gil;
	__u32 thread_next;
	__u32 thread_id;
	__u32 thread_frame; /* or its cframe */
	__u32 has_cframes;
	__u32 cframe_frame;
	__u32 cframe_previous;
	__u32 frame_previous;
	__u32 frame_code;
	__u32 frame_mark; /* a byte, which is at least least_mark in a marked frame */
	__u32 least_mark;
	__u32 marking; /* enum python_marking */
	__u32 code_name;
	__u32 code_file;
	__u32 code_line;
	__u32 code_flags;
	__u32 ascii_text; /* where a string's characters start, if it is ASCII and if not */
	__u32 wide_text;
	__u32 frame_size; /* how much of a frame is read */
	__u32 frame_position;
	__u32 thread_exception;
	/* The rest is for the data stack, which there is from 3.11. */
	__u32 thread_chunk; /* the stack's top is in the next word */
	__u32 frame_owner;  /* a byte, which is 0 in a frame on that stack */
	__u32 frame_header;
	__u32 frame_function;
	__u32 code_locals;
	__u32 code_stack;
	/* From 3.10: GET_AWAITABLE, and how far it lies behind any but two short calls. */
	__u8 await_opcode;
	__u8 call_size;
	__u8 short_calls[2];
};

/* The role of a struct script_watch; see calls.h. */
enum python_role {
	PYTHON_WATCHES_REFERENCES, /* its detail is the type of frame objects */
	PYTHON_WATCHES_AWAITS,	   /* the same, for a coroutine that is awaited where it is made */
	PYTHON_WATCHES_START, /* its detail is the last position of a frame that has yet to run */
	PYTHON_WATCHES_RETURN,
};

_Static_assert(sizeof(struct python_layout) <= sizeof(((struct frame_reader *)0)->settings),
	       "it must fit");

/* These are the same in every version. */
#define PYTHON_OBJECT_TYPE 8
#define PYTHON_COLLECTOR_LINK (-16)
#define PYTHON_TAG_BITS 3ULL /* from 3.14, of a reference that a frame holds */
#define PYTHON_THREAD_INTERPRETER 16
#define PYTHON_CAN_SUSPEND 0x2a0 /* in flags: CO_GENERATOR, CO_COROUTINE or CO_ASYNC_GENERATOR */
#define PYTHON_IS_COROUTINE 0x80
#define PYTHON_IS_FUNCTION 1 /* CO_OPTIMIZED, which the body of a module or a class lacks */
#define PYTHON_GIL_HOLDER 8
#define PYTHON_GIL_SIZE 208
#define PYTHON_STRING_LENGTH 16
#define PYTHON_STRING_STATE 32
#define PYTHON_CHARACTER_WIDTH(state) ((state) >> 2 & 7)
#define PYTHON_IS_COMPACT(state) ((state) >> 5 & 1)
#define PYTHON_IS_ASCII(state) ((state) >> 6 & 1)

#define PYTHON_SPARE_FRAME 128	/* up to 3.10: in a code object */
#define PYTHON_CODE_BYTECODE 48 /* up to 3.10: the bytes object that has it */
#define PYTHON_BYTES_TEXT 32
#define PYTHON_FUNCTION_CODE 48 /* from 3.11 */
#define PYTHON_OBJECTS_FRAME 24 /* from 3.11: in a frame object, the frame that it stands for */

#define PYTHON_SPARE_MARK 1 /* in 3.11: more frames claim to start a call than there are calls */

struct python_item {
	__u64 code;  /* a python_code_record's key; 0 if the item is only a mark */
	__u64 mark;  /* if its evaluation call's frames end here: an address in that call's frame */
	__u64 frame; /* of a function that calls itself, the innermost */
	__u64 position; /* of its instruction; only the lower half means anything */
};

/*
 * A thread's frames, from the innermost. One or two come just before the record of its stack, and
 * have the same sp. The head's stack_size counts all that follows the head.
 */
struct python_frames_record {
	struct record head;
	__u64 thread_state;
	__u64 gil;	  /* if the thread is waiting for it: its address */
	__u64 gil_holder; /* and the state of the thread that took it last */
	__u32 count;
	__u16 stack_kind; /* of that record: a sample can interrupt a probe, and a scan either */
	__u8 is_first;
	__u8 is_whole; /* the outermost frame has been reached */
	struct python_item items[];
};

/* A string, or the end of a long one. */
struct python_text {
	__u32 size;  /* in bytes; 0 if it could not be read */
	__u16 width; /* of a character: 1, 2 or 4 */
	__u16 is_cut;
	__u8 bytes[PYTHON_TEXT_SIZE];
};

/* Comes before the first stack whose frames have its key, and can come again. */
struct python_code_record {
	struct record head;
	__u64 key;
	__u64 address;
	__u32 line;
	__u32 flags;
	struct python_text name;
	struct python_text file;
};

#endif
