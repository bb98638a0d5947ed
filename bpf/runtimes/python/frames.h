/*
 * Sends the CPython frames of a thread ahead of its stack.
 *
 * Names are sent from here too, because a code object can be freed, or its process be gone, before
 * user space could read it. A frame carries only a key, which is a hash of its function's name,
 * file, line and address. So an address that is used again for other code can give no wrong name.
 *
 * None of the target's memory is trusted: each walk has a limit, and each length is capped.
 */
#ifndef BPF_RUNTIMES_PYTHON_FRAMES_H
#define BPF_RUNTIMES_PYTHON_FRAMES_H

#include <linux/ptrace.h>

#include "bpf/arch/cpu.h"
#include "records.h"

/* Most stacks fit the first record. A deeper one goes on in a second, larger one. */
#define FEW_PYTHON_FRAMES 48
#define MANY_PYTHON_FRAMES 464
#define MAX_FRAME_STEPS 1024  /* for each record; direct recursion takes steps, but no room */
#define MAX_THREAD_STEPS 4096 /* in an interrupt */
#define KNOWN_STATES 32768
#define KNOWN_IN_A_ROW 8
#define FULL_SEARCH_PERIOD 1000000000
#define SEARCHED_PROCESSES 256
#define KNOWN_CODES 32768
#define HASHED_TEXT_WORDS 16
#define OBJECT_ROOM 256
#define FUTEX_IS_WAIT(operation) (((operation)&127) == 0 || ((operation)&127) == 9)

/* By a hash of a process, an interpreter and a pthread_t. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, KNOWN_STATES);
	__type(key, __u64);
	__type(value, __u64);
} thread_states SEC(".maps");

/* Both are caches with one place for each item. A clash or a race only repeats some work. */
static __u64 sent_codes[KNOWN_CODES];
static __u64 searched_at[SEARCHED_PROCESSES];

/* It lies at the end of the record that is being filled, because the program's stack is small. */
struct python_scratch {
	__u8 frame[OBJECT_ROOM];
	__u8 code[OBJECT_ROOM];
	__u64 text[HASHED_TEXT_WORDS];
	__u64 string[3]; /* its length, hash and state */
	__u64 last_code;
	__u64 last_key;
	__u64 last_file;
	__u64 last_file_hash;
	__u64 is_in_run; /* the last item was a frame, with no mark */
};

struct python_cursor {
	__u64 state; /* of the innermost interpreter in which the thread has frames */
	__u64 cframe;
	__u64 frame;
	__u64 outer_cframe; /* of the outermost, if that is another */
};

struct python_search {
	__u64 interpreter;
	__u64 candidate; /* the next state in its list */
	__u32 pid;
	__u16 known; /* how many states in a row were, up to here */
	__u8 is_full;
	__u8 has_listed;
};

/* A program and its callees have 512 bytes of stack in all, and on_scan() needs nearly all. */
struct python_walk {
	struct task_struct *task;
	const struct python_layout *layout;
	struct python_cursor at;
	union {
		struct python_search search; /* until the thread's states have been found */
		struct {
			struct python_frames_record *record;
			__u64 room;
		};
	};
};

/*
 * It does nothing, but a verifier must assume that a global function changes what it is given.
 * Older ones follow only a loop's first turn, and would remove the code that later turns need.
 */
__noinline int hide_cursor(struct python_cursor *cursor, struct python_search *search)
{
	int nothing = 0;

	asm volatile("" : "+r"(nothing) : "r"(cursor), "r"(search) : "memory");
	return nothing;
}

static __always_inline void repeat(__u32 most, long (*step)(__u64 number, void *walk),
				   struct python_walk *walk, struct python_search *search)
{
	hide_cursor(&walk->at, search);
	bpf_loop(most, step, walk, 0);
	hide_cursor(&walk->at, search);
}

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

/* A thread state has a cframe, which has the innermost frame; or else that frame itself. */
static __always_inline __u64 innermost_frame(const struct python_walk *walk, __u64 cframe,
					     const enum reading reading)
{
	return walk->layout->has_cframes && cframe
		       ? read_word(cframe + walk->layout->cframe_frame, walk->task, reading)
		       : cframe;
}

/* The pthread_t of a state that is running Python code, or 0. Notes it if it is the thread's own.
 */
