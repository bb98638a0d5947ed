/*
 * Tells what a hit on a Python function's watch means.
 *
 * A frame holds a reference to its code object, so a plain function is watched by that object's
 * reference count: one register, with one hit as each frame is made and one as it goes. Much else
 * takes a reference too, such as a `def`, a traceback, or logging's look at its caller. So a hit
 * counts only if the thread has a frame in hand that is not on its stack: one that it has yet to
 * link in, or has just taken out.
 *
 * A generator's frame is made long before it starts, and can be kept long after it ends. It is
 * watched by its bytecode instead: the interpreter reads the first instruction, and each return.
 *
 * That takes several registers. But most coroutines are awaited where they are made, and are then
 * freed as they end. So the reference count will do for those, as long as all calls are such.
 */
#ifndef BPF_RUNTIMES_PYTHON_CALLS_H
#define BPF_RUNTIMES_PYTHON_CALLS_H

#include "frames.h"

#define MAX_INTERPRETERS 8
#define MAX_FRAMES_OFF_STACK 128 /* generators' and shims, before one that is on the data stack */
#define EMPTY_CHUNK_SIZE 32
#define OBJECT_ALIGNMENT 16
#define LOWEST_OBJECT 65536

static __always_inline __u64 peek(__u64 address)
{
	return read_word(address, NULL, READ_CURRENT);
}

/* Most registers hold no address, and a read that fails is slow. */
static __always_inline bool may_be_object(__u64 word)
{
	return word % OBJECT_ALIGNMENT == 0 && (__s64)word >= LOWEST_OBJECT;
}

/* A thread that runs Python code holds a GIL, and that remembers its state. */
static __always_inline __u64 find_running_state(const struct python_layout *layout)
{
	__u64 interpreter = peek(layout->interpreters);

	for (int i = 0; i < MAX_INTERPRETERS && interpreter; i++) {
		__u64 gil = layout->gil ? layout->gil : peek(interpreter + layout->interpreter_gil);
		__u64 state = peek(gil + PYTHON_GIL_HOLDER);

		if (peek(state + layout->thread_id) ==
		    cpu_thread_pointer(bpf_get_current_task_btf()))
			return state;
		interpreter = peek(interpreter + layout->interpreter_next);
	}
	return 0;
}

static __always_inline __u64 code_of_frame(const struct python_layout *layout, __u64 frame)
{
	return peek(frame + layout->frame_code) & ~PYTHON_TAG_BITS;
}

/* From 3.11, in bytes. */
static __always_inline __u64 size_of_frame(const struct python_layout *layout, __u64 code)
{
	__u64 words = (__u32)peek(code + layout->code_locals) +
		      (__u64)(__u32)peek(code + layout->code_stack);

	return layout->frame_header + words * sizeof(__u64);
}

/*
 * Counts the frames that are being made or cleared: one at most, above the last linked one. Returns
 * -1 if that lies under too many generators to be found.
 */
static __always_inline int count_frames_in_hand(const struct python_layout *layout, __u64 state,
						__u64 frame)
{
	__u64 chunk = peek(state + layout->thread_chunk);
	__u64 top = peek(state + layout->thread_chunk + sizeof(chunk));

	for (int i = 0; i < MAX_FRAMES_OFF_STACK && frame; i++) {
		if (!(__u8)peek(frame + layout->frame_owner))
			return top != frame + size_of_frame(layout, code_of_frame(layout, frame));
		frame = peek(frame + layout->frame_previous);
	}
	return frame ? -1 : top > chunk + EMPTY_CHUNK_SIZE;
}

/* What tells the frame object that the interpreter is working on. */
struct frame_signs {
	__u64 word; /* that it has at `offset` */
	__u64 other;
	__s32 offset;
	__u16 least_references;
	__u16 most_references;
};

/* The interpreter has it in a register. 0 if there is none but `other`. */
static __always_inline __u64 find_frame_object(__u64 type, const struct frame_signs signs)
{
	const struct pt_regs *regs =
		(const struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());

	for (int i = 0; i < CPU_SAVED_REGISTERS; i++) {
		__u64 object = cpu_saved_register(regs, i);

		if (!may_be_object(object) || object == signs.other ||
		    peek(object + PYTHON_OBJECT_TYPE) != type ||
		    peek(object + signs.offset) != signs.word)
			continue;

		__u32 references = peek(object);

		if (references >= signs.least_references && references <= signs.most_references)
			return object;
	}
	return 0;
}

static __always_inline enum script_event ending_of(const struct python_layout *layout, __u64 state)
{
	return peek(state + layout->thread_exception) ? SCRIPT_RAISES : SCRIPT_RETURNS;
}

/*
 * Up to 3.10 a frame is an object. A new one is not yet known to the collector, and one that goes
 * has no references. A traceback can keep it long after its call, so a release ends the call only
 * at the place where that was made.
 */
static __always_inline enum script_event judge_frame_object(struct record *head,
							    const struct python_layout *layout,
							    const struct script_watch *watch,
							    __u64 current, bool is_taken)
{
	head->script.place = mix(current, (__u32)peek(current + layout->frame_position));
	if (is_taken) {
		head->script.frame = find_frame_object(
			watch->detail,
			(struct frame_signs){ 0, current, PYTHON_COLLECTOR_LINK, 1, 1 });
		return SCRIPT_BEGINS;
	}

	/* A code object keeps one spare frame, which is the one that goes unless it had one. */
	__u64 spare = peek(watch->code + PYTHON_SPARE_FRAME);
	__u64 other =
		find_frame_object(watch->detail, (struct frame_signs){ watch->code, spare,
								       layout->frame_code, 0, 0 });

	head->script.frame = other ? other : spare;
	return SCRIPT_RETURNS;
}