static __always_inline __u64 visit_state(struct python_walk *walk, __u64 state,
					 const enum reading reading)
{
	__u64 cframe = read_word(state + walk->layout->thread_frame, walk->task, reading);
	__u64 frame = innermost_frame(walk, cframe, reading);
	__u64 thread = frame ? read_word(state + walk->layout->thread_id, walk->task, reading) : 0;

	if (thread != cpu_thread_pointer(walk->task))
		return thread;
	if (!walk->at.state)
		walk->at = (struct python_cursor){ state, cframe, frame };
	else if (walk->at.state != state)
		walk->at.outer_cframe = cframe;
	return thread;
}

static __always_inline __u64 key_of_thread(const struct python_search *search, __u64 thread)
{
	return mix(mix(search->interpreter, search->pid), thread);
}

/* One step: of the first in an interpreter, which tries the state that is known, or of its list. */
static __always_inline long search_threads(struct python_walk *walk, const enum reading reading)
{
	const struct python_layout *layout = walk->layout;
	struct python_search *search = &walk->search;
	__u64 own = cpu_thread_pointer(walk->task), state = search->candidate, key;
	const __u64 *known;

	if (!state) {
		key = key_of_thread(search, own);
		known = bpf_map_lookup_elem(&thread_states, &key);
		search->known = 0;
		if (!known || visit_state(walk, *known, reading) != own)
			search->candidate =
				read_word(search->interpreter + layout->interpreter_threads,
					  walk->task, reading);
	} else {
		__u64 thread = visit_state(walk, state, reading);

		key = key_of_thread(search, thread);
		known = bpf_map_lookup_elem(&thread_states, &key);
		search->known++;
		search->has_listed = true;
		if (thread && (!known || *known != state)) {
			bpf_map_update_elem(&thread_states, &key, &search->candidate, BPF_ANY);
			search->known = 0;
		}
		search->candidate =
			search->is_full || search->known < KNOWN_IN_A_ROW
				? read_word(state + layout->thread_next, walk->task, reading)
				: 0;
	}
	if (!search->candidate)
		search->interpreter = read_word(search->interpreter + layout->interpreter_next,
						walk->task, reading);
	return !search->interpreter;
}

static long search_from_current(__u64 step, void *walk)
{
	return search_threads(walk, READ_CURRENT);
}

static long search_from_blocked(__u64 step, void *walk)
{
	return search_threads(walk, READ_BLOCKED);
}

/*
 * A thread has a state in each interpreter that it is in, and newer interpreters come first. A
 * search notes every state that it passes, or a thousand threads would each walk a list of a
 * thousand. New states go to the front of that list, so most searches end where the known ones
 * begin.
 */
static __always_inline void find_thread_states(struct python_walk *walk, const struct record *head,
					       const enum reading reading)
{
	__u64 *last_full =
		&searched_at[(head->pid * 2 + (reading == READ_BLOCKED)) % SEARCHED_PROCESSES];

	walk->search.pid = head->pid;
	walk->search.is_full = head->time - *last_full > FULL_SEARCH_PERIOD;
	walk->search.interpreter = read_word(walk->layout->interpreters, walk->task, reading);
	if (reading == READ_BLOCKED)
		repeat(KNOWN_STATES, search_from_blocked, walk, &walk->search);
	else
		repeat(MAX_THREAD_STEPS, search_from_current, walk, &walk->search);
	if (walk->search.is_full && walk->search.has_listed)
		*last_full = head->time;
}

static __always_inline struct python_scratch *scratch_of(const struct python_walk *walk)
{
	return (struct python_scratch *)&walk->record->items[walk->room];
}

/* The mask is for the verifier. User space has checked the offsets. */
#define FIELD(type, object, offset) \
	(*(type *)((object) + ((offset) & (OBJECT_ROOM - sizeof(type)))))

static __always_inline __u32 character_width(const struct python_scratch *scratch)
{
	return PYTHON_CHARACTER_WIDTH(scratch->string[2]);
}

/* Copies a string's characters, or its last ones, and returns their size. */
static __always_inline __u64 read_text(void *to, const __u64 room, __u64 string,
				       const struct python_walk *walk, const enum reading reading)
{
	struct python_scratch *scratch = scratch_of(walk);

	read_user(scratch->string, sizeof(scratch->string), string + PYTHON_STRING_LENGTH,
		  walk->task, reading);

	bool is_compact = PYTHON_IS_COMPACT(scratch->string[2]);
	bool is_ascii = PYTHON_IS_ASCII(scratch->string[2]);
	__u64 whole = scratch->string[0] * character_width(scratch);
	__u64 size = whole < room ? whole : room;
	__u64 text = string +
		     (is_compact && is_ascii ? walk->layout->ascii_text : walk->layout->wide_text);

	if (!is_compact)
		text = read_word(text, walk->task, reading);
	barrier_var(size);
	return size <= room && read_user(to, size, text + whole - size, walk->task, reading) ? size
											     : 0;
}

static __always_inline __u64 hash_text(__u64 string, const struct python_walk *walk,
				       const enum reading reading)
{
	struct python_scratch *scratch = scratch_of(walk);
	__u64 hash = string;

	__builtin_memset(scratch->text, 0, sizeof(scratch->text));
	read_text(scratch->text, sizeof(scratch->text), string, walk, reading);
#pragma unroll
	for (int i = 0; i < HASHED_TEXT_WORDS; i++) {
		hash = mix(hash, scratch->text[i]);
		/* Or all are loaded first, onto the stack, of which Linux 6.1 leaves 128 bytes. */
		asm volatile("" : "+r"(hash) : : "memory");
	}
	return mix(hash, scratch->string[0]);
}

static __always_inline void write_text(struct python_text *text, __u64 string,
				       const struct python_walk *walk, const enum reading reading)
{
	text->size = read_text(text->bytes, PYTHON_TEXT_SIZE, string, walk, reading);
	text->width = character_width(scratch_of(walk));
	text->is_cut = scratch_of(walk)->string[0] * text->width > PYTHON_TEXT_SIZE;
}

/* For the code object that is in the scratch space. */
static __always_inline void send_code(__u64 key, __u64 address, const struct python_walk *walk,
				      const enum reading reading)
{
	struct python_code_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
	const __u8 *code = scratch_of(walk)->code;

	if (!record)
		return;
	record->head = walk->record->head;
	record->head.kind = RECORD_SCRIPT_NAME;
	record->head.stack_size = sizeof(*record) - sizeof(record->head);
	record->key = key;
	record->address = address;
	record->line = FIELD(__u32, code, walk->layout->code_line);
	record->flags = FIELD(__u32, code, walk->layout->code_flags);
	write_text(&record->name, FIELD(__u64, code, walk->layout->code_name), walk, reading);
	write_text(&record->file, FIELD(__u64, code, walk->layout->code_file), walk, reading);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	sent_codes[key % KNOWN_CODES] = key;
}

/* Each process has keys of its own, because one's records can be held back while another's pass. */
static __always_inline void identify_code(__u64 address, const struct python_walk *walk,
					  const enum reading reading)
{
	const struct python_layout *layout = walk->layout;
	struct python_scratch *scratch = scratch_of(walk);

	read_user(scratch->code, PYTHON_CODE_SIZE, address, walk->task, reading);

	__u64 file = FIELD(__u64, scratch->code, layout->code_file);

	if (file != scratch->last_file)
		scratch->last_file_hash = hash_text(file, walk, reading);
	scratch->last_file = file;

	__u64 key = hash_text(FIELD(__u64, scratch->code, layout->code_name), walk, reading);

	/* The line comes in between, or a name that equals its file would cancel out. */
	key = mix(key, FIELD(__u32, scratch->code, layout->code_line));
	key = mix(mix(key, scratch->last_file_hash), address);
	key = mix(key, (__u64)control.names_epoch << 32 | walk->record->head.pid) | 1ULL << 63;
	scratch->last_code = address;
	scratch->last_key = key;
	if (sent_codes[key % KNOWN_CODES] != key)
		send_code(key, address, walk, reading);
}

static __always_inline long add_frame(struct python_walk *walk, const enum reading reading)
{
	const struct python_layout *layout = walk->layout;
	struct python_scratch *scratch = scratch_of(walk);
	__u64 count = walk->record->count, mark = 0;

	if (count >= walk->room || !walk->at.frame ||
	    !read_user(scratch->frame, layout->frame_size & (OBJECT_ROOM - 1), walk->at.frame,
		       walk->task, reading))
		return 1;

	struct python_item *item = &walk->record->items[count];
	__u64 code = FIELD(__u64, scratch->frame, layout->frame_code) & ~PYTHON_TAG_BITS;
	bool is_marked = FIELD(__u8, scratch->frame, layout->frame_mark) >= layout->least_mark;

	if (is_marked && layout->marking == PYTHON_MARKS_BY_SHIM) {
		mark = walk->at.frame;
		code = 0;
	} else if (is_marked) {
		mark = walk->at.cframe;
		walk->at.cframe = read_word(mark + layout->cframe_previous, walk->task, reading);
		/* The outermost cframe is no evaluator's. */
		if (!walk->at.cframe)
			mark = PYTHON_SPARE_MARK;
	}
	item->frame = walk->at.frame;
	walk->at.frame = FIELD(__u64, scratch->frame, layout->frame_previous);
	if (!walk->at.frame && walk->at.outer_cframe) {
		walk->at.cframe = walk->at.outer_cframe;
		walk->at.frame = innermost_frame(walk, walk->at.cframe, reading);
		walk->at.outer_cframe = 0;
	}
	if (scratch->is_in_run && code == scratch->last_code && !is_marked)
		return 0;
	item->code = 0;
	item->mark = mark;
	item->position = FIELD(__u32, scratch->frame, layout->frame_position);
	scratch->is_in_run = !is_marked && layout->marking != PYTHON_MARKS_NOTHING;
	walk->record->count = count + 1;
	if (!code)
		return 0;
	if (code != scratch->last_code)
		identify_code(code, walk, reading);
	item->code = scratch->last_key;
	return 0;
}