/* A frame that is being made is in a register, and its function is in another or in the frame. */
static __always_inline enum script_event judge_new_frame(const struct python_layout *layout,
							 __u64 frame, __u64 code)
{
	const struct pt_regs *regs =
		(const struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
	__u64 function = peek(frame + layout->frame_function) & ~PYTHON_TAG_BITS;
	int at = 0;

	while (at < CPU_SAVED_REGISTERS && cpu_saved_register(regs, at) != frame)
		at++;
	if (at == CPU_SAVED_REGISTERS)
		return SCRIPT_NOTHING;
	for (at = 0; at <= CPU_SAVED_REGISTERS; at++) {
		if (may_be_object(function) && peek(function + PYTHON_FUNCTION_CODE) == code)
			return SCRIPT_BEGINS;
		function = cpu_saved_register(regs, at);
	}
	return SCRIPT_MISSED;
}

/*
 * From 3.11 a frame lies at the top of the thread's data stack. The one in hand may be another
 * function's, which is being given this code as an argument.
 */
static __always_inline enum script_event judge_stacked_frame(struct record *head,
							     const struct python_layout *layout,
							     const struct script_watch *watch,
							     __u64 state, bool is_taken)
{
	__u64 frame = peek(state + layout->thread_chunk + sizeof(__u64)) -
		      size_of_frame(layout, watch->code);
	__u64 code = code_of_frame(layout, frame);

	head->script.frame = frame;
	if (!is_taken)
		return !code || code == watch->code ? SCRIPT_RETURNS : SCRIPT_NOTHING;
	/* From 3.12, a frame object that outlives its call takes a reference of its own. */
	if (code == watch->code &&
	    find_frame_object(watch->detail,
			      (struct frame_signs){ frame, 0, PYTHON_OBJECTS_FRAME, 2, ~0 }))
		return SCRIPT_RETURNS;
	return judge_new_frame(layout, frame, watch->code);
}

/* 3.11 reads all of a function's bytecode once, at a RESUME or a jump back, to speed it up. */
static __always_inline bool is_quickening(const struct python_layout *layout, __u64 frame,
					  __u64 address)
{
	__u64 instruction = peek(frame + layout->frame_position);
	__u8 opcode = peek(instruction);

	return layout->marking == PYTHON_MARKS_ENTRIES && instruction + 2 != address &&
	       (opcode == 150 || opcode == 151 || opcode == 38 || opcode == 140);
}

/* Others read bytecode too, and functions that are alike can share it. */
static __always_inline enum script_event judge_bytecode(struct record *head,
							const struct python_layout *layout,
							const struct script_watch *watch,
							__u64 frame)
{
	__s32 past_start = peek(frame + layout->frame_position) - watch->detail;

	if (code_of_frame(layout, frame) != watch->code)
		return SCRIPT_NOTHING;
	head->script.frame = frame;
	if (watch->role == PYTHON_WATCHES_START)
		return past_start <= 0 ? SCRIPT_BEGINS : SCRIPT_NOTHING;
	return is_quickening(layout, frame, watch->address) ? SCRIPT_NOTHING : SCRIPT_RETURNS;
}

static __always_inline bool is_awaited_at_once(const struct python_layout *layout, __u64 caller)
{
	__u64 call = peek(caller + layout->frame_position);

	if (layout->marking == PYTHON_MARKS_NOTHING)
		call = peek(code_of_frame(layout, caller) + PYTHON_CODE_BYTECODE) +
		       PYTHON_BYTES_TEXT + 2ULL * (__u32)call;

	__u8 opcode = peek(call);
	bool is_short = opcode == layout->short_calls[0] || opcode == layout->short_calls[1];

	return caller &&
	       (__u8)peek(call + (is_short ? 2 : layout->call_size)) == layout->await_opcode;
}

/*
 * Such a call is known by the frame that awaits it, plus one, and ends at that frame's next
 * release. In 3.10 the coroutine takes a reference of its own while its frame still looks new.
 */
static __always_inline enum script_event judge_await(struct record *head,
						     const struct python_layout *layout,
						     struct script_watch *watch, __u64 current,
						     enum script_event event)
{
	__u64 made = event == SCRIPT_BEGINS ? head->script.frame : 0, earlier = watch->memory;

	watch->memory = made;
	head->script.frame = current + 1;
	head->script.place = peek(current + layout->frame_position);
	if (event != SCRIPT_BEGINS)
		return event;
	if (!made || (made == earlier && layout->marking == PYTHON_MARKS_NOTHING))
		return SCRIPT_NOTHING;
	return is_awaited_at_once(layout, current) ? SCRIPT_BEGINS : SCRIPT_UNFIT;
}

static __always_inline enum script_event judge_python_event(struct record *head,
							    const struct python_layout *layout,
							    struct script_watch *watch)
{
	__u32 references = peek(watch->code);
	__s32 change = references - watch->last_value;

	watch->last_value = references;
	if (!references || peek(watch->code + PYTHON_OBJECT_TYPE) != watch->code_type) {
		/* Other code may come to lie there. */
		watch->code = 0;
		return SCRIPT_FREED;
	}

	__u64 state = find_running_state(layout);
	__u64 current = peek(state + layout->thread_frame);

	if (layout->has_cframes)
		current = peek(current + layout->cframe_frame);
	if (watch->role >= PYTHON_WATCHES_START)
		return state ? judge_bytecode(head, layout, watch, current) : SCRIPT_MISSED;
	if (!state || change > 1 || change < -1)
		return SCRIPT_MISSED;

	enum script_event event = SCRIPT_NOTHING;
	int in_hand = change && layout->marking != PYTHON_MARKS_NOTHING
			      ? count_frames_in_hand(layout, state, current)
			      : 0;

	if (change < 0 && watch->role == PYTHON_WATCHES_AWAITS)
		event = SCRIPT_RETURNS;
	else if (in_hand < 0)
		return SCRIPT_MISSED;
	else if (change && layout->marking == PYTHON_MARKS_NOTHING)
		event = judge_frame_object(head, layout, watch, current, change > 0);
	else if (in_hand)
		event = judge_stacked_frame(head, layout, watch, state, change > 0);
	if (watch->role == PYTHON_WATCHES_AWAITS)
		event = judge_await(head, layout, watch, current, event);
	if (!head->script.frame)
		return SCRIPT_NOTHING;
	return event == SCRIPT_RETURNS ? ending_of(layout, state) : event;
}

#endif