static long add_frame_of_current(__u64 step, void *walk)
{
	return add_frame(walk, READ_CURRENT);
}

static long add_frame_of_blocked(__u64 step, void *walk)
{
	return add_frame(walk, READ_BLOCKED);
}

/* The GIL is made of mutexes and conditions, and glibc waits on a word inside those. */
static __always_inline void note_gil_wait(const struct python_walk *walk,
					  const struct pt_regs *regs, const enum reading reading)
{
	const struct python_layout *layout = walk->layout;
	struct task_struct *task = walk->task;
	__u64 gil = layout->gil;

	if ((cpu_system_call(regs) != SYSTEM_CALL_FUTEX &&
	     cpu_system_call(regs) != SYSTEM_CALL_RESTART) ||
	    !FUTEX_IS_WAIT(cpu_register(regs, SYSTEM_CALL_REGISTER(1))))
		return;
	if (!gil) {
		__u64 interpreter =
			read_word(walk->at.frame ? walk->at.state + PYTHON_THREAD_INTERPRETER
						 : layout->interpreters,
				  task, reading);

		gil = read_word(interpreter + layout->interpreter_gil, task, reading);
	}
	if (cpu_register(regs, SYSTEM_CALL_REGISTER(0)) - gil >= PYTHON_GIL_SIZE)
		return;
	walk->record->gil = gil;
	walk->record->gil_holder = read_word(gil + PYTHON_GIL_HOLDER, task, reading);
}

/* The names follow this record in the ring, but come before the stack, which is soon enough. */
static __always_inline bool send_frames(struct python_walk *walk, const struct record *head,
					const __u64 room, const struct pt_regs *regs,
					const enum reading reading)
{
	struct python_frames_record *record = bpf_ringbuf_reserve(
		&ring,
		sizeof(*record) + room * sizeof(record->items[0]) + sizeof(struct python_scratch),
		0);

	if (!record)
		return false;
	walk->record = record;
	walk->room = room;
	record->head = *head;
	record->head.kind = RECORD_SCRIPT_FRAMES;
	record->stack_kind = head->kind;
	record->thread_state = walk->at.frame ? walk->at.state : 0;
	record->gil = record->gil_holder = record->count = 0;
	record->is_first = room == FEW_PYTHON_FRAMES;
	if (room == FEW_PYTHON_FRAMES)
		note_gil_wait(walk, regs, reading);

	struct python_scratch *scratch = scratch_of(walk);

	scratch->last_code = scratch->last_file = scratch->last_file_hash = scratch->is_in_run = 0;
	repeat(MAX_FRAME_STEPS,
	       reading == READ_BLOCKED ? add_frame_of_blocked : add_frame_of_current, walk, NULL);
	record->is_whole = !walk->at.frame;
	record->head.stack_size =
		sizeof(*record) - sizeof(*head) + record->count * sizeof(record->items[0]);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

static __always_inline void send_python_frames(const struct python_layout *layout,
					       const struct record *head,
					       const struct pt_regs *regs, struct task_struct *task,
					       const enum reading reading)
{
	struct python_walk walk = { .task = task, .layout = layout };

	find_thread_states(&walk, head, reading);
	if (!walk.at.frame && cpu_system_call(regs) != SYSTEM_CALL_FUTEX)
		return;
	if (send_frames(&walk, head, FEW_PYTHON_FRAMES, regs, reading) && walk.at.frame)
		send_frames(&walk, head, MANY_PYTHON_FRAMES, regs, reading);
}

#endif
